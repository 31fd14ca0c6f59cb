"""An async handler's transaction. It has the same guard as a plain one; see handler_connection.py."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from sqlalchemy import Connection, event, exc
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine
from sqlalchemy.orm import Session

from sirius_tasks.core.database import ENGINE_OPTIONS, driver_url, follow_failovers
from sirius_tasks.core.settings import get_settings
from sirius_tasks.jobs.outcomes import UnfencedCommit
from sirius_tasks.jobs.running.handler_connection import (
    CLOSE_GUARD,
    FORGET_LAST_ATTEMPT,
    OPEN_GUARD,
    READ_ONLY_BY_DEFAULT,
    name_unfenced_commit,
)
from sirius_tasks.jobs.running.handler_session import HandlerSession
from sirius_tasks.jobs.running.transaction import Transaction

POOL_SIZE = 6

_OPENING = f"SET TRANSACTION READ WRITE; {FORGET_LAST_ATTEMPT}; DEALLOCATE ALL; {OPEN_GUARD}"


def async_engine(application_name: str) -> AsyncEngine:
    """The process's pool of connections. A job that finds it empty waits, and its timeout stands still meanwhile."""
    engine = create_async_engine(
        driver_url(get_settings().require("database_url")).set(drivername="postgresql+psycopg"),
        pool_size=POOL_SIZE,
        max_overflow=0,
        pool_timeout=None,
        connect_args={"application_name": application_name, "prepare_threshold": None},
        **ENGINE_OPTIONS,
    )
    event.listen(follow_failovers(engine.sync_engine), "connect", _set_up)
    event.listen(engine.sync_engine, "handle_error", name_unfenced_commit)
    return engine


def _set_up(driver: Any, record: Any) -> None:
    cursor = driver.cursor()
    cursor.execute(READ_ONLY_BY_DEFAULT)
    cursor.execute("SELECT pg_backend_pid()")
    [record.info["backend"]] = cursor.fetchone()
    driver.commit()


class AsyncTransaction(Transaction):
    """Takes a connection at its first statement, and gives it back at each commit.

    Its methods look synchronous, but wait on the event loop. Call them in a greenlet.
    """

    def __init__(self, engine: AsyncEngine, connect: Callable[[Callable[[], Connection]], Connection]) -> None:
        """`connect` is the attempt's, which decides what follows if the database gives no connection."""
        self._engine = engine.sync_engine
        self._connect = connect
        self._connection: Connection | None = None
        self._ended = False
        self._connecting_since: float | None = None
        self._seconds_waited = 0.0
        self.backend: int | None = None  # the server's process, while that may hold the job's writes or locks
        self.session = _LazySession(self)

    @property
    def is_open(self) -> bool:
        return self._connection is not None

    @property
    def is_lost(self) -> bool:
        return self._connection is not None and self._connection.invalidated

    @property
    def seconds_waited(self) -> float:
        """For connections, in all."""
        since = self._connecting_since
        return self._seconds_waited + (time.monotonic() - since if since else 0)

    def connection(self) -> Connection:
        """Connects on first use. Refuses a second task meanwhile, whose connection would never return to the pool."""
        if self._connection is None and not self._ended:
            if self._connecting_since:
                raise exc.InvalidRequestError("run.session cannot serve two tasks at once. Await one after the other.")
            self._connecting_since = time.monotonic()
            try:
                self._connection = self._connect(self._open)
            finally:
                self._connecting_since, self._seconds_waited = None, self.seconds_waited
        if self._ended or self._connection is None:
            self._release()
            raise exc.InvalidRequestError("run.session was used after its job's attempt had ended.")
        return self._connection

    def _open(self) -> Connection:
        connection = self._engine.connect()
        try:
            self.backend = connection.info["backend"]
            connection.exec_driver_sql(_OPENING, execution_options={"no_parameters": True})
        except BaseException:
            connection.invalidate()
            connection.close()
            raise
        return connection

    def commit(self) -> None:
        connection = self.connection()
        self.session.keep_writes()
        connection.exec_driver_sql(CLOSE_GUARD)
        connection.commit()
        self._release()

    def reconnect(self) -> None:
        self._release(broken=True)

    def close(self, broken: bool = False) -> None:
        self._ended = True
        self._release(broken)

    def _release(self, broken: bool = False) -> None:
        """Gives the connection back. Until the attempt ends the session keeps its objects, which may still change."""
        connection, self._connection = self._connection, None
        if connection is None:
            return
        try:
            if broken:
                connection.invalidate()
            if self._ended:
                with suppress(UnfencedCommit):
                    Session.close(self.session)
            if not connection.invalidated:
                connection.rollback()
                self.backend = None
        except exc.SQLAlchemyError:
            connection.invalidate()
        finally:
            connection.close()


class _LazySession(HandlerSession):
    def __init__(self, transaction: AsyncTransaction) -> None:
        super().__init__()
        self._owner = transaction

    def _connection(self) -> Connection:
        return self._owner.connection()
