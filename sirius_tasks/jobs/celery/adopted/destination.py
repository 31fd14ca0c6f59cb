"""Where an adopted app's writes go, which decides when they commit.

- What follows a task, such as its result, its retry or the next link of its chain, waits in memory for its completion.
- A call that was given a transaction joins that, and so does one from an atomic task or kind, or from a test.
- Any other commits at once, on a connection of ours.
"""

from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from kombu.exceptions import OperationalError
from msgspec import Struct

from sirius_tasks.core.database import DATABASE_DOWN
from sirius_tasks.core.errors import Refused
from sirius_tasks.jobs import current
from sirius_tasks.jobs.callers import explaining_missing_tables, session_on, test_connection
from sirius_tasks.jobs.celery.adopted.batches import Batch
from sirius_tasks.jobs.job_record import Started
from sirius_tasks.jobs.outcomes import NotTheJobsFault
from sirius_tasks.jobs.store.adopted import reading
from sirius_tasks.jobs.store.adopted.writes import Writes
from sirius_tasks.jobs.store.connection import Row, Statement, Statements, execute
from sirius_tasks.jobs.store.senders import run_at_once

REMEMBERED_CALLS = 10_000


class Traced(Struct):
    """The task that this thread runs."""

    job: Started
    serializer: str  # of its message
    followers: Writes
    is_following: bool = False  # its own code has ended, or it is sending its retry or its replacement

    def take_back_success(self) -> None:
        """Called when the task is marked as failed, which may be after it has returned."""


TRACED: ContextVar[Traced | None] = ContextVar("sirius_tasks_traced", default=None)
_JOINED: ContextVar[Any] = ContextVar("sirius_tasks_joined", default=None)
_BATCH: ContextVar[Batch | None] = ContextVar("sirius_tasks_batch", default=None)

# By task id, the transactions that this process's latest calls have joined.
_transactions: OrderedDict[str, str] = OrderedDict()


class OutOfReach(NotTheJobsFault, OperationalError):  # type: ignore[misc]
    """kombu's error for a broker that is down, which is what a Celery user's code is prepared for."""

    code = "database_unavailable"


class NotCommitted(Refused):
    code = "not_committed"


@contextmanager
def joining(connection: Any) -> Iterator[None]:
    """Has the calls in the block join the transaction of anything that `enqueue` takes. None changes nothing."""
    token = _JOINED.set(_JOINED.get() if connection is None else connection)
    try:
        yield
    finally:
        _JOINED.reset(token)


@contextmanager
def in_batches(app: str) -> Iterator[None]:
    """Has the parts of groups that the block sends share commits. All are stored when it ends."""
    if not app or waits_for_a_commit(app):
        yield
        return
    batch = _BATCH.get()
    if batch is None or batch.app != app:
        batch = Batch(app, lambda calls: _run(Writes(app, calls).statements()))
    token = _BATCH.set(batch)
    try:
        yield
    finally:
        _BATCH.reset(token)
        batch.flush()


def followers(app: str) -> Writes | None:
    traced = TRACED.get()
    return traced.followers if traced and traced.is_following and traced.followers.app == app else None


def waits_for_a_commit(app: str) -> bool:
    """Whether a call that is made now would commit only later."""
    inside = current.INSIDE.get()
    is_atomic = bool(inside and inside.atomic and inside.get_session)
    return is_atomic or any(each is not None for each in (_JOINED.get(), followers(app), test_connection()))


def write(app: str, add: Callable[[Writes], object], *, is_call: bool = True) -> None:
    """`add` puts in what is to be written. What is no call, such as a task's progress, joins no transaction."""
    connection = _JOINED.get() if is_call else None
    if connection is None and (held := followers(app)):
        add(held)
        return
    inside = current.INSIDE.get()
    if connection is None and is_call and inside and inside.atomic and inside.get_session:
        connection = inside.get_session()
    add(writes := Writes(app))
    batch = _BATCH.get()
    if connection is None and batch and batch.app == app and any(call.is_in_a_group for call in writes.calls):
        batch.add(writes.calls)
        return
    statements, values = writes.statements()
    if connection is None or not writes.calls:
        _run(Statements(statements, values), connection)
        return
    [transaction] = _run(Statements([*statements, reading.OWN_TRANSACTION], values), connection)
    _transactions.update((call.task_id, transaction.id) for call in writes.calls)
    while len(_transactions) > REMEMBERED_CALLS:
        _transactions.popitem(last=False)


def run(statement: Statement, **values: Any) -> Sequence[Row]:
    return _run(Statements([statement], values))


def refuse_to_wait_in_vain(task_ids: Sequence[str]) -> None:
    """For tasks that have no result yet. A worker cannot see a call before its transaction has committed."""
    if getattr(test_connection(), "in_atomic_block", False):
        raise NotCommitted("No worker sees this test's calls. Run them with: sirius_tasks.testing.drain(connection)")
    for transaction in {_transactions[id] for id in task_ids if id in _transactions}:
        [found] = run(reading.TRANSACTION_STATE, id=transaction)
        if found.state == "in progress":
            raise NotCommitted("The task starts only once the transaction that called it commits. Commit, then wait.")
        if found.state == "aborted":
            raise NotCommitted("The transaction that called the task was rolled back, so the task will never run.")


def _run(statements: Statements, connection: Any = None) -> Sequence[Row]:
    connection = test_connection() if connection is None else connection
    if connection is not None:
        with session_on(connection) as session:
            return [execute(session, each, **statements.values) for each in statements.statements][-1]
    try:
        with explaining_missing_tables():
            return run_at_once(statements)
    except DATABASE_DOWN as error:
        raise OutOfReach(f"The database is out of reach: {str(getattr(error, 'orig', error)).strip()}") from error
