"""Ends the database connections of runners that have frozen, which frees their locks."""

from sirius_tasks.core.logging import get_logger
from sirius_tasks.core.settings import get_settings
from sirius_tasks.jobs.store.connection import Connection, Statement
from sirius_tasks.jobs.store.takeover import BACKEND_PREFIX, TOKEN_LENGTH
from sirius_tasks.jobs.store.transitions import LEASE_EXPIRED

# A frozen owner keeps its locks, and in the middle of a COPY no timeout frees them. One whose job has already been
# taken over, or which froze while it claimed, has no expired lease to show: it is known by its old transaction.
# So is one that froze in an end hook, unless it still renews that job's lease. The lane `ending` may be long, and is
# read only for such a transaction.
_END_FROZEN_BACKENDS = Statement(
    "end_frozen_backends",
    f"""
    WITH owners AS MATERIALIZED (
        SELECT right(worker, {TOKEN_LENGTH}) AS token, bool_and({LEASE_EXPIRED}) AS expired
        FROM sirius_tasks.jobs WHERE lane = 'owned' GROUP BY 1
    )
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    LEFT JOIN owners ON token = right(application_name, {TOKEN_LENGTH})
    WHERE starts_with(application_name, '{BACKEND_PREFIX}') AND datname = current_database()
        AND pid <> pg_backend_pid() AND xact_start < now()
        AND CASE WHEN expired IS NOT NULL THEN expired WHEN xact_start < now() - make_interval(secs => :lease) THEN (
            SELECT true FROM sirius_tasks.jobs
            WHERE lane = 'ending' AND right(worker, {TOKEN_LENGTH}) = right(application_name, {TOKEN_LENGTH})
                AND NOT {LEASE_EXPIRED}
            LIMIT 1
        ) IS NULL END
    """,
    lease="float8",
)

log = get_logger(__name__)


def end_frozen_backends(connection: Connection) -> None:
    if ended := connection.run(_END_FROZEN_BACKENDS, lease=get_settings().lease_seconds):
        log.warning("Ended the database connections of expired attempts", connections=len(ended))
