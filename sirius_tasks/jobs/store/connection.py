"""How the engine reaches PostgreSQL without ever being the one that holds things up."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import psycopg2
import psycopg2.extensions
from sqlalchemy import text
from sqlalchemy.orm import Session

from sirius_tasks.core.database import driver_url, transaction
from sirius_tasks.core.settings import get_settings

# A plan is made once and kept. One made while the table was empty would scan it, or sort it, when it is full.
_INDEXES_ONLY = (
    "SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_sort = off; SET jit = off; "
    "SET plan_cache_mode = force_generic_plan; SET default_transaction_isolation = 'read committed'"
)

_LIMITS = text(
    "SELECT set_config('lock_timeout', :lock, true), set_config('idle_in_transaction_session_timeout', :idle, true)"
)


@contextmanager
def brief_transaction(lock_seconds: float = 2.0, idle_seconds: float | None = None) -> Iterator[Session]:
    """Waits for no lock for long, and keeps none for longer than a lease should this process freeze."""
    idle_seconds = idle_seconds or get_settings().lease_seconds
    with transaction() as session:
        session.execute(_LIMITS, {"lock": f"{lock_seconds * 1000:.0f}", "idle": f"{idle_seconds * 1000:.0f}"})
        yield session


@dataclass(frozen=True)
class Statement:
    name: str
    types: str
    sql: str


class Connection:
    """Runs prepared statements outside any transaction. It connects on first use, and again after a failure."""

    def __init__(self, application_name: str) -> None:
        self._application_name = application_name
        self._lock = threading.RLock()
        self._cursor: psycopg2.extensions.cursor | None = None
        self._calls: dict[str, str] = {}

    @property
    def driver(self) -> psycopg2.extensions.connection:
        return self._open().connection

    def run(self, statement: Statement, *values: Any) -> list[tuple[Any, ...]]:
        """Commits as it returns, so a frozen process cannot be left holding the locks that it took."""
        with self._lock:
            cursor = self._open()
            try:
                cursor.execute(self._calls.get(statement.name) or self._prepare(cursor, statement, len(values)), values)
                return cursor.fetchall() if cursor.description else []
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        with self._lock:
            if self._cursor is not None:
                self._cursor.connection.close()
            self._cursor = None
            self._calls.clear()

    def _open(self) -> psycopg2.extensions.cursor:
        if self._cursor is None:
            url = driver_url(get_settings().require("database_url"))
            _, options = url.get_dialect()().create_connect_args(url)
            driver = psycopg2.connect(**{**options, "application_name": self._application_name})
            driver.autocommit = True
            cursor: psycopg2.extensions.cursor = driver.cursor()
            cursor.execute(_INDEXES_ONLY)
            self._cursor = cursor
        return self._cursor

    def _prepare(self, cursor: psycopg2.extensions.cursor, statement: Statement, count: int) -> str:
        types, values = (f"({statement.types})", f"({', '.join(['%s'] * count)})") if count else ("", "")
        cursor.execute(f"PREPARE {statement.name}{types} AS {statement.sql}")
        self._calls[statement.name] = f"EXECUTE {statement.name}{values}"
        return self._calls[statement.name]
