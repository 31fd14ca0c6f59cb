"""One job of an async kind, as the event loop's thread and the group's thread both see it."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import psutil
from sqlalchemy.ext.asyncio import AsyncEngine, AsyncSession

from sirius_tasks.jobs.child_processes import kill_with_descendants
from sirius_tasks.jobs.kinds import Kind
from sirius_tasks.jobs.outcomes import Outcome, timed_out
from sirius_tasks.jobs.running.asynchronous.session import POOL_SIZE, AsyncTransaction
from sirius_tasks.jobs.running.attempt import ActiveAttempt
from sirius_tasks.jobs.running.owner import Owner
from sirius_tasks.jobs.store.connection import Statement
from sirius_tasks.jobs.store.records import Started

# The backend's pid may have been reused, so its application name must match too.
_END_BACKEND = Statement(
    "end_backend",
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid = :pid AND application_name LIKE '%' || :token",
    pid="int",
    token="text",
)


class AsyncAttempt(ActiveAttempt):
    transaction: AsyncTransaction | None = None
    # Set only while users' code runs, which is when a stop may cancel it.
    task: asyncio.Task[Any] | None = None
    stop_reason: Outcome | None = None  # overrides whatever the handler does next
    stopped_at = 0.0
    outcome: Outcome | None = None  # set once its task has ended
    is_stored = False  # its task has completed the job, together with the session's writes
    subprocesses: tuple[psutil.Process, ...] = ()

    def __init__(
        self,
        owner: Owner,
        kind: Kind,
        job: Started,
        engine: AsyncEngine,
        group_size: int | None,
        note_progress: Callable[[], None],
    ) -> None:
        super().__init__(owner, kind, job)
        self.note_progress = note_progress  # the handler holds the loop, but is not stuck
        self.group_size = group_size
        self.times_out_at = self.started_at + kind.spec.timeout
        self._engine = engine

    @property
    def session(self) -> AsyncSession:
        return self.open_transaction().session

    def open_transaction(self) -> AsyncTransaction:
        self.transaction = self.transaction or AsyncTransaction(self._engine)
        return self.transaction

    def outcome_of(self, error: BaseException) -> Outcome:
        self.no_connection = self.transaction.no_connection if self.transaction else None
        return super().outcome_of(error)

    def timed_out(self) -> Outcome:
        timeout, waited = self.kind.spec.timeout, self.transaction.seconds_waited if self.transaction else 0
        if waited < max(timeout / 4, 0.5):
            return timed_out(timeout)
        cause = (
            f"It waited {waited:.1f} s for one of its process's {POOL_SIZE} database connections. "
            "To give one back, call `await run.commit()` before a long wait."
        )
        return timed_out(timeout, cause)

    def stop(self, reason: Outcome) -> bool:
        """True for the first reason, after which `cancel` must be called on the loop."""
        if self.stop_reason is not None or self.outcome is not None:
            return False
        self.stopped_at, self.stop_reason = time.monotonic(), reason
        return True

    def cancel(self) -> None:
        """The job's own task is not cancelled by its own call. It raises CancelledError itself."""
        kill_with_descendants(self.subprocesses)
        if self.task and self.task is not asyncio.current_task():
            self.task.cancel()

    def adopt(self, pid: int) -> None:
        with suppress(psutil.Error):
            self.subprocesses = (*filter(psutil.Process.is_running, self.subprocesses), psutil.Process(pid))

    def end_backend(self) -> None:
        if self.transaction and self.transaction.backend:
            self.owner.control.run(_END_BACKEND, pid=self.transaction.backend, token=self.owner.token)
