"""Figures for operators: the console's overview, /metrics and `status`."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import func, select, text
from sqlalchemy.orm import Session

from sirius_tasks.jobs.kinds import list_kinds
from sirius_tasks.jobs.store.connection import Database, Statement, execute
from sirius_tasks.jobs.store.models import counts, workers
from sirius_tasks.jobs.store.states import STATES

TAKEOVERS = "takeovers"
REFUSED_SUBMISSIONS = "refused_submissions"
RUN_TIME_BOUNDS = (0.01, 0.1, 0.5, 1.0, 5.0, 15.0, 60.0, 300.0, 1800.0)
WORKER_SILENT_AFTER = timedelta(seconds=10)

_COUNT = Statement(
    "count",
    """
    INSERT INTO sirius_tasks.job_counters (name, value) VALUES (:name, :amount)
    ON CONFLICT (name) DO UPDATE SET value = job_counters.value + :amount RETURNING value
    """,
    name="text",
    amount="bigint",
)

_BY_KIND_AND_STATE = text("""
SELECT kind, state, count(*) AS count,
    extract(epoch FROM now() - min(run_at) FILTER (WHERE state IN ('queued', 'leased') AND run_at <= now())) AS wait,
    extract(epoch FROM now() - min(started_at) FILTER (WHERE state IN ('running', 'cancelling'))) AS running
FROM sirius_tasks.jobs GROUP BY kind, state
""")

_RUN_TIMES = text("""
SELECT kind, width_bucket(seconds, CAST(:bounds AS float8[])) AS bucket, count(*) AS count, sum(seconds) AS seconds
FROM (
    SELECT kind, CAST(extract(epoch FROM ended_at - started_at) AS float8) AS seconds
    FROM sirius_tasks.jobs WHERE lane = 'completed' AND ended_at > now() - :span
) timed GROUP BY 1, 2
""")

_THROUGHPUT = text("""
WITH ended AS (
    SELECT date_bin(:step, ended_at, 'epoch') AS start, lane, count(*) AS count FROM sirius_tasks.jobs
    WHERE lane IN ('completed', 'failed', 'cancelled') AND ended_at >= now() - :span
    GROUP BY 1, 2
)
SELECT start,
    coalesce(max(count) FILTER (WHERE lane = 'completed'), 0),
    coalesce(max(count) FILTER (WHERE lane = 'failed'), 0),
    coalesce(max(count) FILTER (WHERE lane = 'cancelled'), 0)
FROM generate_series(date_bin(:step, now() - :span, 'epoch'), now(), :step) start
LEFT JOIN ended USING (start) GROUP BY start ORDER BY start
""")


@dataclass(frozen=True)
class KindStats:
    kind: str
    counts: dict[str, int]  # for every state
    oldest_wait: float  # seconds that the oldest due job has waited, or 0
    oldest_running: float


@dataclass(frozen=True)
class RunTimes:
    kind: str
    buckets: list[tuple[float, int]]  # upper bound in seconds, the last infinite, and how many jobs stayed under it
    seconds: float


@dataclass(frozen=True)
class Throughput:
    start: datetime
    completed: int
    failed: int
    cancelled: int


@dataclass(frozen=True)
class Worker:
    name: str
    kinds: list[str]
    slots: int
    busy: int
    taking_work: bool
    seen_at: datetime
    alive: bool


def kind_stats(session: Session) -> list[KindStats]:
    rows = session.execute(_BY_KIND_AND_STATE).all()
    names = {spec.name for spec in list_kinds(session)} | {row.kind for row in rows}
    by_kind = {name: [row for row in rows if row.kind == name] for name in sorted(names)}
    return [
        KindStats(
            name,
            dict.fromkeys(STATES, 0) | {row.state: row._mapping["count"] for row in own},
            oldest_wait=float(max((row.wait or 0 for row in own), default=0)),
            oldest_running=float(max((row.running or 0 for row in own), default=0)),
        )
        for name, own in by_kind.items()
    ]


def run_time_histogram(session: Session, span: timedelta = timedelta(hours=1)) -> list[RunTimes]:
    """Of the jobs that completed within `span`."""
    rows = session.execute(_RUN_TIMES, {"bounds": list(RUN_TIME_BOUNDS), "span": span}).all()
    by_kind = {name: [row for row in rows if row.kind == name] for name in sorted({row.kind for row in rows})}
    return [
        RunTimes(
            name,
            [
                (bound, sum(row._mapping["count"] for row in own if row.bucket <= index))
                for index, bound in enumerate((*RUN_TIME_BOUNDS, float("inf")))
            ],
            sum(row.seconds for row in own),
        )
        for name, own in by_kind.items()
    ]


def throughput(session: Session, span: timedelta, step: timedelta) -> list[Throughput]:
    """How many jobs ended in each step, oldest first, empty steps included. The first and last are partial."""
    return [Throughput(*row) for row in session.execute(_THROUGHPUT, {"span": span, "step": step})]


def counters(session: Session) -> dict[str, int]:
    return {TAKEOVERS: 0, REFUSED_SUBMISSIONS: 0} | {row.name: row.value for row in session.execute(select(counts))}


def count(database: Database, name: str, amount: int = 1) -> None:
    execute(database, _COUNT, name=name, amount=amount)


def list_workers(session: Session) -> list[Worker]:
    """Workers of the last hour. One that has fallen silent is neither alive nor taking work."""
    alive = workers.c.seen_at > func.clock_timestamp() - WORKER_SILENT_AFTER
    column = workers.c
    query = select(
        column.name, column.kinds, column.slots, column.busy, column.taking_work & alive, column.seen_at, alive
    )
    return [Worker(*row) for row in session.execute(query.order_by(column.name))]


def last_upkeep(session: Session) -> datetime | None:
    """A worker writes its row at the end of a round of upkeep."""
    seen: datetime | None = session.scalar(select(func.max(workers.c.seen_at)))
    return seen
