"""Runs jobs inside the caller's transaction, for `sirius_tasks.testing`.

A job goes through the same life cycle and transitions as on a worker. Where a worker commits, this releases a
savepoint. There is no heartbeat and no timeout, so a handler may stop at a breakpoint.
"""

import asyncio
import contextvars
import types
from collections.abc import Callable, Coroutine, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NoReturn, Self, TypeVar
from uuid import UUID

import sqlalchemy
from psycopg2.extensions import TRANSACTION_STATUS_INERROR
from sqlalchemy.orm import Session
from sqlalchemy.util import await_only

from sirius_tasks.core.database import sqlstate
from sirius_tasks.core.extras import require_extra
from sirius_tasks.jobs import django_projects
from sirius_tasks.jobs.callers import DRAINING, is_borrowed_from
from sirius_tasks.jobs.job_record import Started
from sirius_tasks.jobs.kinds import REGISTRY, TASKS, task_kind
from sirius_tasks.jobs.outcomes import Outcome, UnfencedCommit
from sirius_tasks.jobs.running.attempt import ActiveAttempt
from sirius_tasks.jobs.running.django_transaction import DjangoTransaction, run_on_commit, take_on_commit
from sirius_tasks.jobs.running.handler_connection import CLOSE_GUARD, OPEN_GUARD, TRANSACTION_WAS_ENDED
from sirius_tasks.jobs.running.handler_session import HandlerSession
from sirius_tasks.jobs.running.life_cycle import end_with_hook, live
from sirius_tasks.jobs.running.owner import Owner
from sirius_tasks.jobs.running.plain_attempt import Interrupted
from sirius_tasks.jobs.running.storing import store
from sirius_tasks.jobs.running.transaction import Transaction
from sirius_tasks.jobs.states import Lane
from sirius_tasks.jobs.store import transitions
from sirius_tasks.jobs.store.connection import Connection, Statement
from sirius_tasks.jobs.store.startable import is_open, not_paused
from sirius_tasks.jobs.store.waiting.concurrency_keys import unblock_next
from sirius_tasks.jobs.store.waiting.dependants import release_uncommitted_dependants

T = TypeVar("T")

_LEASE = Statement(
    "lease_one",
    transitions.lease(f"id = :id AND {is_open()}"),
    id="uuid",
    worker="text",
    lease="float8",
)

_IS_IMPORTED = "app || '/' || kind = ANY (:kinds)"

_NEXT = Statement(
    "next_inline",
    f"""
    SELECT id::text, lane FROM sirius_tasks.jobs
    WHERE ({is_open()} OR :skip_waits AND lane IN ('later', 'scheduled') AND {not_paused("jobs.kind")})
        AND {_IS_IMPORTED} AND id <> ALL (:excluded)
    ORDER BY CASE WHEN lane <> 'ready' THEN run_at END NULLS FIRST, priority DESC, position LIMIT 1
    """,
    kinds="text[]",
    excluded="uuid[]",
    skip_waits="bool",
)

_ENDING = Statement(
    "ending_inline",
    f"SELECT id::text FROM sirius_tasks.jobs WHERE lane = 'ending' AND {_IS_IMPORTED} ORDER BY position",
    kinds="text[]",
)


