"""The transaction that `run.session` writes into. The session's own commit() only releases a savepoint inside it."""

from contextlib import suppress
from typing import Any, cast

import psycopg2
from sqlalchemy import Connection, Engine, exc
from sqlalchemy.orm import Session

from sirius_tasks.core.access import DATABASE_USER
from sirius_tasks.core.database import DATABASE_DOWN
from sirius_tasks.jobs.outcomes import NoConnection, UnfencedCommit
from sirius_tasks.jobs.running.handler_connection import CLOSE_GUARD, Driver
from sirius_tasks.jobs.store.connection import Statement


class HandlerSession(Session):
    """The runner closes it. A handler that did so would drop its writes, and complete all the same."""

    def __init__(self, connection: Connection | None = None) -> None:
        info = {"principal": DATABASE_USER}
        super().__init__(connection, join_transaction_mode="create_savepoint", expire_on_commit=False, info=info)

    def close(self) -> None:
        pass

    def __exit__(self, kind: Any, *_: Any) -> None:
        if kind is None:
            self.commit()
        elif issubclass(kind, Exception):
            self.rollback()


class Transaction:
    """A plain handler's. Call `commit` only after a statement behind the fence, which holds the job's row."""

    def __init__(self, engine: Engine) -> None:
        try:
            self._open(engine)
        except DATABASE_DOWN:
            # The connection had died in the pool.
            self._open(engine)

    def _open(self, engine: Engine) -> None:
        try:
            self._connection = engine.connect()
        except DATABASE_DOWN as error:
            raise NoConnection(error) from error
        self._begin()
        self.session = HandlerSession(self._connection)
        self._driver.opening_session = True
        try:
            self.session.connection()
        except BaseException:
            self.close(broken=True)
            raise
        finally:
            self._driver.opening_session = False

    def _begin(self) -> None:
        self._connection.begin()
        self._driver = cast(Driver, self._connection.connection.driver_connection)
        self._driver.begin(new_attempt=True)

    def reconnect(self) -> None:
        """After a commit that broke the connection. The handler keeps its session."""
        self._connection.invalidate()
        self._connection.rollback()
        self._begin()

    def commit(self) -> None:
        self._finish_session()
        self._driver.send(f"{CLOSE_GUARD}; COMMIT")
        self._driver.begin(new_attempt=False)

    def commit_with(self, statement: Statement, then: Statement, values: dict[str, Any]) -> list[tuple[Any, ...]]:
        """`statement` must be behind the fence, and raise an error where the fence does not hold."""
        self._finish_session()
        try:
            return self._driver.commit_with(statement, then, values)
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
        """Flushes it, and fires its listeners."""
        self._driver.committing = True
        try:
            self.session.commit()
        finally:
            self._driver.committing = False
