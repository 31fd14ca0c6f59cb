"""Async kinds, jobs that write, a database at a distance, and trouble that must not slow the queue much."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from urllib.parse import urlsplit

from benchmarks.engine import OURS, OVERDUE, Trial, drain_rate, trial
from benchmarks.report import interleave, judge
from sirius_tasks.operations.binaries import free_port
from tests.support.processes import listening
from tests.support.servers import Postgres

ASYNC, WRITING = "sirius-tasks, async", "sirius-tasks, writing"
# Fewer jobs for those that pay for each round trip.
JOBS_AT_A_DISTANCE = {OURS: 5000, WRITING: 2000, "DBOS, writing": 800, "PGQueuer": 15_000}
NO_OP = (ASYNC, "PGQueuer", "PGQueuer, batches of 100")
WITH_A_WRITE = (OURS, WRITING, "DBOS, writing")


@contextmanager
def a_millisecond_away(run: Trial) -> Iterator[None]:
    url, port = run.site.settings["DATABASE_URL"], free_port()
    run.site.start("delay", ["-m", "benchmarks.delay", port, urlsplit(url).port], lambda _: listening(port))
    run.site.set(DATABASE_URL=url.replace(f":{urlsplit(url).port}", f":{port}"))
    yield


@contextmanager
def an_open_transaction(run: Trial) -> Iterator[None]:
    with run.site.engine.connect() as connection:
        connection.exec_driver_sql("SELECT pg_current_xact_id()")
        yield


def no_op(postgres: Postgres, rounds: int) -> None:
    rates = interleave(rounds, {name: partial(drain_rate, postgres, name) for name in NO_OP}, "jobs/s")
    judge("against PGQueuer", rates[ASYNC] / rates["PGQueuer"], at_least=1.5)


def writing(postgres: Postgres, rounds: int) -> None:
    rates = interleave(rounds, {name: partial(drain_rate, postgres, name) for name in WITH_A_WRITE}, "jobs/s")
    judge("against our no-op", rates[WRITING] / rates[OURS], at_least=1 / 3)
    judge("against DBOS", rates[WRITING] / rates["DBOS, writing"], at_least=1)


def distance(postgres: Postgres, rounds: int) -> None:
    far = partial(drain_rate, postgres, setting=a_millisecond_away)
    cases = {name: partial(far, name, count=JOBS_AT_A_DISTANCE.get(name)) for name in (*NO_OP, *WITH_A_WRITE)}
    rates = interleave(rounds, cases, "jobs/s")
    judge("async against PGQueuer", rates[ASYNC] / rates["PGQueuer"], at_least=1.5)
    judge("writing against DBOS", rates[WRITING] / rates["DBOS, writing"], at_least=1)


def trouble(postgres: Postgres, rounds: int) -> None:
    many = partial(drain_rate, postgres, OURS, count=90_000)
    cases = {
        "20,000 jobs": partial(drain_rate, postgres, OURS),
        "20,000 beside 100,000 overdue": partial(drain_rate, postgres, OURS, OVERDUE),
        "90,000 jobs": many,
        "90,000 beside an open transaction": partial(many, setting=an_open_transaction),
    }
    few, overdue, usual, held_back = interleave(rounds, cases, "jobs/s").values()
    judge("beside overdue jobs", overdue / few, at_least=0.5)
    judge("beside an open transaction", held_back / usual, at_least=1 / 3)


def at_once(postgres: Postgres, _rounds: int) -> None:
    """1,000 async jobs that each wait, in a worker of two processes."""
    with trial(postgres, ASYNC, wait=5) as run:
        run.drive("fill", 1000)
        run.start_workers()
        run.stamps(1000)
        time.sleep(1)
        [(running, connections)] = run.site.sql("""
            SELECT (SELECT count(*) FROM sirius_tasks.jobs WHERE state = 'running'), count(*) FROM pg_stat_activity
            WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()
        """)
        megabytes = sum(process.memory_full_info().pss for process in run.site.processes[-1].family()) / 1e6
    judge("jobs running", running, at_least=1000)
    judge("MB for the whole worker, shared pages counted once", megabytes, at_most=300)
    judge("connections", connections, at_most=20)
