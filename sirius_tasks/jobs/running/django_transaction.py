"""The transaction of an atomic task or kind in a Django project: the ORM's own, with our guard and our name.

Nothing that is set here outlasts the transaction, since a pool may hand the connection to anyone afterwards.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import psycopg2
from psycopg2.extensions import TRANSACTION_STATUS_ACTIVE, TRANSACTION_STATUS_IDLE
from sqlalchemy import event

from sirius_tasks.core.database import sqlstate
from sirius_tasks.core.logging import get_logger
from sirius_tasks.jobs import current
from sirius_tasks.jobs.callers import borrow
from sirius_tasks.jobs.outcomes import GUARD_SQLSTATE, UnfencedCommit
from sirius_tasks.jobs.running.handler_connection import CLOSE_GUARD, OPEN_GUARD
from sirius_tasks.jobs.running.handler_session import HandlerSession
from sirius_tasks.jobs.running.transaction import Transaction
from sirius_tasks.jobs.store.connection import Row, Statement

log = get_logger(__name__)


class DjangoTransaction(Transaction):
    session: "_SharedSession"

    def __init__(self, connection: Any, backend_name: str | None, client: str) -> None:
        """Without a `backend_name` it is a savepoint in a test's transaction."""
        if backend_name and connection.in_atomic_block:
            raise UnfencedCommit("An atomic job cannot start inside another `transaction.atomic()`.")
        self._django, self._name, self._client = connection, backend_name, client
        self._outer_blocks = len(connection.atomic_blocks)
        self._driver: Any = None
        with _with_the_engines_errors():
            try:
                self._begin()
                self.session = _SharedSession(self._django)
                event.listen(self.session.connection(), "before_cursor_execute", self._refuse_if_ended)
            except BaseException:
                self.close(broken=True)
                raise

    @property
    def has_listeners(self) -> bool:
        return super().has_listeners or len(self._django.run_on_commit) > self._earlier_callbacks

    @property
    def is_lost(self) -> bool:
        return bool(self._driver and self._driver.closed)

    def _check_constraints(self) -> None:
        self._django.check_constraints()

    def commit(self) -> None:
        with _with_the_engines_errors():
            self._commit()
            self._begin()
            self.session.mark()

    def commit_with(self, statements: Sequence[Statement], values: dict[str, Any]) -> Sequence[Row]:
        with _with_the_engines_errors():
            return super().commit_with(statements, values)

    def commit_last(self) -> None:
        self._commit()

    def reconnect(self) -> None:
        self.close(broken=True)
        self._begin()
        self.session.move_to_new_connection()
        event.listen(self.session.connection(), "before_cursor_execute", self._refuse_if_ended)

    def close(self, broken: bool = False) -> None:
        django, driver = self._django, self._django.connection
        self._let_go()
        if self._name and driver and (broken or driver.info.transaction_status == TRANSACTION_STATUS_ACTIVE):
            driver.close()  # a pool would otherwise keep it
        if self._name and driver and driver.closed:
            django.close()
        for block in reversed(django.atomic_blocks[self._outer_blocks :]):
            with suppress(_errors().Error):
                block.__exit__(Exception, None, None)
        if self._name and not django.settings_dict["AUTOCOMMIT"]:
            django.close()

    def _begin(self) -> None:
        django = self._django
        if self._name and not django.get_autocommit():  # the block would otherwise leave the commit to its caller
            django.rollback()
            django.set_autocommit(True)
        self._earlier_callbacks = len(django.run_on_commit)
        sys.modules["django.db.transaction"].atomic(django.alias).__enter__()
        self._driver = django.connection
        self._execute(f"SET LOCAL application_name = '{self._name}'; {OPEN_GUARD}" if self._name else OPEN_GUARD)
        django.execute_wrappers.insert(0, self._around_statement)
        # Celery's Django fixup closes it when a task returns, which is before the completion.
        django.close = lambda: None

    def _let_go(self) -> None:
        vars(self._django).pop("close", None)
        with suppress(ValueError):
            self._django.execute_wrappers.remove(self._around_statement)

    def _commit(self) -> None:
        self.session.finish()
        self._execute(CLOSE_GUARD)
        callbacks = take_on_commit(self._django, self._earlier_callbacks)
        self._let_go()
        self._django.atomic_blocks[-1].__exit__(None, None, None)
        run_on_commit(callbacks, self._client)

    def _around_statement(self, execute: Callable[..., Any], *arguments: Any) -> Any:
        self._refuse_if_ended()
        try:
            return execute(*arguments)
        except _errors().Error as error:
            if sqlstate(error.__cause__ or error) == GUARD_SQLSTATE:
                raise UnfencedCommit from error
            raise

    def _refuse_if_ended(self, *_: object) -> None:
        """Raises if the transaction has ended unseen by Django, since a write would then be outside the fence."""
        driver = self._django.connection
        if driver is not self._driver or driver.info.transaction_status == TRANSACTION_STATUS_IDLE:
            raise UnfencedCommit

    def _execute(self, sql: str) -> None:
        with self._django.cursor() as cursor:
            cursor.execute(sql)


def take_on_commit(connection: Any, since: int) -> list[Callable[[], object]]:
    """The `on_commit` callbacks from that position on, which Django then no longer has."""
    callbacks = [callback for _, callback, *_robust in connection.run_on_commit[since:]]
    del connection.run_on_commit[since:]
    return callbacks


def run_on_commit(callbacks: Sequence[Callable[[], object]], client: str) -> None:
    """Calls the `on_commit` callbacks. An error is only logged, since the writes are already stored."""
    with current.Inside(client, atomic=False):
        for callback in callbacks:
            try:
                callback()
            except Exception:
                log.exception("An on_commit callback failed")


def _errors() -> Any:
    return sys.modules["django.db"]


@contextmanager
def _with_the_engines_errors() -> Iterator[None]:
    """Raises Django's connection errors as psycopg2's, by which the engine knows a connection that has broken."""
    try:
        yield
    except (_errors().OperationalError, _errors().InterfaceError) as error:
        raise psycopg2.OperationalError(str(error)) from error


class _SharedSession(HandlerSession):
    """`run.session` on the ORM's connection.

    Its savepoint is made at once, so that it is outside any that the ORM makes, and holds the ORM's writes too.
    """

    def __init__(self, django: Any) -> None:
        super().__init__()
        self._django, self._blocks = django, len(django.atomic_blocks)
        self.move_to_new_connection()

    def move_to_new_connection(self) -> None:
        self.bind = connection = borrow(self._django)
        connection.begin()
        self.mark()

    def finish(self) -> None:
        if len(self._django.atomic_blocks) != self._blocks:
            raise UnfencedCommit("A job cannot commit inside `with transaction.atomic()`. Do it after the block.")
        super().keep_writes()

    def keep_writes(self) -> None:
        self.finish()
        self.mark()

    def rollback(self) -> None:
        super().rollback()
        self._django.needs_rollback = False
        del self._django.run_on_commit[self._callbacks :]
        self.mark()

    def mark(self) -> None:
        self._callbacks = len(self._django.run_on_commit)
        self.connection()
