"""The runner's side of a `Run`: one job that this process holds."""

import json
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any

from sqlalchemy.orm import Session

from sirius_tasks.core.database import DATABASE_DOWN
from sirius_tasks.core.errors import Refused
from sirius_tasks.core.redaction import redact
from sirius_tasks.jobs.kinds import Kind
from sirius_tasks.jobs.observing import Observation
from sirius_tasks.jobs.outcomes import NoConnection, NotTheJobsFault, Outcome, from_exception
from sirius_tasks.jobs.running.interrupts import Watch
from sirius_tasks.jobs.running.owner import Owner
from sirius_tasks.jobs.running.transaction import Transaction
from sirius_tasks.jobs.store.records import DURABLE_STATE, Started
from sirius_tasks.schemas.job_state import JobState
from sirius_tasks.schemas.jobs import Progress

MAX_NOTE_LENGTH = 200


class ActiveAttempt:
    """What plain and async kinds share."""

    folders: ExitStack | None = None
    progress: tuple[float, float | None, str | None] | None = None
    no_connection: NoConnection | None = None  # why its session could not be opened

    def __init__(self, owner: Owner, kind: Kind, job: Started) -> None:
        self.owner = owner
        self.kind = kind
        self.job = job
        self.observation = Observation(kind.spec.name, job)
        self.started_at = self.renewed_at = time.monotonic()

    @property
    def fence_values(self) -> dict[str, Any]:
        return fence_values([self])

    def load_payload(self) -> Any:
        try:
            return self.kind.load_payload(self.job.payload)
        except Refused as refusal:
            if not self.job.payload_checked:
                raise
            # The submitter runs another version of the kind, as it does in the middle of a deploy.
            detail = f"The job waits for a worker whose schema accepts it, as its submitter's did. {refusal.detail}"
            raise NotTheJobsFault(detail, code="payload_not_accepted") from None

    def outcome_of(self, error: BaseException) -> Outcome:
        # The handler may have caught the lack of a connection, and raised an error of its own for it.
        return from_exception(self.no_connection or error)

    def encoded_progress(self) -> str | None:
        if self.progress is None:
            return None
        done, total, note = self.progress
        return json.dumps(Progress(done=done, total=total, note=note and redact(note)[:MAX_NOTE_LENGTH]))

    def remove_folders(self) -> None:
        if self.folders:
            self.folders.close()

    def has_reached(self, revision: int) -> bool:
        """Whether a checkpoint was committed although the answer to its commit was lost."""
        for _ in self.owner.tries():
            with suppress(*DATABASE_DOWN):
                self.end_backend()
                stored = self.owner.control.run(DURABLE_STATE, id=self.job.id)
                return stored == [(JobState.RUNNING, self.owner.name, self.job.attempt, revision)]
        return False

    def end_backend(self) -> None:
        """Has the server end the session's connection, so that nothing of it can still commit or hold a lock."""
        self.owner.end_other_backends()


def fence_values(attempts: Sequence[ActiveAttempt]) -> dict[str, Any]:
    """The fence's parameters for one or more attempts of the same owner."""
    ids, numbers = [each.job.id for each in attempts], [each.job.attempt for each in attempts]
    return {"ids": ids, "attempts": numbers, **attempts[0].owner.lease_values}


class PlainAttempt(ActiveAttempt):
    transaction: Transaction | None = None
    # While the on_end hook of a failure or cancel runs: that outcome, which is stored even if the hook never returns.
    ending: Outcome | None = None
    skips_hook = False  # that hook is broken, so the job ends without it

    def __init__(self, owner: Owner, kind: Kind, job: Started) -> None:
        super().__init__(owner, kind, job)
        self.watch = Watch(kind.spec.timeout)

    @property
    def session(self) -> Session:
        return self.open_transaction().session

    def open_transaction(self) -> Transaction:
        if self.transaction is None:
            try:
                self.transaction, self.no_connection = Transaction(self.owner.engine), None
            except NoConnection as error:
                self.no_connection = error
                raise
        return self.transaction

    def close_transaction(self, broken: bool = False) -> None:
        transaction, self.transaction = self.transaction, None
        if transaction:
            # An interruption may have come in the middle of a request, and the heartbeat ends the backend anyway.
            transaction.close(broken or self.watch.outcome is not None)
