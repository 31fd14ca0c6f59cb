"""Limits, pauses and dependencies: what 100,000 waiting jobs cost a claim, and enqueuing in bulk."""

import time
from collections.abc import Callable
from functools import partial

from sqlalchemy import text
from sqlalchemy.orm import Session

from benchmarks.engine import OURS, trial
from benchmarks.report import interleave, judge
from benchmarks.systems import ours  # noqa: F401  # defines the kinds
from sirius_tasks import enqueue, enqueue_many
from sirius_tasks.jobs import pause_kind
from tests.support.servers import Postgres

WAITING = 100_000
JOBS = {"bench": 20_000, "bench.limited": 3000}


def behind_a_full_key(session: Session) -> None:
    enqueue_many(session, "bench.limited", [{"customer": "large"}] * (WAITING + 2), client="bench")
    session.execute(
        text("""
        UPDATE sirius_tasks.jobs
        SET state = 'running', lane = 'owned', worker = 'elsewhere', lease_expires_at = now() + interval '1 hour'
        WHERE id IN (SELECT id FROM sirius_tasks.jobs ORDER BY id LIMIT 2)
        """)
    )


def paused_past_their_deadline(session: Session) -> None:
    enqueue_many(session, "bench.limited", [{"customer": "large"}] * WAITING, client="bench")
    session.execute(text("UPDATE sirius_tasks.jobs SET deadline_at = now()"))
    pause_kind(session, "bench.limited", reason="", by="bench")


def dependent(session: Session) -> None:
    distant = enqueue(session, "bench", client="bench", delay=3600)
    enqueue_many(session, "bench", [{}] * WAITING, client="bench", after=distant)


def drain_rate(postgres: Postgres, kind: str, fill: Callable[[Session], None] | None = None) -> float:
    with trial(postgres, OURS, together=2) as run:
        with run.site.transaction() as session:
            if fill:
                fill(session)
            enqueue_many(session, kind, [{"customer": n % 10} for n in range(JOBS[kind])], client="bench")
        with run.site.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.exec_driver_sql("VACUUM ANALYZE")
        postgres.execute("CHECKPOINT")
        run.start_workers()
        stamps = run.stamps(JOBS[kind])
        return JOBS[kind] / (stamps[-1] - stamps[0])


def batch_rate(postgres: Postgres, key: str | None) -> float:
    with trial(postgres, OURS) as run:
        started = time.monotonic()
        with run.site.transaction() as session:
            enqueue_many(session, "bench", [{"id": n} for n in range(WAITING)], client="bench", key=key)
        return WAITING / (time.monotonic() - started)


def waiting(postgres: Postgres, rounds: int) -> None:
    cases = {
        "plain": ("bench", None),
        "plain, 100,000 on a limit": ("bench", behind_a_full_key),
        "plain, 100,000 paused": ("bench", paused_past_their_deadline),
        "plain, 100,000 on a dependency": ("bench", dependent),
        "limited": ("bench.limited", None),
        "limited, 100,000 on its limit": ("bench.limited", behind_a_full_key),
    }
    rates = interleave(rounds, {name: partial(drain_rate, postgres, *case) for name, case in cases.items()}, "jobs/s")
    for name in cases:
        if "," in name:
            judge(f"{name} against none", rates[name] / rates[name.partition(",")[0]], at_least=0.8)


def batch(postgres: Postgres, rounds: int) -> None:
    cases = {"enqueue_many": partial(batch_rate, postgres, None), "with a key": partial(batch_rate, postgres, "key")}
    judge("against 20,000 a second", min(interleave(rounds, cases, "jobs/s").values()) / 20_000, at_least=1)
