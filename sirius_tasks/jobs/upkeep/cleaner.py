"""Prunes finished jobs with their idempotency keys, expired inputs, and workers that are long gone."""

from datetime import timedelta

from sqlalchemy import Exists, column, delete, exists, func, select, table, text
from sqlalchemy.orm import Session

from sirius_tasks.jobs.store.models import dependants, dependencies, inputs, jobs, workers
from sirius_tasks.jobs.store.states import ENDED
from sirius_tasks.schemas.job_state import JobState

PRUNE_SECONDS = 10
JOBS_KEPT = timedelta(days=30)
WORKERS_KEPT = timedelta(hours=1)
JOBS_PER_ROUND = 100_000

# A service's foreign keys to its jobs. One row that they hold would fail the whole delete, in every round.
_HOLDING_COLUMNS = text("""
SELECT nspname, relname, attname FROM pg_constraint
JOIN pg_class ON pg_class.oid = conrelid
JOIN pg_namespace ON pg_namespace.oid = relnamespace
JOIN pg_attribute ON attrelid = conrelid AND attnum = conkey[1]
WHERE confrelid = CAST('sirius_tasks.jobs' AS regclass) AND confdeltype IN ('a', 'r') AND conparentid = 0
""")


def expire_inputs(session: Session) -> None:
    session.execute(delete(inputs).where(inputs.c.expires_at < func.now()))


def prune(session: Session) -> None:
    now = func.now()
    # The last worker's row stays, since it tells when upkeep last ran.
    latest = select(func.max(workers.c.seen_at)).scalar_subquery()
    session.execute(delete(workers).where(workers.c.seen_at < latest - WORKERS_KEPT))
    old = select(jobs.c.id).where(jobs.c.lane.in_(ENDED), jobs.c.ended_at < now - JOBS_KEPT).limit(JOBS_PER_ROUND)
    old = old.where(~_needed_by_a_dependant())
    for schema, name, field in session.execute(_HOLDING_COLUMNS):
        holder = table(name, column(field), schema=schema).alias()
        old = old.where(~exists().where(holder.c[field] == jobs.c.id))
    pruned = delete(jobs).where(jobs.c.id == func.any(func.array(old.scalar_subquery()))).returning(jobs.c.id).cte()
    waits = delete(dependants).where(dependants.c.job_id == pruned.c.id).returning(dependants.c.job_id).cte()
    session.execute(delete(dependencies).where(dependencies.c.job_id == waits.c.job_id))


def _needed_by_a_dependant() -> Exists:
    """A dependant reads its dependencies' results. So would its successor, for as long as it can be retried."""
    job = jobs.alias("dependant").c
    retryable = (job.state != JobState.COMPLETED) & (job.ended_at >= func.now() - JOBS_KEPT)
    may_run = job.ended_at.is_(None) | retryable
    return exists().where(dependencies.c.run_id == jobs.c.run_id, job.id == dependencies.c.job_id, may_run)
