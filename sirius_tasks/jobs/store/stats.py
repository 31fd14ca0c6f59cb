"""The engine's counters, and the list of workers."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from sirius_tasks.jobs.job_record import Job
from sirius_tasks.jobs.states import Lane
from sirius_tasks.jobs.store.connection import Database, Statement, execute
from sirius_tasks.jobs.store.models import counts, submissions, workers

TAKEOVERS = "takeovers"
REFUSED_SUBMISSIONS = "refused_submissions"
WORKER_SILENT_AFTER = timedelta(seconds=10)
SEEN_LATELY = f"seen_at > now() - interval '{WORKER_SILENT_AFTER.total_seconds()} s'"  # SQL for a row of job_workers

_COUNT = Statement(
    "count",
    """
    INSERT INTO sirius_tasks.job_counters (name, value) VALUES (:name, :amount)
    ON CONFLICT (name) DO UPDATE SET value = job_counters.value + :amount RETURNING value
    """,
    name="text",
    amount="bigint",
)


@dataclass(frozen=True)
class Worker:
    name: str
    kinds: list[str]
    # The adopted app whose worker it is, if any.
    app: str
    queues: list[str]
    tasks: list[str]
    slots: int
    busy: int
    taking_work: bool
    seen_at: datetime
    alive: bool

    def takes(self, job: Job) -> bool:
        if not job.app:
            return self.taking_work and job.kind in self.kinds
        can_run_it = job.kind in self.tasks and job.queue in self.queues
        return self.taking_work and job.app == self.app and (can_run_it or job.lane is Lane.ENDING)


def waiting_submissions(session: Session) -> int:
    """How many submit messages are stored and not yet jobs."""
    return session.execute(select(func.count()).select_from(submissions)).scalar_one()


def counters(session: Session) -> dict[str, int]:
    return {TAKEOVERS: 0, REFUSED_SUBMISSIONS: 0} | {row.name: row.value for row in session.execute(select(counts))}


def count(database: Database, name: str, amount: int = 1) -> None:
    execute(database, _COUNT, name=name, amount=amount)


def list_workers(session: Session) -> list[Worker]:
    """Workers of the last hour. One that has fallen silent is neither alive nor taking work."""
    alive = workers.c.seen_at > func.clock_timestamp() - WORKER_SILENT_AFTER
    as_stored = workers.c["name", "kinds", "app", "queues", "tasks", "slots", "busy", "seen_at"]
    query = select(*as_stored, (workers.c.taking_work & alive).label("taking_work"), alive.label("alive"))
    return [Worker(**row._mapping) for row in session.execute(query.order_by(workers.c.name))]


def last_upkeep(session: Session) -> datetime | None:
    """When a worker last finished a round of upkeep, which is when it writes its row."""
    seen: datetime | None = session.scalar(select(func.max(workers.c.seen_at)))
    return seen
