"""Lets the submission code, which is written for SQLAlchemy, run on whatever connection its caller has."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache, partial
from typing import Any

import psycopg2.extensions
import psycopg2.extras
from sqlalchemy import Connection, Engine, NullPool, create_engine, exc
from sqlalchemy.dialects import registry
from sqlalchemy.dialects.postgresql.psycopg import PGDialect_psycopg
from sqlalchemy.dialects.postgresql.psycopg2 import PGDialect_psycopg2
from sqlalchemy.orm import Session, scoped_session

from sirius_tasks.core.database import SCHEMA, sqlstate
from sirius_tasks.core.errors import Refused
from sirius_tasks.core.logging import get_logger
from sirius_tasks.core.schema_version import SchemaTooOld
from sirius_tasks.jobs import current, django_projects
from sirius_tasks.jobs.commit_listeners import Call, call_once_committed, call_once_stored, take_calls

_IDLE = 0  # libpq's status of a connection that is in no transaction
_UNDEFINED = ("3F000", "42P01", "42703", "42883")  # the SQLSTATEs of an unknown schema, table, column and function

_lent: ContextVar["_Borrowed"] = ContextVar("lent")

log = get_logger(__name__)

# The connection of the test whose jobs are being run.
DRAINING: ContextVar[Any] = ContextVar("draining", default=None)


def test_connection() -> Any:
    """The running test's own connection, or None outside a test. A test's calls must never reach a real worker."""
    connection = DRAINING.get()
    if connection is None and django_projects.is_under_test():
        connection = django_projects.default_connection()
        if connection is not None and connection.vendor != "postgresql":
            raise Refused(
                f"A test keeps its jobs in its own database, which must be PostgreSQL, and is {connection.vendor}. "
                "Test on PostgreSQL, or with Celery's task_always_eager."
            )
    return connection


@contextmanager
def session_on(connection: Any) -> Iterator[Session]:
    """A session in the transaction of a SQLAlchemy, Django or psycopg connection. It never ends that transaction."""
    with explaining_missing_tables():
        if isinstance(connection, Session):
            yield connection
        elif isinstance(connection, scoped_session):
            yield connection()
        elif isinstance(connection, Connection):
            if not connection.in_transaction():
                connection.begin()  # as any statement would; otherwise the session would own the transaction
            with Session(connection, join_transaction_mode="rollback_only") as session:
                yield session
                calls = take_calls(session)
            _pass_listeners_on(calls, connection)
        else:
            borrowed = _Borrowed(_driver_connection(connection))
            _lent.set(borrowed)
            with _djangos_atomic(connection), borrowed.atomic(), Session(_engine(borrowed.driver)) as session:
                yield session
                calls = take_calls(session)
            _pass_listeners_on(calls, connection)


def _pass_listeners_on(calls: list[Call], connection: Any) -> None:
    """Has a hook's `after_commit` listeners called when the caller commits. Bare psycopg never reports that."""
    for call in calls:
        if isinstance(connection, Connection):
            inside = current.INSIDE.get()
            if inside and inside.get_session and (own := inside.get_session()).connection() is connection:
                call_once_stored(own, call)  # the engine commits that one itself
            else:
                call_once_committed(connection, call)
        elif getattr(connection, "in_atomic_block", False):
            connection.on_commit(call)
        elif _driver_connection(connection).info.transaction_status == _IDLE:  # in autocommit mode
            call()
        else:
            log.warning(
                "A hook's after_commit listeners are not called. Enqueue through SQLAlchemy to have them called"
            )


def borrow(connection: Any) -> Connection:
    """SQLAlchemy's view of a Django connection. Nothing done to it ends the owner's transaction."""
    _lent.set(borrowed := _Borrowed(_driver_connection(connection)))
    return _engine(borrowed.driver).connect()


def is_borrowed_from(connection: Connection, django: Any) -> bool:
    lent = connection.connection.dbapi_connection
    return isinstance(lent, _Borrowed) and django is not None and lent.original is django.connection


