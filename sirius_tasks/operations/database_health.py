"""Trouble in PostgreSQL that a connection and a query do not show: a full disk, a standby, an old transaction."""

from dataclasses import dataclass

from sqlalchemy import text
from sqlalchemy.orm import Session

from sirius_tasks.core.errors import Unavailable

# A transaction is worth a note when it is this old, or sooner once this many others have begun since.
OLD_SECONDS = 60
OLD_TRANSACTIONS = 5000

# With this little memory the rows go to a temporary file, which needs no right and leaves nothing behind.
_WRITE_TO_DISK = text("SET LOCAL work_mem = '64kB'; SELECT count(*) FROM generate_series(1, 10000)")

# PostgreSQL hides the start time of another role's transaction, but not its age in transactions.
_OLDEST = text("""
SELECT pid, coalesce(application_name, ''), extract(epoch FROM clock_timestamp() - xact_start)::float8,
    greatest(age(backend_xmin), age(backend_xid))
FROM pg_stat_activity
WHERE pid <> pg_backend_pid() AND usename IS NOT NULL
    AND (backend_xid IS NOT NULL OR (backend_xmin IS NOT NULL AND datname = current_database()))
ORDER BY 4 DESC, 3 DESC NULLS LAST LIMIT 1
""")


@dataclass(frozen=True)
class OpenTransaction:
    pid: int
    application: str
    seconds: float | None
    transactions_since: int

    def note(self) -> str | None:
        """A warning for operators if the transaction is old. It names no host or user."""
        if (self.seconds or 0) < OLD_SECONDS and self.transactions_since < OLD_TRANSACTIONS:
            return None
        age = f"{self.transactions_since:,} transactions" if self.seconds is None else f"{self.seconds:,.0f} s"
        return (
            f"A database transaction has been open for {age}, and slows the queue until it ends. "
            f"See: SELECT * FROM pg_stat_activity WHERE pid = {self.pid}"
        )


def oldest_transaction(session: Session) -> OpenTransaction | None:
    """The one that keeps PostgreSQL from removing the dead rows which every claim then has to step over."""
    row = session.execute(_OLDEST).first()
    return OpenTransaction(*row) if row else None


def check_writable(session: Session) -> None:
    if session.scalar(text("SHOW transaction_read_only")) == "on":
        raise Unavailable("it is read-only, as a standby is")
    session.execute(_WRITE_TO_DISK)
