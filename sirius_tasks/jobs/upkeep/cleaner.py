"""Prunes finished jobs with their idempotency keys, expired inputs, and workers that are long gone."""

from datetime import timedelta

from sqlalchemy import column, delete, exists, func, select, table, text
from sqlalchemy.orm import Session

from sirius_tasks.jobs.store.models import dependencies, inputs, jobs, workers
from sirius_tasks.jobs.store.states import ENDED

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
    # A dependant reads its dependencies' results, and so does its successor, for as long as it can be retried.
    dependant = jobs.alias("dependant")
    may_run = dependant.c.ended_at.is_(None) | (dependant.c.state != "completed") & (
        dependant.c.ended_at >= now - JOBS_KEPT
    )
    old = old.where(
        ~exists().where(dependencies.c.run_id == jobs.c.run_id, dependant.c.id == dependencies.c.job_id, may_run)
    )
    for schema, name, field in session.execute(_HOLDING_COLUMNS):
        holder = table(name, column(field), schema=schema).alias()
        old = old.where(~exists().where(holder.c[field] == jobs.c.id))
    session.execute(delete(jobs).where(jobs.c.id == func.any(func.array(old.scalar_subquery()))))
