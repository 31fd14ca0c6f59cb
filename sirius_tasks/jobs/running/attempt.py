"""One attempt at a job that this process holds: what its life cycle needs, however its handler is called."""

import json
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from typing import Any, NoReturn, TypeVar

from msgspec import Struct

from sirius_tasks.core.database import DATABASE_DOWN
from sirius_tasks.core.errors import PermanentError, Refused
from sirius_tasks.core.logging import get_logger
from sirius_tasks.core.redaction import redact
from sirius_tasks.jobs.job_record import Job, Started
from sirius_tasks.jobs.kinds import Kind
from sirius_tasks.jobs.observing import Observation
from sirius_tasks.jobs.outcomes import NoConnection, NotTheJobsFault, Outcome, from_exception, timed_out
from sirius_tasks.jobs.running.claim import Lease
from sirius_tasks.jobs.running.owner import RECONNECT_SECONDS, Owner
from sirius_tasks.jobs.running.transaction import Transaction
from sirius_tasks.jobs.store.records import DURABLE_STATE
from sirius_tasks.schemas.job_state import JobState
from sirius_tasks.schemas.jobs import Progress

MAX_NOTE_LENGTH = 200

T = TypeVar("T")
SoftLimit = tuple[float, type[Exception]]  # seconds, and what is then raised in the task

log = get_logger(__name__)


class Completed(Struct, frozen=True):
    next_job: Started | None = None  # started in the same commit


class Lost:
    """The job is no longer this attempt's, which has stored nothing more."""


class ActiveAttempt(ABC):
    """Subclasses say how users' code is called and stopped. All else is in life_cycle.py and storing.py."""

    transaction: Transaction | None = None
    folders: ExitStack | None = None
    progress: tuple[float, float | None, str | None] | None = None
    no_connection: NoConnection | None = None  # why its session could not be opened
    mistake: PermanentError | None = None  # of the handler. It fails the job, even if the handler catches it

    stop_reason: Outcome | None = None  # overrides whatever users' code does next
    stopped_at = 0.0
    outcome: Outcome | None = None  # what is to be stored. It is set once users' code has ended
    ending: Job | None = None  # a job that has failed or was cancelled, and of which only the on_end hook is left
    skips_hook = False  # that hook is broken, so the job ends without it
    in_doubt = False  # its connection may still commit, or hold locks
    stored: Completed | Job | Lost | None = None  # what became of the job. Until then the attempt holds it

    def __init__(self, owner: Owner, kind: Kind, job: Started) -> None:
        self.owner = owner
        self.kind = kind
        self.job = job
        self.observation = Observation(job.kind, job)
        self.started_at = self.renewed_at = time.monotonic()
        self.times_out_at = self.started_at + kind.spec.timeout
        # Gives the job to start with this one's completion.
        self.next_lease: Callable[[Outcome], Lease | None] | None = None

    @abstractmethod
    def watched(self, function: Callable[[], T]) -> T:
        """Calls users' code, which is stopped at `times_out_at` or for another reason. It then raises."""

    @abstractmethod
    def shielded(self) -> AbstractContextManager[None]:
        """For the engine's own work inside users' code, which must not begin once the attempt has been stopped."""

    @abstractmethod
    def abort(self, reason: Outcome) -> NoReturn:
        """Stops the attempt from inside users' code."""

    @abstractmethod
    def new_transaction(self) -> Transaction: ...

    def wait_for(self, coroutine: Any) -> Any:
        """Gives the result of an async handler."""
        raise TypeError("An async handler needs an event loop.")

    def limit_time(self, seconds: float, outcome: Outcome, soft: SoftLimit | None) -> None:  # noqa: B027
        """Gives an adopted task the time limits of its call. `outcome` is that of the hard one."""

    def end_soft_limit(self) -> None:  # noqa: B027
        """Turns the soft time limit off, since it applies only to the task's own code."""

    def timed_out(self) -> Outcome:
        return timed_out(self.kind.spec.timeout, self.no_connection.detail if self.no_connection else "")

    def seconds_left(self) -> float:
        return self.times_out_at - time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def note_progress(self) -> None:  # noqa: B027
        """Says that users' code is busy, and not stuck."""

    def end_backend(self) -> None:
        """Has the server end the session's connection, so that nothing of it can still commit or hold a lock."""
        self.owner.end_other_backends()

    @property
    def fence_values(self) -> dict[str, Any]:
        return fence_values([self])

    @property
    def must_not_start_again(self) -> bool:
        return not self.ending and self.job.max_attempts == 1 and not self.job.protected

    @property
    def outlasts_shutdown(self) -> bool:
        """Whether a warm shutdown waits for the job: one that must not start twice, or any adopted task."""
        return self.must_not_start_again or (bool(self.job.app) and not self.ending)

    @property
    def has_writes(self) -> bool:
        return self.transaction is not None and self.transaction.is_open

    def open_transaction(self) -> Transaction:
        if self.transaction is None:
            self.transaction = self.connect(self.new_transaction)
        return self.transaction

    def connect(self, open_once: Callable[[], T]) -> T:
        """Opens a connection. A failure requeues the job, and costs no attempt.

        For a job that must not start again, retries until timeout.
        """
        give_up = time.monotonic() + self.seconds_left()
        while True:
            try:
                connected, self.no_connection = _open(open_once), None
                return connected
            except NoConnection as error:
                is_news, self.no_connection = self.no_connection is None, error
                waits = self.must_not_start_again and not self.job.app and not self.stop_reason
                if not waits or time.monotonic() >= give_up:
                    raise
                if is_news:
                    log.warning("The job waits for a connection", error=error.detail)
            self.sleep(RECONNECT_SECONDS)

    def close_transaction(self) -> None:
        """Rolls back what has not been committed."""
        transaction, self.transaction = self.transaction, None
        if transaction:
            # A stop may have come in the middle of a request.
            transaction.close(broken=self.in_doubt or self.stop_reason is not None)

    def refuse(self, detail: str, code: str) -> NoReturn:
        self.mistake = PermanentError(detail, code=code)
        raise self.mistake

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
        # The handler may have caught one of these, and raised an error of its own for it.
        is_cut_off = self.transaction is not None and self.transaction.is_lost
        return from_exception(self.mistake or self.no_connection or error, is_cut_off)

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


def _open(open_once: Callable[[], T]) -> T:
    """Tries twice, since a connection may have died in its pool. One that breaks before its first use is none."""
    with suppress(*DATABASE_DOWN):
        return open_once()
    try:
        return open_once()
    except DATABASE_DOWN as error:
        raise NoConnection(error) from error


def fence_values(attempts: Sequence[ActiveAttempt]) -> dict[str, Any]:
    """The fence's parameters for one or more attempts of the same owner."""
    ids, numbers = [each.job.id for each in attempts], [each.job.attempt for each in attempts]
    return {"ids": ids, "attempts": numbers, **attempts[0].owner.lease_values}
