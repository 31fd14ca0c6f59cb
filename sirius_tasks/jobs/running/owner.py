"""A runner's identity in the database, and its two connections: the engine's own, and the handlers'."""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import suppress

import sqlalchemy
from sqlalchemy.orm import Session

from sirius_tasks.core.database import DATABASE_DOWN, make_engine
from sirius_tasks.core.errors import PermanentError
from sirius_tasks.core.settings import get_settings
from sirius_tasks.jobs.connection import Connection, Statement
from sirius_tasks.jobs.upkeep.rescuer import BACKEND_PREFIX, TOKEN_LENGTH

RECONNECT_SECONDS = 0.2

_END_OTHER_BACKENDS = Statement(
    "end_other_backends",
    "",
    """
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE application_name = current_setting('application_name') AND pid <> pg_backend_pid()
    """,
)


class Owner:
    def __init__(self, node: str) -> None:
        token = secrets.token_hex(TOKEN_LENGTH // 2)
        self.name = f"{node}/{os.getpid()}/{token}"
        self.lease_seconds = get_settings().lease_seconds
        self.control = Connection(BACKEND_PREFIX + token)
        self.engine = make_engine(
            get_settings().require("database_url"),
            pool_pre_ping=True,
            pool_size=1,
            connect_args={"application_name": BACKEND_PREFIX + token},
        )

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
        self._fenced = False
        sqlalchemy.event.listen(self._connection, "commit", self._refuse_unfenced)
        self.begin()
        self.session = Session(self._connection, join_transaction_mode="create_savepoint", expire_on_commit=False)

    def begin(self) -> None:
        self._connection.rollback()
        self._connection.begin()

    def commit(self) -> None:
        """Only after a statement behind the fence, which holds the job's row until this is done."""
        self.session.commit()
        self._fenced = True
        try:
            self._connection.commit()
        finally:
            self._fenced = False

    def close(self, broken: bool = False) -> None:
        with suppress(*DATABASE_DOWN, sqlalchemy.exc.SQLAlchemyError):
            if broken:
                self._connection.invalidate()
            self.session.close()
        with suppress(*DATABASE_DOWN):
            self._connection.close()

    def _refuse_unfenced(self, connection: sqlalchemy.Connection) -> None:
        if not self._fenced:
            connection.invalidate()
            raise PermanentError("A handler may not commit its connection. Call run.commit().", code="unfenced_commit")
