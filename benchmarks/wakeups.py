"""Wake-ups: whether they keep a large pool busy, and what one job costs among many idle workers."""

import time
from functools import partial

from benchmarks.engine import OURS, trial
from benchmarks.report import interleave, judge
from tests.support.servers import Postgres
from tests.support.waiting import wait_until

POOL = 200
WARM_UP_SECONDS = 12
MEASURED_SECONDS = 6

IDLE_WORKERS = 24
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


def messages_for_each_job(postgres: Postgres) -> float:
    """Each wake-up that a process serves is one claim, so this also bounds the claims."""
    with trial(postgres, OURS) as run:
        site = run.site
        for worker in [site.worker(concurrency=1, wait=False) for _ in range(IDLE_WORKERS)]:
            wait_until(lambda worker=worker: "Taking work" in worker.log(), 600, worker.log, 0.5)
        with site.redis.client() as broker:
            for _ in range(2):  # the first round makes each process's connections
                broker.config_resetstat()
                for _ in range(TRICKLE_JOBS):
                    site.wait(site.enqueue("bench"))
                    time.sleep(TRICKLE_SECONDS)
            return broker.info("commandstats")["cmdstat_lpush"]["calls"] / TRICKLE_JOBS


def large_pool(postgres: Postgres, rounds: int) -> None:
    [busy] = interleave(rounds, {f"{POOL} processes": partial(busy_processes, postgres)}, "busy").values()
    judge("busy against all", busy / POOL, at_least=0.95)


def idle_workers(postgres: Postgres, rounds: int) -> None:
    contender = {f"{IDLE_WORKERS} idle workers": partial(messages_for_each_job, postgres)}
    [messages] = interleave(rounds, contender, "messages for each job").values()
    judge("messages against jobs", messages, at_most=3)
