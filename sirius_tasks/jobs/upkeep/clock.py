"""Undoes the harm of a database clock that was set back: waits that were meant to be short would last that long.

Schedules need nothing here, since their own test of being due allows for it.
"""

from sirius_tasks.core.logging import get_logger
from sirius_tasks.core.settings import get_settings
from sirius_tasks.jobs.store import transitions
from sirius_tasks.jobs.store.connection import Connection, Statement

# Workers write the time every few seconds, so a time that lies ahead is the sign.
_TIMES_AHEAD = Statement(
    "times_ahead",
    """
    UPDATE sirius_tasks.job_workers SET seen_at = now() WHERE seen_at > clock_timestamp() + interval '1 second'
    RETURNING name
    """,
)

log = get_logger(__name__)


def allow_for_clock_set_back(connection: Connection) -> None:
    if connection.run(_TIMES_AHEAD):
        log.warning("The database's clock was set back")
        connection.run(transitions.SHORTEN_WAITS, lease=get_settings().lease_seconds)
