"""Wake-ups: whether they keep a large pool busy, and what many idle workers cost, at rest and for each job."""

import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from statistics import median

import psutil

from benchmarks.engine import OURS, trial
from benchmarks.report import interleave, judge
from tests.support.processes import Process
from tests.support.servers import Postgres
from tests.support.site import Site
from tests.support.waiting import wait_until

POOL = 200
WARM_UP_SECONDS = 12
MEASURED_SECONDS = 6

IDLE_WORKERS = 24
MANY_WORKERS = 100  # they need about 12 GB
STATEMENTS_IN_RELEASE_0_1_0 = 930  # a second, from IDLE_WORKERS at rest
REST_SECONDS = 10
TRICKLE_JOBS = 60
TRICKLE_SECONDS = 0.2


def busy_processes(postgres: Postgres) -> float:
    """The mean number of handlers that are running, on jobs of one second."""
    count = POOL * (WARM_UP_SECONDS + MEASURED_SECONDS + 1)
    with trial(postgres, OURS, POOL, wait=1) as run:
        run.drive("fill", count)
        run.start_workers()
        stamps = run.stamps(count)
        begin = stamps[-1] - 1 - MEASURED_SECONDS  # by then every process has made its connections
        return sum(begin <= stamp < begin + MEASURED_SECONDS for stamp in stamps) / MEASURED_SECONDS


@dataclass(frozen=True)
class IdleCost:
    messages_for_each_job: float  # each wake-up that a process serves is one claim, so this also bounds the claims
    milliseconds_to_start: float
    statements_a_second: float
    database_cores: float
    worker_cores: float
    connections: float


def idle_cost(postgres: Postgres, count: int) -> IdleCost:
    """Of workers with one process each. The first two figures are for a trickle of jobs, and the others at rest."""
    with trial(postgres, OURS) as run:
        site = run.site
        site.sql(f"ALTER DATABASE {site.engine.url.database} SET log_statement = 'all'")
        for worker in [site.worker(concurrency=1, wait=False) for _ in range(count)]:
            wait_until(lambda worker=worker: "Taking work" in worker.log(), 600, worker.log, 0.5)
        _trickle(site)  # the first round makes the processes' connections
        messages, delay = _trickle(site)

        def used() -> tuple[float, float, float]:
            return postgres.log().count("statement: "), _cpu_seconds([postgres]), _cpu_seconds(site.processes)

        before, began = used(), time.monotonic()
        time.sleep(REST_SECONDS)
        rates = [(now - then) / (time.monotonic() - began) for now, then in zip(used(), before, strict=True)]
        [[connections]] = site.sql("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()")
        return IdleCost(messages, delay, *rates, connections)


def _trickle(site: Site) -> tuple[float, float]:
    """The messages for each job, and the median of the milliseconds from a job's submission to its start."""
    delays = []
    with site.redis.client() as broker:
        broker.config_resetstat()
        for _ in range(TRICKLE_JOBS):
            job = site.wait(site.enqueue("bench"))
            delays.append(1000 * (job.started_at - job.created_at).total_seconds())
            time.sleep(TRICKLE_SECONDS)
        return broker.info("commandstats")["cmdstat_lpush"]["calls"] / TRICKLE_JOBS, median(delays)


def _cpu_seconds(processes: Iterable[Process]) -> float:
    total = 0.0
    for member in [member for process in processes for member in process.family()]:
        with suppress(psutil.NoSuchProcess):
            total += sum(member.cpu_times()[:4])  # with that of its children which have ended
    return total


def _median_idle_cost(postgres: Postgres, count: int, rounds: int) -> IdleCost:
    costs = [asdict(idle_cost(postgres, count)) for _ in range(rounds)]
    medians = {name: median(cost[name] for cost in costs) for name in costs[0]}
    for name, value in medians.items():
        print(f"  {count} idle workers, {name.replace('_', ' ')}: {value:,.4g}", flush=True)
    return IdleCost(**medians)


def large_pool(postgres: Postgres, rounds: int) -> None:
    [busy] = interleave(rounds, {f"{POOL} processes": partial(busy_processes, postgres)}, "busy").values()
    judge("busy against all", busy / POOL, at_least=0.95)


def idle_workers(postgres: Postgres, rounds: int) -> None:
    cost = _median_idle_cost(postgres, IDLE_WORKERS, rounds)
    judge("messages against jobs", cost.messages_for_each_job, at_most=3)
    judge("statements against release 0.1.0", cost.statements_a_second / STATEMENTS_IN_RELEASE_0_1_0, at_most=0.25)


def many_workers(_: Postgres, rounds: int) -> None:
    with Postgres(connections=10 * MANY_WORKERS, durable=True) as postgres:
        cost = _median_idle_cost(postgres, MANY_WORKERS, rounds)
    judge("messages against jobs", cost.messages_for_each_job, at_most=3)
