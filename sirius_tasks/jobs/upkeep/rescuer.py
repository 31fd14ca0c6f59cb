"""Takes jobs away from owners whose lease has expired, and ends those that have passed their deadline."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from sqlalchemy import text
from sqlalchemy.orm import Session

from sirius_tasks.core.logging import get_logger
from sirius_tasks.core.settings import get_settings
from sirius_tasks.jobs.kinds import REGISTRY
from sirius_tasks.jobs.outcomes import HANDED_BACK, WORKER_LOST, Outcome, describe, resolve
from sirius_tasks.jobs.store.connection import Connection, Statement, brief_transaction
from sirius_tasks.jobs.store.records import Job, get_job
from sirius_tasks.jobs.store.stats import TAKEOVERS, count
from sirius_tasks.jobs.store.transitions import JobChanged, move_from_outside

# A runner's connections carry the token that ends its name, which is how they are found when it has frozen.
BACKEND_PREFIX = "sirius-tasks runner "
TOKEN_LENGTH = 12

_LOCK_NOT_AVAILABLE = "55P03"
_LEASE_EXPIRED = "lease_expires_at <= clock_timestamp()"
# Only a process that has a kind's end hook may end its jobs.
_MAY_END = "(kind = ANY ($1) OR kind = ANY (ARRAY(SELECT name FROM sirius_tasks.job_kinds WHERE NOT has_on_end)))"

_PING = Statement("ping", "", "SELECT")

_EXPIRED = Statement(
    "expired",
    "text[], text",
    f"""
    SELECT id FROM sirius_tasks.jobs
    WHERE lane IN ('owned', 'ending') AND {_LEASE_EXPIRED} AND {_MAY_END} IS TRUE AND kind = coalesce($2, kind)
    LIMIT 200
    """,
)

_OVERDUE = Statement(
    "overdue",
    "text[]",
    f"""
    SELECT id FROM sirius_tasks.jobs
    WHERE lane IN ('ready', 'later', 'blocked') AND deadline_at <= now() AND {_MAY_END} IS TRUE
    ORDER BY deadline_at LIMIT 200
    """,
)

# A frozen owner keeps its locks, and in the middle of a COPY no timeout frees them. One whose job has already been
# taken over, or which froze while it claimed, has no expired lease to show: it is known by its old transaction.
_END_FROZEN_BACKENDS = Statement(
    "end_frozen_backends",
    "float8",
    f"""
    WITH owners AS MATERIALIZED (
        SELECT '{BACKEND_PREFIX}' || right(worker, {TOKEN_LENGTH}) AS name, bool_and({_LEASE_EXPIRED}) AS expired
        FROM sirius_tasks.jobs WHERE lane = 'owned' GROUP BY 1
    )
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity LEFT JOIN owners ON name = application_name
    WHERE starts_with(application_name, '{BACKEND_PREFIX}') AND datname = current_database()
        AND pid <> pg_backend_pid() AND xact_start < now()
        AND coalesce(expired, xact_start < now() - make_interval(secs => $1))
    """,
)

# Events go out in batches, so those of the jobs just before this one may have died with the process.
_ANNOUNCE_AGAIN = text("""
INSERT INTO sirius_tasks.job_announcements
SELECT id FROM sirius_tasks.jobs
WHERE lane IN ('completed', 'failed', 'cancelled') AND ended_at BETWEEN :since - interval '1 second' AND :since
    AND worker = :worker
ON CONFLICT DO NOTHING
""")

log = get_logger(__name__)


def end_frozen_backends(connection: Connection) -> None:
    if ended := connection.run(_END_FROZEN_BACKENDS, get_settings().lease_seconds):
        log.warning("Ended the database connections of expired attempts", connections=len(ended))


def rescue_expired(connection: Connection, kind: str | None = None) -> int:
    return _move_each(connection, connection.run(_EXPIRED, list(REGISTRY), kind), _take_over)


def fail_overdue(connection: Connection) -> int:
    return _move_each(connection, connection.run(_OVERDUE, list(REGISTRY)), _fail_if_waiting)


def _take_over(session: Session, job: Job) -> None:
    outcome = resolve(job, WORKER_LOST if job.in_attempt else HANDED_BACK)
    moved = move_from_outside(session, job, outcome, guard=_LEASE_EXPIRED)
    if job.in_attempt:
        session.execute(_ANNOUNCE_AGAIN, {"worker": job.worker, "since": job.started_at})
        count(session, TAKEOVERS)
        log.warning("Took over an expired lease", **_names(job), worker=job.worker, state=moved.state)


def _fail_if_waiting(session: Session, job: Job) -> None:
    last = f" Before that: {job.error['detail']}" if job.error else ""
    error = describe("deadline_exceeded", f"The job did not finish by its deadline.{last}")
    move_from_outside(session, job, Outcome("failed", error=error), guard="state = 'queued' AND deadline_at <= now()")
    log.warning("Job failed", **_names(job), **error)


def _move_each(connection: Connection, rows: Iterable[tuple[Any, ...]], move: Callable[[Session, Job], None]) -> int:
    moved = 0
    for (id,) in rows:
        try:
            with suppress(JobChanged), brief_transaction(lock_seconds=0.2) as session:
                job = get_job(session, id)
                if not job.ended:
                    move(session, job)
                    moved += 1
        except Exception as error:
            # Whoever holds the lock is done, or has been cut off, by a later round.
            if getattr(getattr(error, "orig", error), "pgcode", None) != _LOCK_NOT_AVAILABLE:
                # This raises in an outage. Short of one, a job whose hook is stuck must not hold up the others.
                connection.run(_PING)
                log.warning("A job could not be moved, and waits for the next round", job_id=id, error=repr(error))
    return moved


def _names(job: Job) -> dict[str, Any]:
    return {"job_id": job.id, "kind": job.kind, "attempt": job.attempt}
