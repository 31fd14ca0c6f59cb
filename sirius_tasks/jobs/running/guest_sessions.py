"""A team's own session on a handler's connection, as in `SessionLocal(bind=run.session.connection())`.

Such a *guest* opens a savepoint with its first statement, and its `close()` rolls that back. The calls and writes that
others made meanwhile are inside that savepoint, and must not be lost with it.
"""

import re
import sys
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, NestedTransaction, event, exc
from sqlalchemy.orm import Session, SessionTransaction

from sirius_tasks.core.errors import PermanentError
from sirius_tasks.jobs import current

_USERS = "_sirius_tasks_users"
_READ = re.compile(r"(?i)[\s(]*(?:SELECT|SHOW)\b(?! sirius_tasks\.)")  # our own functions store jobs
_SAVEPOINT = re.compile(r"(?:RELEASE |ROLLBACK TO )?SAVEPOINT ")
_MODES_WITH_A_SAVEPOINT = ("conditional_savepoint", "create_savepoint")


@dataclass
class _Visit:
    """One savepoint of a guest."""

    savepoint: NestedTransaction
    handling: BaseException | None  # if it was opened in an `except` block
    has_written: bool = False
    holds_others: bool = False


class _Users:
    """The sessions on one connection, by their `id()`."""

    def __init__(self) -> None:
        self.visits: dict[int, _Visit] = {}
        self.latest = 0  # it asked for the connection last, so the next statement is its own

    def note_statement(self, _connection: Any, _cursor: Any, sql: str, _values: Any, context: Any, _many: bool) -> None:
        if _SAVEPOINT.match(sql):
            return
        is_read = _READ.match(sql) or getattr(getattr(context, "invoked_statement", None), "is_select", False)
        for guest, visit in self.visits.items():
            if guest != self.latest:
                visit.holds_others = True
            elif not is_read:
                visit.has_written = True


def note_use(connection: Any, session: Session) -> None:
    """Call it whenever a session asks for a connection that may have guests."""
    if _USERS not in vars(connection):
        vars(connection)[_USERS] = _Users()
    vars(connection)[_USERS].latest = id(session)


@event.listens_for(Session, "after_begin")
def _admit(session: Session, transaction: SessionTransaction, connection: Connection) -> None:
    users: _Users | None = vars(connection).get(_USERS)
    if users is None or transaction.parent or not getattr(session, "may_be_a_guest", True):
        return
    if not current.INSIDE.get():  # the session of a test, which has drained jobs on this connection
        return
    savepoint = connection.get_nested_transaction()
    if savepoint is None or session.join_transaction_mode not in _MODES_WITH_A_SAVEPOINT:
        return
    event.listen(connection, "before_cursor_execute", users.note_statement)
    users.visits = {guest: visit for guest, visit in users.visits.items() if visit.savepoint.is_active}
    users.visits[id(session)], users.latest = _Visit(savepoint, sys.exception()), id(session)

    def get_bind(*arguments: Any, **options: Any) -> Any:
        users.latest = id(session)
        return type(session).get_bind(session, *arguments, **options)

    def close() -> None:
        try:
            _keep_others_work(users.visits.get(id(session)))
        finally:
            type(session).close(session)

    vars(session).update(get_bind=get_bind, close=close)


def _keep_others_work(visit: _Visit | None) -> None:
    """Releases the savepoint of a guest that has only read. A block that raises is rolled back whole, as is usual."""
    if not (visit and visit.holds_others and visit.savepoint.is_active) or sys.exception() is not visit.handling:
        return
    connection = visit.savepoint.connection
    if not visit.has_written and connection.get_nested_transaction() is visit.savepoint:
        with suppress(exc.DBAPIError):
            connection.exec_driver_sql("SELECT 1")  # fails after a failed statement, which only a rollback mends
            visit.savepoint.commit()
            return
    raise PermanentError(
        "A session on run.session's connection was closed with changes that it had not committed, which also undid "
        "the calls and writes made meanwhile. Call its commit() or rollback() first.",
        code="handler_error",
    )
