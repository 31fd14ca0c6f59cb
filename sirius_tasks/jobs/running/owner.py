"""A runner's identity in the database, and its two connections: the engine's own, and the handlers'."""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NoReturn, cast

import psycopg2.extensions
import sqlalchemy
from sqlalchemy.orm import Session

from sirius_tasks.core.access import DATABASE_USER
from sirius_tasks.core.database import DATABASE_DOWN, make_engine
from sirius_tasks.core.errors import PermanentError
from sirius_tasks.core.settings import get_settings
from sirius_tasks.jobs.store.connection import Connection, Statement
from sirius_tasks.jobs.store.takeover import BACKEND_PREFIX, TOKEN_LENGTH

RECONNECT_SECONDS = 0.2

_END_OTHER_BACKENDS = Statement(
    "end_other_backends",
    """
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE application_name = current_setting('application_name') AND pid <> pg_backend_pid()
    """,
)


# DISCARD ALL would also drop the plans of foreign-key checks, and cannot open the attempt's transaction.
_FORGET_LAST_ATTEMPT = "RESET ALL; RESET ROLE; CLOSE ALL; DEALLOCATE ALL; DISCARD TEMP; SELECT pg_advisory_unlock_all()"


class Owner:
    def __init__(self, node: str) -> None:
        token = secrets.token_hex(TOKEN_LENGTH // 2)
        self.name = f"{node}/{os.getpid()}/{token}"
        self.lease_seconds = get_settings().lease_seconds
        self.lease_values = {"worker": self.name, "lease": self.lease_seconds}
        self.control = Connection(BACKEND_PREFIX + token)
        self.engine = make_engine(
            get_settings().require("database_url"),
            pool_size=1,
            connect_args={"application_name": BACKEND_PREFIX + token, "connection_factory": _Driver},
        )
        sqlalchemy.event.listen(self.engine, "checkout", _start_clean)

    def end_other_backends(self) -> None:
        """Ends the handler's transaction, and whatever a broken connection of ours has left running on the server."""
        self.control.run(_END_OTHER_BACKENDS)

    def tries(self) -> Iterator[None]:
        """Paces the tries at a database that may be down, for as long as a lease could outlast that."""
        give_up = time.monotonic() + self.lease_seconds
        yield
        while time.monotonic() < give_up:
            yield
            time.sleep(RECONNECT_SECONDS)

    def close(self) -> None:
        self.control.close()
        self.engine.dispose()


class Transaction:
    """What `run.session` writes into. The session's own commit() only releases a savepoint inside it."""

    def __init__(self, owner: Owner) -> None:
        self._connection = owner.engine.connect()
        sqlalchemy.event.listen(self._connection, "commit", _drop_unless_fenced)
        self.begin()
        self.session = _Session(
            self._connection,
            join_transaction_mode="create_savepoint",
            expire_on_commit=False,
            info={"principal": DATABASE_USER},
        )

    def begin(self) -> None:
        self._connection.rollback()
        self._connection.begin()

    def commit(self) -> None:
        """Only after a statement behind the fence, which holds the job's row until this is done."""
        self.session.commit()
        driver = _driver(self._connection)
        driver.fenced = True
        try:
            self._connection.commit()
        finally:
            driver.fenced = False

    def close(self, broken: bool = False) -> None:
        with suppress(*DATABASE_DOWN, sqlalchemy.exc.SQLAlchemyError):
            if broken:
                self._connection.invalidate()
            Session.close(self.session)
        with suppress(*DATABASE_DOWN):
            self._connection.close()


class _Session(Session):
    """The runner closes it. A handler that did so would drop its writes, and complete all the same."""

    def close(self) -> None:
        pass

    def __exit__(self, kind: Any, *_: Any) -> None:
        if kind is None:
            self.commit()
        elif issubclass(kind, Exception):
            self.rollback()


class _Driver(psycopg2.extensions.connection):
    """What a handler reaches for to COPY, where a commit() would get around the fence."""

    fenced = False

    def commit(self) -> None:
        if not self.fenced:
            _refuse_unfenced()
        super().commit()


def _driver(connection: sqlalchemy.Connection) -> _Driver:
    return cast(_Driver, connection.connection.driver_connection)


def _start_clean(driver: _Driver, record: sqlalchemy.pool.ConnectionPoolEntry, _proxy: object) -> None:
    """It also finds a connection that has died in the pool, so no ping is needed."""
    try:
        driver.cursor().execute(_FORGET_LAST_ATTEMPT)
    except psycopg2.Error as error:
        if record.info.pop("used", False):
            raise sqlalchemy.exc.DisconnectionError from error  # the pool then connects anew
        raise
    record.info["used"] = True


def _drop_unless_fenced(connection: sqlalchemy.Connection) -> None:
    if not _driver(connection).fenced:
        # After a commit that failed, SQLAlchemy would put the connection back in the pool without a rollback.
        connection.invalidate()
        _refuse_unfenced()


def _refuse_unfenced() -> NoReturn:
    raise PermanentError("A handler may not commit its connection. Call run.commit().", code="unfenced_commit")
