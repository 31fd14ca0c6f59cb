"""What a handler is given."""

import json
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import IO, Any
from uuid import UUID

from sqlalchemy.orm import Session

from sirius_tasks.core import archives
from sirius_tasks.core.database import DATABASE_DOWN
from sirius_tasks.core.errors import Refused
from sirius_tasks.core.redaction import redact
from sirius_tasks.jobs import json_limits
from sirius_tasks.jobs.kinds import Kind
from sirius_tasks.jobs.outcomes import WORKER_LOST, from_exception
from sirius_tasks.jobs.running.interrupts import Watch
from sirius_tasks.jobs.running.owner import Owner, Transaction
from sirius_tasks.jobs.scratch import scratch_folder
from sirius_tasks.jobs.store import transitions
from sirius_tasks.jobs.store.connection import Statement
from sirius_tasks.jobs.store.inputs import read_input
from sirius_tasks.jobs.store.records import DURABLE_STATE, Started, get_job
from sirius_tasks.schemas.jobs import JobState, Progress

MAX_NOTE_LENGTH = 200

_INPUT_CHUNK = Statement(
    "input_chunk",
    "SELECT sealed FROM sirius_tasks.job_input_chunks WHERE input_id = :id AND number = :number",
    id="uuid",
    number="int",
)


def _plain(number: float) -> float:
    """JSON takes neither the Decimal that PostgreSQL's sum() gives, nor NumPy's numbers."""
    return number if isinstance(number, int) else float(number)


class ActiveAttempt:
    """The runner's side of a `Run`."""

    def __init__(self, owner: Owner, kind: Kind, job: Started) -> None:
        self.owner = owner
        self.kind = kind
        self.job = job
        self.watch = Watch(kind.spec.timeout)
        self.transaction: Transaction | None = None
        self.folders: ExitStack | None = None
        self.progress: tuple[float, float | None, str | None] | None = None

    @property
    def fence_values(self) -> dict[str, Any]:
        return {"ids": [self.job.id], "attempts": [self.job.attempt], **self.owner.lease_values}

    def call_handler(self) -> str:
        """The encoded result."""
        run = Run(self)
        if self.job.submit_hook_due:
            if self.kind.on_submit:
                self.kind.on_submit(run.session, get_job(run.session, run.id))
            run.commit()
        result = json_limits.encode(self.kind.handler(run), "result")
        if self.transaction:
            self.transaction.session.flush()
        return result

    def open_transaction(self) -> Transaction:
        self.transaction = self.transaction or Transaction(self.owner)
        return self.transaction

    def close_transaction(self, broken: bool = False) -> None:
        transaction, self.transaction = self.transaction, None
        if transaction:
            transaction.close(broken)

    def remove_folders(self) -> None:
        if self.folders:
            self.folders.close()

    def encoded_progress(self) -> str | None:
        if self.progress is None:
            return None
        done, total, note = self.progress
        return json.dumps(Progress(done=done, total=total, note=note and redact(note)[:MAX_NOTE_LENGTH]))


class Run:
    """One attempt at one job."""

    def __init__(self, attempt: ActiveAttempt) -> None:
        job = attempt.job
        self._attempt = attempt
        self.kind: str = attempt.kind.spec.name
        self.client: str = job.client
        self.attempt: int = job.attempt
        self.payload: Any = attempt.kind.load_payload(job.payload)
        self.checkpoint: dict[str, Any] = job.checkpoint
        self.protected: bool = job.protected
        self.has_input: bool = job.input_id is not None

    @property
    def id(self) -> UUID:
        return UUID(self._attempt.job.id)

    @property
    def run_id(self) -> UUID:
        """The id of the first job in a line of `jobs retry` successors."""
        return UUID(self._attempt.job.run_id)

    @property
    def session(self) -> Session:
        """Its writes commit with the job's completion or with `commit`, behind the fence, or never."""
        return self._attempt.open_transaction().session

    @cached_property
    def input(self) -> Path | None:
        """A private folder with the job's files, which is removed after the attempt."""
        if not self.has_input:
            return None
        self._attempt.folders = self._attempt.folders or ExitStack()
        folder = self._attempt.folders.enter_context(scratch_folder())
        archives.unpack(self.open_input(), folder)
        return folder

    def open_input(self) -> IO[bytes]:
        """The job's files as a .tar.gz stream. Nothing is written to disk."""
        id = self._attempt.job.input_id
        if id is None:
            raise Refused(f"{self.kind} needs files. Submit it with an input.", code="input_missing")

        def fetch_chunk(number: int) -> bytes | None:
            rows = self._attempt.owner.control.run(_INPUT_CHUNK, id=id, number=number)
            return bytes(rows[0][0]) if rows else None

        return read_input(UUID(id), fetch_chunk)

    def progress(self, done: float, total: float | None = None, note: str | None = None) -> None:
        """Cheap enough for an inner loop: it is stored with the next heartbeat."""
        done, total = _plain(done), None if total is None else _plain(total)
        json_limits.encode((done, total), "progress")
        self._attempt.progress = (done, total, None if note is None else str(note))

    def commit(self, checkpoint: Mapping[str, Any] | None = None, protect: bool = False) -> None:
        """Commits the session's writes together with the checkpoint. It returns only if that has happened.

        Without a `checkpoint`, that is `run.checkpoint` as it stands.
        `protect` is the job's boundary: from there it cannot be cancelled, and is retried without limit.
        """
        attempt = self._attempt
        encoded = json_limits.encode(dict(self.checkpoint if checkpoint is None else checkpoint), "checkpoint")
        transaction = attempt.open_transaction()
        transaction.session.flush()
        with attempt.watch.shielded():
            values = attempt.fence_values | {"checkpoint": encoded, "protect": protect}
            revision = transaction.session.scalar(transitions.CHECKPOINT.clause, values)
            if revision is None:
                attempt.watch.abort(WORKER_LOST)
            try:
                transaction.commit()
            except Exception as error:
                if not (isinstance(error, DATABASE_DOWN) and self._reached(revision)):
                    attempt.watch.abort(from_exception(error))
            transaction.begin()
            self.protected |= protect
            if checkpoint is not None:
                self.checkpoint = json.loads(encoded)

    def _reached(self, revision: int) -> bool:
        """Whether a commit happened whose answer was lost."""
        owner, job = self._attempt.owner, self._attempt.job
        for _ in owner.tries():
            with suppress(*DATABASE_DOWN):
                owner.end_other_backends()
                return owner.control.run(DURABLE_STATE, id=job.id) == [
                    (JobState.RUNNING, owner.name, job.attempt, revision)
                ]
        return False
