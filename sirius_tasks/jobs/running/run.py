"""What a handler is given."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import IO, Any
from uuid import UUID

from sqlalchemy.orm import Session

from sirius_tasks.core import archives
from sirius_tasks.core.database import DATABASE_DOWN
from sirius_tasks.core.errors import PermanentError, Refused
from sirius_tasks.jobs import json_limits
from sirius_tasks.jobs.outcomes import WORKER_LOST, from_exception
from sirius_tasks.jobs.running.attempt import ActiveAttempt, PlainAttempt
from sirius_tasks.jobs.scratch import scratch_folder
from sirius_tasks.jobs.store import steps, transitions
from sirius_tasks.jobs.store.connection import Statement, execute
from sirius_tasks.jobs.store.inputs import read_input
from sirius_tasks.jobs.store.records import Job
from sirius_tasks.jobs.store.waiting.dependencies import job_dependencies
from sirius_tasks.schemas.job_state import JobState
from sirius_tasks.schemas.jobs import MAX_NAME_LENGTH

_INPUT_CHUNK = Statement(
    "input_chunk",
    "SELECT sealed FROM sirius_tasks.job_input_chunks WHERE input_id = :id AND number = :number",
    id="uuid",
    number="int",
)


def _plain(number: float) -> float:
    """JSON takes neither the Decimal that PostgreSQL's sum() gives, nor NumPy's numbers."""
    return number if isinstance(number, int) else float(number)


class BaseRun:
    """All of a run that needs no session, and so is the same for plain and async handlers."""

    def __init__(self, attempt: ActiveAttempt) -> None:
        job = attempt.job
        self._attempt = attempt
        self.kind: str = attempt.kind.spec.name
        self.client: str = job.client
        self.attempt: int = job.attempt
        self.payload: Any = attempt.load_payload()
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

    def dependencies(self) -> Iterator[Job]:
        """The jobs of `after=`, in that order, read a page at a time. For a retried one, its last successor."""
        return job_dependencies(self._attempt.owner.control, self.id)

    def results(self) -> Iterator[Any]:
        """The result of each dependency that has completed. That is all of them, except with on_failure="run"."""
        return (job.result for job in self.dependencies() if job.state is JobState.COMPLETED)

    def _finished_step(self, name: str) -> list[Any]:
        """A list with the step's stored result, or an empty one."""
        if not (isinstance(name, str) and 0 < len(name) <= MAX_NAME_LENGTH and name.isprintable()):
            raise PermanentError(f"A step's name must be 1 to {MAX_NAME_LENGTH} printable characters.")
        return [result for (result,) in self._attempt.owner.control.run(steps.READ, id=str(self.id), name=name)]

    def _store_step(self, session: Session, name: str, result: Any) -> Any:
        """Returns the result as a later attempt would read it. The caller commits."""
        encoded = json_limits.encode(result, "result")
        execute(session, steps.STORE, id=str(self.id), name=name, result=encoded)
        return json.loads(encoded)

    def _checkpoint_values(self, checkpoint: Mapping[str, Any] | None, protect: bool) -> dict[str, Any]:
        encoded = json_limits.encode(dict(self.checkpoint if checkpoint is None else checkpoint), "checkpoint")
        return self._attempt.fence_values | {"checkpoint": encoded, "protect": protect}

    def _note_commit(self, values: dict[str, Any], replaces_checkpoint: bool) -> None:
        self.protected |= values["protect"]
        if replaces_checkpoint:
            self.checkpoint = json.loads(values["checkpoint"])


class Run(BaseRun):
    """One attempt at one job."""

    _attempt: PlainAttempt

    @property
    def session(self) -> Session:
        """Its writes commit with the job's completion or with `commit`, behind the fence, or never."""
        return self._attempt.session

    def commit(self, checkpoint: Mapping[str, Any] | None = None, protect: bool = False) -> None:
        """Commits the session's writes together with the checkpoint. It returns only if that has happened.

        Without a `checkpoint`, that is `run.checkpoint` as it stands.
        `protect` is the job's boundary: from there it cannot be cancelled, and is retried without limit.
        """
        attempt, values = self._attempt, self._checkpoint_values(checkpoint, protect)
        transaction = attempt.open_transaction()
        transaction.session.flush()
        with attempt.watch.shielded():
            revision = transaction.session.scalar(transitions.CHECKPOINT.clause, values)
            if revision is None:
                attempt.watch.abort(WORKER_LOST)
            try:
                transaction.commit()
            except Exception as error:
                if not (isinstance(error, DATABASE_DOWN) and attempt.has_reached(revision)):
                    attempt.watch.abort(from_exception(error))
                transaction.reconnect()
            self._note_commit(values, checkpoint is not None)

    def step(self, name: str, function: Callable[[], Any]) -> Any:
        """Calls `function()` and commits its result together with the session's writes, as `commit` does.

        If a step of this name has finished, in any attempt or before a `jobs retry`, its result is returned instead.
        """
        for result in self._finished_step(name):
            return result
        if self._attempt.transaction:
            self.session.commit()  # stores nothing yet, but keeps earlier writes out of the rollback below
        try:
            returned = function()
            result = self._store_step(self.session, name, returned)
        except Exception:
            # The handler may catch this and go on. The writes of an unfinished step must not commit then.
            if self._attempt.transaction:
                self.session.rollback()
            raise
        self.commit()
        return result
