"""The session that a handler gets. It lives inside the attempt's transaction, which only the engine commits."""

from collections.abc import Callable
from typing import Any, Self, cast

from sqlalchemy import Connection
from sqlalchemy.orm import Session

from sirius_tasks.core.access import DATABASE_USER
from sirius_tasks.jobs.commit_listeners import HeldBack
from sirius_tasks.jobs.running.guest_sessions import Guests


class HandlerSession(Session):
    """`run.session`. Only the runner may close it: a handler that did so would drop its writes, and still complete."""

    # What the handler's own commit() stands for. It raises where the kind does not say.
    choose_commit: Callable[[], Callable[[], None]] | None = None

    def __init__(self, connection: Connection | None = None) -> None:
        info = {"principal": DATABASE_USER}
        super().__init__(connection, join_transaction_mode="create_savepoint", expire_on_commit=False, info=info)
        self._after_commit = HeldBack(self)
        self.guests = Guests()

    def get_bind(self, mapper: Any = None, *, clause: Any = None, **_: Any) -> Connection:
        self.guests.expect_host(connection := self._connection(), is_for_a_statement=clause is not None)
        return connection

    def _connection(self) -> Connection:
        return cast(Connection, self.bind)

    def flush(self, objects: Any = None) -> None:
        was_flushing, self.guests.host_is_flushing = self.guests.host_is_flushing, True
        try:
            super().flush(objects)
        finally:
            self.guests.host_is_flushing = was_flushing

    def rollback(self) -> None:
        super().rollback()
        self.guests.have_undone_work = False

    def keep_writes(self) -> None:
        """Flushes, and keeps the writes so far out of a later rollback(). It stores nothing."""
        self.guests.refuse_if_work_was_undone()
        super().commit()

    @property
    def has_listeners(self) -> bool:
        return bool(self._after_commit.listeners)

    def announce_commit(self) -> None:
        """Calls the `after_commit` listeners, once the engine has really committed."""
        self._after_commit.announce(self)

    def commit(self) -> None:
        self._handlers_commit()()

    def begin(self, nested: bool = False) -> Any:
        if nested:
            return super().begin(nested=True)
        block = _Block(self, self._handlers_commit())
        self.keep_writes()
        return block

    def close(self) -> None:
        pass

    def __exit__(self, kind: Any, *_: Any) -> None:
        _Block(self, self.keep_writes).__exit__(kind)

    def _handlers_commit(self) -> Callable[[], None]:
        return self.choose_commit() if self.choose_commit else self.keep_writes


class _Block:
    """What `session.begin()` gives, although the transaction has long begun."""

    def __init__(self, session: Session, commit: Callable[[], None]) -> None:
        self.session, self.commit, self.rollback = session, commit, session.rollback

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: Any, *_: Any) -> None:
        if kind is None:
            self.commit()
        elif issubclass(kind, Exception):  # a stopped attempt's connection is not used again
            self.rollback()
