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
from sirius_tasks.jobs.job_record import Job
from sirius_tasks.jobs.outcomes import WORKER_LOST
from sirius_tasks.jobs.running.attempt import ActiveAttempt
from sirius_tasks.jobs.running.handler_session import HandlerSession
from sirius_tasks.jobs.running.mixed_writes import MixedWrites
from sirius_tasks.jobs.scratch import scratch_folder
from sirius_tasks.jobs.store import steps, transitions
from sirius_tasks.jobs.store.connection import Statement, execute
from sirius_tasks.jobs.store.inputs import read_input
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
    """Converts to int or float, since JSON takes neither the Decimal of PostgreSQL's sum() nor NumPy's numbers."""
    return number if isinstance(number, int) else float(number)


class BaseRun:
    """What plain and async handlers share. An async one reaches `_commit` and `_step` through a greenlet."""

    def __init__(self, attempt: ActiveAttempt) -> None:
        job = attempt.job
        self._attempt = attempt
        self.kind: str = job.kind
        self.client: str = job.client
        self.attempt: int = job.attempt
        self.payload: Any = attempt.load_payload()
        self.checkpoint: dict[str, Any] = job.checkpoint
        self.protected: bool = job.protected
        self.has_input: bool = job.input_id is not None
        self._step_names: set[str] = set()
        self._mixed_writes: MixedWrites | None = None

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
            return bytes(rows[0].sealed) if rows else None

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

    def _session(self) -> HandlerSession:
        session = self._attempt.open_transaction().session
        session.choose_commit = self._choose_commit
        if self._mixed_writes:
            self._mixed_writes.watch(session)
        return session

    def _choose_commit(self) -> Callable[[], None]:
        commits = self._attempt.kind.commits
        if commits is None:
            self._attempt.refuse(
                f"{self.kind} calls commit() or begin() on run.session. Say what that means: "
                '@job(commits="now") stores the writes at once, as run.commit() does, and '
                '@job(commits="at_end") stores them only with the job\'s completion.',
                code="ambiguous_commit",
            )
        return self._session().keep_writes if commits == "at_end" else lambda: self._commit(None, protect=False)

    def _commit(self, checkpoint: Mapping[str, Any] | None, protect: bool) -> None:
        attempt = self._attempt
        encoded = json_limits.encode(dict(self.checkpoint if checkpoint is None else checkpoint), "checkpoint")
        values = attempt.fence_values | {"checkpoint": encoded, "protect": protect}
        transaction = attempt.open_transaction()
        transaction.session.flush()
        with attempt.shielded():
            revision = transaction.session.scalar(transitions.CHECKPOINT.clause, values)
            if revision is None:
                attempt.abort(WORKER_LOST)
            try:
                transaction.commit()
            except Exception as error:
                if not (isinstance(error, DATABASE_DOWN) and attempt.has_reached(revision)):
                    attempt.abort(attempt.outcome_of(error))
                transaction.reconnect()
            self.protected |= protect
            if checkpoint is not None:
                self.checkpoint = json.loads(encoded)
        transaction.session.announce_commit()

    def _step(self, name: str, function: Callable[[], Any]) -> Any:
        attempt, id = self._attempt, self._attempt.job.id
        if not (isinstance(name, str) and 0 < len(name) <= MAX_NAME_LENGTH and name.isprintable()):
            raise PermanentError(f"A step's name must be 1 to {MAX_NAME_LENGTH} printable characters.")
        if name in self._step_names:
            detail = f"The step {name!r} is used twice, and would be skipped. In a loop, put the item's id in its name."
            attempt.refuse(detail, code="duplicate_step")
        self._step_names.add(name)
        for finished in attempt.owner.control.run(steps.READ, id=id, name=name):
            return finished.result
        if attempt.transaction:
            attempt.transaction.session.keep_writes()
        try:
            encoded = json_limits.encode(function(), "result")
            execute(attempt.open_transaction().session, steps.STORE, id=id, name=name, result=encoded)
        except BaseException:
            # The handler may catch this, and go on or try again. The writes of an unfinished step must not commit.
            self._step_names.remove(name)
            if attempt.transaction and attempt.stop_reason is None:
                attempt.transaction.session.rollback()
            raise
        self._commit(None, protect=False)
        return json.loads(encoded)  # as a later attempt would read it


class Run(BaseRun):
    """One attempt at one job."""

    @property
    def session(self) -> Session:
        """Its writes commit with the job's completion or with `commit`, behind the fence, or never."""
        return self._session()

    def commit(self, checkpoint: Mapping[str, Any] | None = None, protect: bool = False) -> None:
        """Commits the session's writes together with the checkpoint. It returns only if that has happened.

        Without a `checkpoint`, that is `run.checkpoint` as it stands.
        `protect` is the job's boundary: from there it cannot be cancelled, and is retried without limit.
        """
        self._commit(checkpoint, protect)

    def step(self, name: str, function: Callable[[], Any]) -> Any:
        """Calls `function()` and commits its result together with the session's writes, as `commit` does.

        If a step of this name has finished, in any attempt or before a `jobs retry`, its result is returned instead.
        """
        return self._step(name, function)
