"""Holding a session's `after_commit` listeners back until its writes are really stored.

A handler's session and a hook's live in a savepoint, and SQLAlchemy calls their listeners whenever that is released.
"""

from collections.abc import Callable
from typing import Any

from sqlalchemy import Connection, event
from sqlalchemy.orm import Session, SessionTransaction

from sirius_tasks.core.logging import get_logger

Call = Callable[[], None]

_CALLS = "_sirius_tasks_calls"  # of a session or connection. It can't be in `info`, which a hook's session copies

log = get_logger(__name__)


class HeldBack:
    """Stands in for the session's listeners, which only `announce` then calls."""

    def __init__(self, session: Session) -> None:
        self.listeners: Any = session.dispatch.after_commit.for_modify(session.dispatch)
        session.dispatch.after_commit = self  # type: ignore[attr-defined]

    def __call__(self, *_: object) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        return getattr(self.listeners, name)

    def announce(self, session: Session) -> None:
        """Calls the listeners. An error is only logged, since the writes are already stored."""
        try:
            self.listeners(session)
        except Exception:
            log.exception("An after_commit listener failed")


def _waiting(session: Session) -> list[tuple[Call, set[SessionTransaction]]]:
    """Each call, with the savepoints and the transaction that its writes are in."""
    return vars(session).get(_CALLS, [])  # type: ignore[no-any-return]


def call_once_stored(session: Session, call: Call) -> None:
    """Makes the call when the session's writes so far have been committed, and never if they are rolled back."""
    if _CALLS not in vars(session):
        vars(session)[_CALLS] = []
        event.listen(session, "after_commit", _make_calls)
        event.listen(session, "after_soft_rollback", _forget_rolled_back)
        if not isinstance(session.dispatch.after_commit, HeldBack):
            event.listen(session, "after_transaction_end", _forget_closed)
    levels, level = set(), session.get_nested_transaction() or session.get_transaction()
    while level is not None:
        levels.add(level)
        level = level.parent
    _waiting(session).append((call, levels))


def take_calls(session: Session) -> list[Call]:
    """Removes and returns the calls that wait for the session's commit."""
    calls = [call for call, _ in _waiting(session)]
    _waiting(session).clear()
    return calls


def _make_calls(session: Session) -> None:
    if not session.in_nested_transaction():
        for call in take_calls(session):
            call()


def _forget_rolled_back(session: Session, level: SessionTransaction) -> None:
    _waiting(session)[:] = [(call, levels) for call, levels in _waiting(session) if level not in levels]


def _forget_closed(session: Session, level: SessionTransaction) -> None:
    if level.parent is None:
        take_calls(session)


def call_once_committed(connection: Connection, call: Call) -> None:
    """As `call_once_stored`, for a connection without a session."""
    if _CALLS not in vars(connection):
        vars(connection)[_CALLS] = _OnConnection(connection)
    vars(connection)[_CALLS].add(call)


class _OnConnection:
    """The calls that wait for a connection's commit, each with the depth of the savepoint that its writes are in."""

    def __init__(self, connection: Connection) -> None:
        self._calls: list[tuple[Call, int]] = []
        self._depth = 0
        event.listen(connection, "begin", lambda _: self._calls.clear())
        event.listen(connection, "savepoint", self._enter)
        event.listen(connection, "release_savepoint", self._release)
        event.listen(connection, "rollback_savepoint", self._roll_back)
        # The event "commit" comes before the commit, which may still fail.
        self._commit = connection._commit_impl
        vars(connection)["_commit_impl"] = self._commit_and_call

    def add(self, call: Call) -> None:
        self._calls.append((call, self._depth))

    def _enter(self, *_: object) -> None:
        self._depth += 1

    def _release(self, *_: object) -> None:
        self._depth -= 1
        self._calls = [(call, min(depth, self._depth)) for call, depth in self._calls]

    def _roll_back(self, *_: object) -> None:
        self._depth -= 1
        self._calls = [(call, depth) for call, depth in self._calls if depth <= self._depth]

    def _commit_and_call(self) -> None:
        calls, self._calls = self._calls, []
        self._commit()
        for call, _ in calls:
            call()