class InlineWorker:
    """Use it in a `with` block, so that it sees the session's changes and the session sees the handlers'."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._owner = _Owner(session.connection())
        self._kinds = [f"{app}/{name}" for app, kinds in {"": REGISTRY, **TASKS}.items() for name in kinds]

    def __enter__(self) -> Self:
        self._session.flush()
        self._token = DRAINING.set(self._owner.control.connection)
        return self

    def __exit__(self, *_: object) -> None:
        DRAINING.reset(self._token)
        self._session.expire_all()

    def do_upkeep(self) -> None:
        """Releases dependants and the next jobs of keys, and runs the on_end hooks that are waiting."""
        control = self._owner.control
        while True:
            for ending in control.run(_ENDING, kinds=self._kinds):
                self._end(ending.id)
            if not release_uncommitted_dependants(control):
                break
        control.run(transitions.RELEASE_DUE)
        unblock_next(control)

    def next_job(self, skip_waits: bool, excluded: Sequence[str]) -> str | None:
        while True:
            self.do_upkeep()
            rows = self._owner.control.run(_NEXT, kinds=self._kinds, excluded=list(excluded), skip_waits=skip_waits)
            if not rows or rows[0].lane == Lane.READY:
                return rows[0].id if rows else None
            self._owner.control.run(transitions.MAKE_DUE, id=rows[0].id)

    def run(self, id: UUID | str) -> None:
        """One attempt, if the job is ready."""
        owner = self._owner
        for row in owner.control.run(_LEASE, id=str(id), **owner.lease_values):
            values = {"ids": [str(id)], "attempts": [row.attempt], **owner.lease_values}
            [started] = owner.control.run(transitions.START, **values)
            with self._as_if_in_autocommit(Started.from_row(started).client):
                live(attempt := self._begin(started))
            store([attempt], wait=True)
            self._end(attempt.job.id)

    @contextmanager
    def _as_if_in_autocommit(self, client: str) -> Iterator[None]:
        """Runs a job's `on_commit` callbacks and clears its ORM's errors afterwards, as happens on a worker."""
        if (django := self._owner.django) is None:
            yield
            return
        savepoint, callbacks = django.savepoint(), len(django.run_on_commit)
        yield
        django.needs_rollback = False
        if django.connection.info.transaction_status == TRANSACTION_STATUS_INERROR:
            django.savepoint_rollback(savepoint)
            take_on_commit(django, callbacks)
        django.savepoint_commit(savepoint)
        while len(django.run_on_commit) > callbacks:
            run_on_commit(take_on_commit(django, callbacks), client)

    def _end(self, id: str) -> None:
        for row in self._owner.control.run(transitions.CLAIM_THIS_ENDING, id=id, **self._owner.lease_values):
            attempt = self._begin(row)
            end_with_hook(attempt, row.hook_crashes)
            attempt.close_transaction()
            store([attempt], wait=True)

    def _begin(self, row: Any) -> "_Attempt":
        job = Started.from_row(row)
        attempt = _Attempt(self._owner, task_kind(job.app, job.kind) if job.app else REGISTRY[job.kind], job)
        if attempt.kind.is_async:
            require_extra("async", f"The async kind {job.kind}")
        if attempt.kind.atomic is None:
            attempt.open_transaction()  # a savepoint: no statement of the handler can break the test's transaction
        return attempt


def _await(session: Session, handler: Coroutine[Any, Any, Any]) -> Any:
    if session.get_bind().dialect.is_async:
        return _await_in_greenlet(handler)
    # A thread, because the test's own may already have a running loop.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(contextvars.copy_context().run, asyncio.run, handler).result()


def _await_in_greenlet(handler: Coroutine[Any, Any, Any]) -> Any:
    """Under AsyncSession.run_sync. The handler stays in this greenlet, where `run.results()` can reach the database."""

    @types.coroutine
    def pass_to_loop(awaited: object) -> Generator[object, None, None]:
        yield awaited

    try:
        awaited = handler.send(None)
        while True:
            try:
                await_only(pass_to_loop(awaited))
            except BaseException as error:
                awaited = handler.throw(error)
            else:
                awaited = handler.send(None)
    except StopIteration as stop:
        return stop.value


class _Control(Connection):
    def __init__(self, connection: sqlalchemy.Connection) -> None:
        self.connection = connection

    def run(self, *statements: Statement, **values: Any) -> list[Any]:
        with self.connection.begin_nested():  # the fence raises an error
            for statement in statements:
                result = self.connection.execute(statement.clause, values)
            return list(result) if result.returns_rows else []


class _Owner(Owner):
    control: _Control

    def __init__(self, connection: sqlalchemy.Connection) -> None:
        self.name = self.node = "test"
        self.lease_values = {"worker": self.name, "lease": 24 * 3600}
        self.control = _Control(connection)
        self.retired = self.in_doubt = False
        django = django_projects.default_connection()
        self.django = django if is_borrowed_from(connection, django) else None

    def end_other_backends(self) -> None:
        """It has no other connection."""


class _Savepoint(Transaction):
    """A job's transaction in a test. It holds the guard, so a handler cannot commit the test's transaction."""

    def __init__(self, connection: sqlalchemy.Connection) -> None:
        self._connection = connection
        self._begin()
        self.session = HandlerSession(connection)

    def _begin(self) -> None:
        self._savepoint = self._connection.begin_nested()
        self._connection.exec_driver_sql(OPEN_GUARD)

    def commit(self) -> None:
        self.session.keep_writes()
        self._connection.exec_driver_sql(CLOSE_GUARD)
        self._savepoint.commit()
        self._begin()

    def reconnect(self) -> None:
        raise UnfencedCommit

    def close(self, broken: bool = False) -> None:
        """Raises `UnfencedCommit` if the handler has ended the test's transaction, which took the job with it."""
        if not self._savepoint.is_active:
            raise UnfencedCommit
        try:
            Session.close(self.session)
            self._savepoint.rollback()
        except sqlalchemy.exc.DBAPIError as error:
            if sqlstate(error) in TRANSACTION_WAS_ENDED:
                raise UnfencedCommit from error
            raise


class _Attempt(ActiveAttempt):
    """Nothing stops its handler from outside."""

    owner: _Owner

    def new_transaction(self) -> Transaction:
        if self.kind.atomic and self.owner.django:
            return DjangoTransaction(self.owner.django, None, self.job.client)
        return _Savepoint(self.owner.control.connection)

    def watched(self, function: Callable[[], T]) -> T:
        return function()

    def shielded(self) -> AbstractContextManager[None]:
        return nullcontext()

    def abort(self, reason: Outcome) -> NoReturn:
        self.stop_reason = reason
        raise Interrupted

    def wait_for(self, coroutine: Any) -> Any:
        return _await(self.open_transaction().session, coroutine)

    def outcome_of(self, error: BaseException) -> Outcome:
        if not isinstance(error, Exception | Interrupted | SystemExit):
            raise error  # such as Ctrl-C, or pytest.fail()
        return super().outcome_of(error)
