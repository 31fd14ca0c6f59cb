"""Workers that have fallen silent while they held jobs."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import func, or_, select
from sqlalchemy.orm import Session

from sirius_tasks.jobs.store.models import jobs, workers
from sirius_tasks.jobs.store.states import Lane
from sirius_tasks.jobs.store.stats import WORKER_SILENT_AFTER


@dataclass(frozen=True)
class LostWorker:
    name: str
    jobs: int
    seen_at: datetime | None  # None once its row has been pruned


def lost_workers(session: Session) -> list[LostWorker]:
    """Their jobs keep the state `running` until another worker takes them over."""
    now = func.clock_timestamp()
    is_silent = workers.c.seen_at < now - WORKER_SILENT_AFTER
    query = (
        select(jobs.c.worker, func.count(), workers.c.seen_at)
        .outerjoin_from(jobs, workers, workers.c.name == jobs.c.worker)
        .where(jobs.c.lane == Lane.OWNED)
        .group_by(jobs.c.worker, workers.c.seen_at)
        .having(or_(is_silent, func.max(jobs.c.lease_expires_at) < now))
    )
    return [LostWorker(*row) for row in session.execute(query.order_by(jobs.c.worker))]