@contextmanager
def explaining_missing_tables() -> Iterator[None]:
    try:
        yield
    except (exc.DBAPIError, psycopg2.ProgrammingError) as error:
        if sqlstate(error) in _UNDEFINED and f"{SCHEMA}." in (getattr(error, "statement", f"{SCHEMA}.") or ""):
            raise SchemaTooOld(
                "This database lacks the tables of this release of sirius-tasks. Connect to the workers' database, "
                "or run `sirius-tasks migrate` on it. With sirius_tasks.django in INSTALLED_APPS, `manage.py migrate` "
                "and Django's tests do that. In another test, call sirius_tasks.testing.migrate(session)."
            ) from error
        raise


def _djangos_atomic(connection: Any) -> AbstractContextManager[object]:
    """An `atomic` block for a Django connection in autocommit mode, since a hook may use the ORM inside it."""
    if getattr(connection, "in_atomic_block", True) or not connection.get_autocommit():
        return nullcontext()
    block: AbstractContextManager[object] = sys.modules["django.db.transaction"].atomic(connection.alias)
    return block


def _driver_connection(connection: Any) -> Any:
    if getattr(connection, "vendor", None) == "postgresql":  # Django's
        connection.cursor().close()  # connects, unless this thread or this test may not use the database
        connection.validate_no_broken_transaction()
        return connection.connection
    psycopg = sys.modules.get("psycopg")
    if isinstance(connection, psycopg2.extensions.connection) or (
        psycopg and isinstance(connection, psycopg.Connection)
    ):
        return connection
    raise TypeError(
        f"Cannot enqueue through {type(connection).__name__}. Give a SQLAlchemy Session or Connection, Django's "
        "connection to PostgreSQL, or a psycopg connection. For an AsyncSession, use: await enqueue_async(...)"
    )


class _Borrowed:
    """A driver's connection as SQLAlchemy may use it: it runs statements, and cannot commit, roll back or close."""

    def __init__(self, connection: Any) -> None:
        self.original = connection
        self.driver = "psycopg2" if isinstance(connection, psycopg2.extensions.connection) else "psycopg"

    def __getattr__(self, name: str) -> Any:
        return getattr(self.original, name)

    def cursor(self, name: str | None = None) -> Any:
        """A plain cursor. The owner may have chosen dictionaries for rows, times without a zone, or JSON as text."""
        if self.driver == "psycopg2":
            plain = self.original.cursor(name, cursor_factory=psycopg2.extensions.cursor)
            psycopg2.extras.register_uuid(conn_or_curs=plain)  # type: ignore[no-untyped-call]
            psycopg2.extras.register_default_jsonb(plain)
            return plain
        import psycopg
        from psycopg.types.datetime import TimestamptzLoader
        from psycopg.types.json import JsonbLoader

        make = partial(psycopg.ServerCursor, name=name) if name else psycopg.Cursor
        cursor = make(self.original, row_factory=psycopg.rows.tuple_row)
        cursor.adapters.register_loader("jsonb", JsonbLoader)
        cursor.adapters.register_loader("timestamptz", TimestamptzLoader)
        return cursor

    def commit(self) -> None:
        pass

    rollback = close = commit

    @contextmanager
    def atomic(self) -> Iterator[None]:
        """Opens a transaction for the block if the connection is in autocommit mode, and so has none to join."""
        if not (self.original.autocommit and self.original.info.transaction_status == _IDLE):
            yield
            return
        self.cursor().execute("BEGIN")
        try:
            yield
        except BaseException:
            if not self.original.closed:
                self.cursor().execute("ROLLBACK")
            raise
        self.cursor().execute("COMMIT")


class _Untouched:
    """Skips SQLAlchemy's set-up of a new connection, which would change how the owner's queries read their results."""

    def on_connect(self) -> None:
        return None


class Psycopg2(_Untouched, PGDialect_psycopg2):
    supports_statement_cache = True


class Psycopg(_Untouched, PGDialect_psycopg):
    supports_statement_cache = True


@cache
def _engine(driver: str) -> Engine:
    registry.register(f"borrowed.{driver}", __name__, driver.capitalize())
    return create_engine(
        f"borrowed+{driver}://", creator=_lent.get, poolclass=NullPool, use_native_hstore=False, hide_parameters=True
    )
