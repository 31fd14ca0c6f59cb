"""The transaction that `run.session` writes into. The session itself only has a savepoint inside it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, cast

import psycopg2
from sqlalchemy import Engine, exc
from sqlalchemy.orm import Session

from sirius_tasks.core.database import DATABASE_DOWN
from sirius_tasks.jobs.outcomes import UnfencedCommit
from sirius_tasks.jobs.running.handler_connection import CLOSE_GUARD, Driver
from sirius_tasks.jobs.running.handler_session import HandlerSession
from sirius_tasks.jobs.store import transitions
from sirius_tasks.jobs.store.connection import Row, Statement, execute


class Transaction(ABC):
    session: HandlerSession

    @property
    def is_open(self) -> bool:
        """Whether it may hold writes."""
        return True

    @property
    def has_listeners(self) -> bool:
        """Whether users' code runs after its commit."""
        return self.session.has_listeners

    @property
    def is_lost(self) -> bool:
        """Whether its connection has broken, which took the writes with it."""
        return False

    def check(self) -> None:
        """Raises what the commit would, such as for a deferred foreign key."""
        self.session.guests.refuse_if_work_was_undone()
        self.session.flush()
        self._check_constraints()

    def _check_constraints(self) -> None:
        self.session.connection().exec_driver_sql("SET CONSTRAINTS ALL IMMEDIATE")

    @abstractmethod
    def commit(self) -> None:
        """Call it only after a statement behind the fence, which holds the job's row. The session stays usable."""

    def commit_with(self, statements: Sequence[Statement], values: dict[str, Any]) -> Sequence[Row]:
        """Commits after the statements, and gives the last one's rows. One must raise unless the fence holds."""
        self.session.flush()
        for statement in statements:
            rows = execute(self.session, statement, **values)
        self.commit_last()
        return rows

    def commit_last(self) -> None:
        self.commit()

    @abstractmethod
    def reconnect(self) -> None:
        """After a commit that broke the connection. The handler keeps its session."""

    @abstractmethod
    def close(self, broken: bool = False) -> None:
        """Rolls back. With `broken`, the connection is not used again."""


class PlainTransaction(Transaction):
    """A plain handler's, on a worker."""

    def __init__(self, engine: Engine) -> None:
        self._connection = engine.connect()
        self._begin()
        self.session = HandlerSession(self._connection)
        try:
            self.session.connection()
        except BaseException:
            self.close(broken=True)
            raise

    def _begin(self) -> None:
        self._connection.begin()
        self._driver = cast(Driver, self._connection.connection.driver_connection)
        self._driver.begin(new_attempt=True)

    @property
    def is_lost(self) -> bool:
        return bool(self._driver.closed)

    def reconnect(self) -> None:
        self._connection.invalidate()
        self._connection.rollback()
        self._begin()

    def commit(self) -> None:
        self._finish_session()
        self._driver.send(f"{CLOSE_GUARD}; COMMIT")
        self._driver.begin(new_attempt=False)

    def commit_with(self, statements: Sequence[Statement], values: dict[str, Any]) -> Sequence[Row]:
        """A completion takes one round trip, the commit included."""
        if statements[-1] is not transitions.COMPLETE_AND_START:
            return super().commit_with(statements, values)
        self._finish_session()
        try:
            return self._driver.commit_with(statements, transitions.READ_STARTED, values)
        except psycopg2.errors.InvalidCursorName as error:
            raise UnfencedCommit from error

    def close(self, broken: bool = False) -> None:
        with suppress(psycopg2.Error, exc.SQLAlchemyError, UnfencedCommit):
            if broken:
                self._connection.invalidate()
            Session.close(self.session)
        with suppress(psycopg2.Error):
            self._driver.rollback()
        with suppress(*DATABASE_DOWN):
            self._connection.close()

    def _finish_session(self) -> None:
        self._driver.committing = True
        try:
            self.session.keep_writes()
        finally:
            self._driver.committing = False
