"""A team's own session on a handler's connection, as in `SessionLocal(bind=run.session.connection())`.

Such a *guest* opens a savepoint with its first statement, and its `close()` rolls that back. What `run.session` has
done meanwhile, calls included, is inside that savepoint, and must not be lost with it.

A statement counts as the guest's unless it is known to be of `run.session`, so no write of a guest is kept by mistake.
"""

import re
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from sqlalchemy import Connection, NestedTransaction, event, exc
from sqlalchemy.orm import Session, SessionTransaction

from sirius_tasks.core.errors import PermanentError

_GUESTS = "_sirius_tasks_guests"
# Our own functions store jobs, so a SELECT of one is a write.
_NO_WRITE = re.compile(r"(?i)[\s(]*(?:SELECT(?! sirius_tasks\.)|SHOW|SET|SAVEPOINT|RELEASE|ROLLBACK TO)\b")
_MODES_WITH_A_SAVEPOINT = ("conditional_savepoint", "create_savepoint")


@dataclass
class _Visit:
    """One savepoint of a guest."""

    savepoint: NestedTransaction
    handling: BaseException | None  # if it was opened in an `except` block
    guest_has_written: bool = False
    host_was_used: bool = False
    host_has_written: bool = False


class Guests:
    """Those of one `run.session`, which is their *host*."""

    host_is_flushing = False
    have_undone_work = False  # of the host, which must then not commit
    _host_asked_for: str | None = None  # a part of the SQL of the host's next statement
    _visits: tuple[_Visit, ...] = ()

    def expect_host(self, connection: Any, is_for_a_statement: bool) -> None:
        """Call it whenever the host asks for its connection. If it only hands that out, we know just our own SQL."""
        vars(connection)[_GUESTS] = self
        self._host_asked_for = "" if is_for_a_statement else "sirius_tasks."

    def refuse_if_work_was_undone(self) -> None:
        if self.have_undone_work:
            raise PermanentError(
                "A session on run.session's connection was closed with changes that it had not committed, which also "
                "undid the calls and writes made meanwhile. Call its commit() or rollback() first.",
                code="handler_error",
            )

    def admit(self, guest: Session, savepoint: NestedTransaction) -> None:
        visit = _Visit(savepoint, sys.exception())
        self._visits = (*(each for each in self._visits if each.savepoint.is_active), visit)
        self._host_asked_for = None
        event.listen(savepoint.connection, "before_cursor_execute", self._note_statement)
        vars(guest)["close"] = partial(self._close, guest, visit)

    def _note_statement(self, _connection: Any, _cursor: Any, sql: str, _values: Any, context: Any, _many: Any) -> None:
        asked_for, self._host_asked_for = self._host_asked_for, None
        is_of_host = self.host_is_flushing or (asked_for is not None and asked_for in sql)
        is_select = getattr(getattr(context, "invoked_statement", None), "is_select", False)
        writes = not (is_select or _NO_WRITE.match(sql))
        for visit in self._visits:
            visit.host_was_used |= is_of_host
            visit.host_has_written |= writes and is_of_host
            visit.guest_has_written |= writes and not is_of_host

    def _close(self, guest: Session, visit: _Visit) -> None:
        try:
            if visit.savepoint.is_active and visit.host_was_used and not _release(visit):
                # A block that raises is meant to be rolled back whole, like any savepoint.
                self.have_undone_work |= visit.host_has_written and sys.exception() is visit.handling
        finally:
            type(guest).close(guest)


def _release(visit: _Visit) -> bool:
    """Keeps all that is in the savepoint, if nothing of that is the guest's."""
    connection = visit.savepoint.connection
    if not visit.guest_has_written and connection.get_nested_transaction() is visit.savepoint:
        with suppress(exc.DBAPIError):
            connection.exec_driver_sql("SELECT 1")  # fails after a failed statement, which only a rollback mends
            visit.savepoint.commit()
            return True
    return False


@event.listens_for(Session, "after_begin")
def _notice_guest(session: Session, transaction: SessionTransaction, connection: Connection) -> None:
    guests: Guests | None = vars(connection).get(_GUESTS)
    if guests is None or transaction.parent or isinstance(getattr(session, "guests", None), Guests):
        return
    savepoint = connection.get_nested_transaction()
    if savepoint and session.join_transaction_mode in _MODES_WITH_A_SAVEPOINT:
        guests.admit(session, savepoint)
