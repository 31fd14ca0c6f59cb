"""Connections to PostgreSQL, and the base of our tables."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import datetime
from typing import Any, ClassVar

import psycopg2
from sqlalchemy import URL, DateTime, Engine, MetaData, Text, create_engine, event, exc, func, make_url, select
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.orm import DeclarativeBase, Session
from sqlalchemy.pool import ConnectionPoolEntry

from sirius_tasks.core.settings import get_settings

SCHEMA = "sirius_tasks"
SIDE_WORK = "side_work"  # a key in `Session.info`: see `side_work`

# The server is down, the connection broke, or a lock or statement timed out: try again later.
# Statements on a raw cursor, such as COPY, raise the driver's errors and not SQLAlchemy's.
DATABASE_DOWN = (exc.OperationalError, exc.InterfaceError, psycopg2.OperationalError, psycopg2.InterfaceError)
DEADLOCK = "40P01"
LOCK_IS_HELD = ("55P03", DEADLOCK)  # SQLSTATEs: lock_timeout has passed, or a deadlock was broken
READ_ONLY = "25006"

# Without these, a network failure blocks a query for about 15 minutes. The URL can override each.
_CONNECTION_DEFAULTS = {
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "30000",
    "client_encoding": "utf8",
    "target_session_attrs": "read-write",
}

_SEVERAL_HOSTS = re.compile(r"(?P<start>[^/]*//(?:[^/]*@)?)(?P<hosts>[^/?@]*,[^/?@]*)(?P<end>[/?].*|)")

# Parameters are payloads and report text, which must not end up in an error message.
ENGINE_OPTIONS: dict[str, Any] = {"hide_parameters": True, "isolation_level": "READ COMMITTED"}

_engines: dict[str, Engine] = {}
_read_only_seen_at = 0.0


class Base(DeclarativeBase):
    metadata = MetaData(schema=SCHEMA)
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        str: Text,
        datetime: DateTime(timezone=True),
        dict[str, Any]: JSONB,
    }


def driver_url(url: str) -> URL:
    """Any PostgreSQL URL, pointed at psycopg2."""
    if found := _SEVERAL_HOSTS.fullmatch(url):
        # SQLAlchemy takes libpq's h1:5432,h2:5432 only as parameters.
        addresses = psycopg2.extensions.parse_dsn(f"postgresql://{found['hosts']}")
        parsed = make_url(found["start"] + found["end"]).update_query_dict(addresses)
    else:
        parsed = make_url(url)
    return parsed.set(drivername="postgresql+psycopg2", query={**_CONNECTION_DEFAULTS, **parsed.query})


def make_engine(url: str, **options: Any) -> Engine:
    return follow_failovers(create_engine(driver_url(url), **ENGINE_OPTIONS, **options))


def follow_failovers(engine: Engine) -> Engine:
    """Has the pool replace the connections that it made before this process last met a read-only server."""

    @event.listens_for(engine, "connect")
    def note_age(_: object, entry: ConnectionPoolEntry) -> None:
        entry.info["made_at"] = time.monotonic()

    @event.listens_for(engine, "checkout")
    def check_age(_: object, entry: ConnectionPoolEntry, __: object) -> None:
        if entry.info["made_at"] < _read_only_seen_at:
            raise exc.DisconnectionError

    return engine


def is_read_only(driver: Any) -> bool:
    """What the server last told a psycopg2 connection about itself. It takes no round trip."""
    return bool(driver.get_parameter_status("default_transaction_read_only") == "on")


def leave_read_only_server() -> psycopg2.OperationalError:
    """Has the pools replace their connections, and gives the error to raise.

    An old primary may stay up after a failover.

    A handler's connection cannot notice that by itself, since it is read-only by default on any server.
    """
    global _read_only_seen_at
    _read_only_seen_at = time.monotonic()
    return psycopg2.OperationalError("The database is read-only, as after a failover.")


def get_engine() -> Engine:
    """This process's pool for SIRIUS_TASKS_DATABASE_URL."""
    url = get_settings().require("database_url")
    if url not in _engines:
        _engines[url] = make_engine(url, pool_pre_ping=True, pool_size=4, max_overflow=12)
        event.listen(_engines[url], "checkout", _require_writable)
        event.listen(_engines[url], "handle_error", _count_read_only_as_down)
    return _engines[url]


def for_this_process(engine: Engine) -> Engine:
    """Has a forked child make its own connections."""
    _engines[f"engine {id(engine)}"] = engine
    return engine


def _require_writable(driver: Any, *_: object) -> None:
    if is_read_only(driver):
        raise exc.DisconnectionError from leave_read_only_server()


def _count_read_only_as_down(context: ExceptionContext) -> None:
    # Users' hooks run in these sessions, and may make a transaction read-only themselves.
    connection = context.connection
    if sqlstate(context.original_exception) == READ_ONLY and connection and is_read_only(connection.connection):
        raise exc.OperationalError(None, None, leave_read_only_server())


@contextmanager
def transaction() -> Iterator[Session]:
    """A session that commits at the end of the block, or rolls back on an exception."""
    with Session(get_engine(), expire_on_commit=False) as session, session.begin():
        yield session


def side_work(session: Session) -> AbstractContextManager[object]:
    """Encloses writes that may be committed whatever becomes of the rest of the transaction.

    The session's owner decides whether they are, by putting a context manager for it under SIDE_WORK.
    """
    enclose = session.info.get(SIDE_WORK)
    return enclose(session) if enclose else nullcontext()


def sqlstate(error: BaseException) -> str:
    """PostgreSQL's code for an error that SQLAlchemy or either driver has raised. Empty for any other error."""
    cause = getattr(error, "orig", error)
    return getattr(cause, "pgcode", None) or getattr(cause, "sqlstate", None) or ""


def database_time(session: Session) -> datetime:
    """The database's clock, which all hosts share. Unlike now(), it advances during a transaction."""
    time: datetime = session.execute(select(func.clock_timestamp())).scalar_one()
    return time


def _leave_connections_to_parent() -> None:
    for engine in _engines.values():
        engine.dispose(close=False)


os.register_at_fork(after_in_child=_leave_connections_to_parent)
