"""One job of an async kind, as the event loop's thread and the group's thread both see it."""

import asyncio
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Any, NoReturn, TypeVar

import psutil
from sqlalchemy.ext.asyncio import AsyncEngine
from sqlalchemy.util import await_only

from sirius_tasks.jobs.child_processes import kill_with_descendants
from sirius_tasks.jobs.job_record import Started
from sirius_tasks.jobs.kinds import Kind
from sirius_tasks.jobs.outcomes import Outcome
from sirius_tasks.jobs.running.asynchronous.session import AsyncTransaction
from sirius_tasks.jobs.running.attempt import ActiveAttempt
from sirius_tasks.jobs.running.owner import Owner
from sirius_tasks.jobs.store.connection import Statement

T = TypeVar("T")

# The backend's pid may have been reused, so its application name must match too.
_END_BACKEND = Statement(
    "end_backend",
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid = :pid AND application_name LIKE '%' || :token",
    pid="int",
    token="text",
)


class AsyncAttempt(ActiveAttempt):
    """Its life cycle runs in a greenlet of an asyncio task, and is stopped by cancelling that task."""

    transaction: AsyncTransaction | None = None
    task: asyncio.Task[Any] | None = None  # set for as long as a stop may cancel it
    _backend: int | None = None  # of a transaction that could not be rolled back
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
        self.group_size = group_size
        self._note_progress = note_progress
        self._engine = engine
        self.threads: set[Future[Any]] = set()  # calls of `to_thread` and `run_in_executor` that have not ended
        self.tasks: set[asyncio.Task[Any]] = set()  # likewise, the tasks that it has made

    def new_transaction(self) -> AsyncTransaction:
        return AsyncTransaction(self._engine, self.connect)

    def close_transaction(self) -> None:
        self.task, transaction = None, self.transaction
        if transaction:
            with suppress(BaseException):
                super().close_transaction()
            self._backend = transaction.backend
            self.in_doubt = self._backend is not None

    def watched(self, function: Callable[[], T]) -> T:
        self.task = asyncio.current_task()
        with self.shielded():
            try:
                return function()
            finally:
                if self.threads or self.tasks:
                    await_only(self._outlive_its_work())

    async def _outlive_its_work(self) -> None:
        """Keeps the job's place and key taken. A thread cannot be cancelled, and a task may be a shared client's.

        Tasks are waited for only after a stop. What does not end then has the process replaced.
        """
        while self.threads or (self.stop_reason and self.tasks):
            with suppress(asyncio.CancelledError):
                await asyncio.sleep(0.01)

    @contextmanager
    def shielded(self) -> Iterator[None]:
        """Raises before and after the block if the job was stopped.

        A commit that a cancel cuts short is settled later.
        """
        self._raise_if_stopped()
        yield
        self._raise_if_stopped()

    def _raise_if_stopped(self) -> None:
        if self.stop_reason is not None:
            raise asyncio.CancelledError

    def abort(self, reason: Outcome) -> NoReturn:
        if self.stop(reason):
            self.cancel()
        raise asyncio.CancelledError

    def wait_for(self, coroutine: Any) -> Any:
        return await_only(coroutine)

    def note_progress(self) -> None:
        self._note_progress()

    def has_reached(self, revision: int) -> bool:
        return await_only(asyncio.to_thread(super().has_reached, revision))

    def sleep(self, seconds: float) -> None:
        await_only(asyncio.sleep(seconds))

    def seconds_left(self) -> float:
        """Until the timeout. The wait for one of the process's connections does not count."""
        return super().seconds_left() + (self.transaction.seconds_waited if self.transaction else 0)

    def stop(self, reason: Outcome) -> bool:
        """True for the first reason, after which `cancel` must be called on the loop."""
        if self.stop_reason is not None or self.outcome is not None:
            return False
        self.stopped_at, self.stop_reason = time.monotonic(), reason
        return True

    def cancel(self) -> None:
        """Kills the job's subprocesses and cancels its task.

        If that task is the caller, it raises CancelledError itself.
        """
        kill_with_descendants(self.subprocesses)
        if self.task and self.task is not asyncio.current_task():
            self.task.cancel()

    def adopt(self, pid: int) -> None:
        with suppress(psutil.Error):
            self.subprocesses = (*filter(psutil.Process.is_running, self.subprocesses), psutil.Process(pid))

    def end_backend(self) -> None:
        if backend := self.transaction.backend if self.transaction else self._backend:
            self.owner.control.run(_END_BACKEND, pid=backend, token=self.owner.token)
