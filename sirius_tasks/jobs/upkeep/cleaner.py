"""Prunes finished jobs with their idempotency keys, expired inputs, and workers that are long gone."""

from datetime import timedelta

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from sirius_tasks.jobs.models import inputs, jobs, workers
from sirius_tasks.jobs.states import ENDED

PRUNE_SECONDS = 10
JOBS_KEPT = timedelta(days=30)
WORKERS_KEPT = timedelta(hours=1)
JOBS_PER_ROUND = 100_000


def prune(session: Session) -> None:
    now = func.now()
    session.execute(delete(inputs).where(inputs.c.expires_at < now))
    # The last worker's row stays, since it tells when upkeep last ran.
    latest = select(func.max(workers.c.seen_at)).scalar_subquery()
    session.execute(delete(workers).where(workers.c.seen_at < latest - WORKERS_KEPT))
    old = select(jobs.c.id).where(jobs.c.lane.in_(ENDED), jobs.c.ended_at < now - JOBS_KEPT).limit(JOBS_PER_ROUND)
    session.execute(delete(jobs).where(jobs.c.id == func.any(func.array(old.scalar_subquery()))))
