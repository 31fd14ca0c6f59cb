"""Takes jobs away from owners whose lease has expired, and ends those that have passed their deadline."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from sqlalchemy import text
from sqlalchemy.orm import Session

from sirius_tasks.core.logging import get_logger
from sirius_tasks.jobs.kinds import REGISTRY
from sirius_tasks.jobs.outcomes import HANDED_BACK, WORKER_LOST, Outcome, describe, resolve
from sirius_tasks.jobs.store import transitions
from sirius_tasks.jobs.store.changes import JobChanged, store_with_hook
from sirius_tasks.jobs.store.connection import Connection, Statement, brief_transaction
from sirius_tasks.jobs.store.records import Job, get_job
from sirius_tasks.jobs.store.stats import TAKEOVERS, count
from sirius_tasks.schemas.jobs import JobState

# A runner's connections carry the token that ends its name, which is how they are found when it has frozen.
BACKEND_PREFIX = "sirius-tasks runner "
TOKEN_LENGTH = 12

_LOCK_NOT_AVAILABLE = "55P03"
# Only a process that has a kind's end hook may end its jobs.
_MAY_END = "(kind = ANY (:kinds || ARRAY(SELECT name FROM sirius_tasks.job_kinds WHERE NOT has_on_end)))"

_PING = Statement("ping", "SELECT")

_EXPIRED = Statement(
    "expired",
    f"""
    SELECT id FROM sirius_tasks.jobs
    WHERE lane IN ('owned', 'ending') AND {transitions.LEASE_EXPIRED} AND {_MAY_END} IS TRUE
        AND kind = coalesce(:kind, kind)
    LIMIT 200
    """,
    kinds="text[]",
    kind="text",
)

_OVERDUE = Statement(
    "overdue",
    f"""
    SELECT id FROM sirius_tasks.jobs
    WHERE lane IN ('ready', 'later', 'blocked', 'scheduled', 'dependent') AND deadline_at <= now()
        AND {_MAY_END} IS TRUE AND {transitions.not_paused("jobs.kind")}
    ORDER BY deadline_at LIMIT 200
    """,
    kinds="text[]",
)

# Events go out in batches, so those of the jobs just before this one may have died with the process.
_ANNOUNCE_AGAIN = text("""
INSERT INTO sirius_tasks.job_outbox (topic, subject)
SELECT 'event', id FROM sirius_tasks.jobs
WHERE lane IN ('completed', 'failed', 'cancelled') AND ended_at BETWEEN :since - interval '1 second' AND :since
    AND worker = :worker
""")

log = get_logger(__name__)


def take_over_expired(connection: Connection, kind: str | None = None) -> int:
    return _move_each(connection, connection.run(_EXPIRED, kinds=list(REGISTRY), kind=kind), _take_over)


def fail_overdue(connection: Connection) -> int:
    return _move_each(connection, connection.run(_OVERDUE, kinds=list(REGISTRY)), _fail_if_waiting)


def _take_over(session: Session, job: Job) -> None:
    outcome = resolve(job, WORKER_LOST if job.in_attempt else HANDED_BACK)
    moved = store_with_hook(session, transitions.TAKE_OVER, job, outcome)
    if job.in_attempt:
        session.execute(_ANNOUNCE_AGAIN, {"worker": job.worker, "since": job.started_at})
        count(session, TAKEOVERS)
        log.warning("Took over an expired lease", **_names(job), worker=job.worker, state=moved.state)


def _fail_if_waiting(session: Session, job: Job) -> None:
    if job.state is not JobState.QUEUED:
        raise JobChanged
    last = f" Before that: {job.error['detail']}" if job.error else ""
    error = describe("deadline_exceeded", f"The job did not finish by its deadline.{last}")
    store_with_hook(session, transitions.EXPIRE, job, Outcome(JobState.FAILED, error=error))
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
