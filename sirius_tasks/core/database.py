"""Connections to PostgreSQL, and the base of our tables."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any, ClassVar

import psycopg2
from sqlalchemy import URL, DateTime, Engine, MetaData, Text, create_engine, exc, func, make_url, select
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import DeclarativeBase, Session

from sirius_tasks.core.settings import get_settings

SCHEMA = "sirius_tasks"

# The server is down, the connection broke, or a lock or statement timed out: try again later.
# Statements on a raw cursor, such as COPY, raise the driver's errors and not SQLAlchemy's.
DATABASE_DOWN = (exc.OperationalError, exc.InterfaceError, psycopg2.OperationalError, psycopg2.InterfaceError)

# Without these, a network failure blocks a query for about 15 minutes. The URL can override each.
_CONNECTION_DEFAULTS = {
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "30000",
    "client_encoding": "utf8",
}

# Parameters are payloads and report text, which must not end up in an error message.
ENGINE_OPTIONS: dict[str, Any] = {"hide_parameters": True, "isolation_level": "READ COMMITTED"}

_engines: dict[str, Engine] = {}


class Base(DeclarativeBase):
    metadata = MetaData(schema=SCHEMA)
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        str: Text,
        datetime: DateTime(timezone=True),
        dict[str, Any]: JSONB,
    }


def driver_url(url: str) -> URL:
    """Any PostgreSQL URL, pointed at psycopg2."""
    parsed = make_url(url)
    return parsed.set(drivername="postgresql+psycopg2", query={**_CONNECTION_DEFAULTS, **parsed.query})


def make_engine(url: str, **options: Any) -> Engine:
    return create_engine(driver_url(url), **ENGINE_OPTIONS, **options)


def get_engine() -> Engine:
    """This process's pool for SIRIUS_TASKS_DATABASE_URL."""
    url = get_settings().require("database_url")
    if url not in _engines:
        _engines[url] = make_engine(url, pool_pre_ping=True, pool_size=4, max_overflow=12)
    return _engines[url]


@contextmanager
def transaction() -> Iterator[Session]:
    """A session that commits at the end of the block, or rolls back on an exception."""
    with Session(get_engine(), expire_on_commit=False) as session, session.begin():
        yield session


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
