"""Starting, stopping and mixing workers."""

import signal
from datetime import timedelta

import pytest
from celery import Celery

from sirius_tasks.core.database import make_engine
from sirius_tasks.core.errors import Refused
from sirius_tasks.core.schema_version import migrate
from sirius_tasks.jobs import schedule, unschedule
from sirius_tasks.jobs.celery.waker import HOPS_HEADER
from tests.support.engine import Gate, attempts, cancel, count_jobs, effects, enqueue_many, prepare, wait_for_all
from tests.support.servers import Postgres, RabbitMQ
from tests.support.site import open_site
from tests.support.waiting import wait_until

NEWER_KINDS = """
from sirius_tasks import job
from tests.support import kinds

job("newer.plain", attempts=2, concurrency_key="newer")(lambda run: {"ran": True})
job("newer.hooks", on_submit=kinds.submitted, on_end=kinds.ended)(lambda run: None)
job("newer.checked", payload=kinds.Sum)(lambda run: None)
job("newer.elsewhere", queue="reports")(lambda run: None)
"""


def test_job_that_runs_ten_leases_long_is_left_alone_also_past_the_brokers_acknowledgement_timeout(site):
    with RabbitMQ("-rabbit consumer_timeout 2000 -rabbit channel_tick_interval 500") as rabbitmq:
        prepare(site, LEASE_SECONDS=1.5, BROKER_URL=rabbitmq.url)
        worker = site.worker(concurrency=1)
        long = site.enqueue("test.write", {"seconds": 15})
        site.wait(long, "running")
        with Celery(broker=rabbitmq.url, set_as_current=False) as sender:
            sender.send_task("test.echo", queue="sirius_tasks.queue.default", headers={HOPS_HEADER: 0})
        behind = site.enqueue("test.echo")
        assert (site.wait(long).attempt, effects(site, long)) == (1, ["done"])
        assert site.wait(behind).state == "completed"
        assert "PRECONDITION_FAILED" not in worker.log()


def test_worker_waits_for_the_database_and_its_tables_and_carries_on_after_a_crash(tmp_path):
    with Postgres() as postgres, open_site(tmp_path, postgres) as site:
        prepare(site)
        empty = postgres.create_database(migrated=False)
        postgres.kill()
        worker, early = site.worker(wait=False), site.worker(wait=False, DATABASE_URL=empty, BROKER_URL=site.redis.url)
        wait_until(lambda: "Waiting for the database" in worker.log())
        postgres.start()
        wait_until(lambda: "sirius-tasks migrate" in early.log())
        migrate(make_engine(empty))
        early.wait_ready()

        jobs = enqueue_many(site, "test.write", [{"seconds": 0.02}] * 100)
        site.wait(jobs[10])
        postgres.restart()
        wait_for_all(site)
        assert site.sql("SELECT count(*), count(DISTINCT job) FROM effects") == [(100, 100)]


def test_worker_refuses_a_newer_schema(site):
    prepare(site).sql("UPDATE sirius_tasks.alembic_version SET version_num = '9999'")
    worker = site.worker(wait=False)
    assert worker.wait() == 2
    assert "newer than this release" in worker.log()


def test_worker_refuses_a_pool_whose_jobs_cannot_be_stopped(site):
    worker = prepare(site).worker("--pool", "threads", wait=False)
    assert worker.wait() != 0
    assert "--pool prefork" in worker.log()


@pytest.mark.parametrize("whole_group", [False, True])
def test_sigterm_lets_a_job_finish_or_hands_it_back_without_using_an_attempt(site, whole_group):
    worker = prepare(site, SHUTDOWN_SECONDS=3).worker()
    short, long = Gate(site), Gate(site)
    finishing, returning = enqueue_many(site, "test.once", [short.payload, long.payload])
    short.reached(), long.reached()
    waiting = site.enqueue("test.once")
    if whole_group:
        worker.signal_all(signal.SIGTERM)
    else:
        worker.family()[0].terminate()
        wait_until(lambda: site.sql("SELECT FROM sirius_tasks.job_workers WHERE NOT taking_work"))
        short.open()
    assert worker.wait() == 0
    assert site.job(finishing).state == ("queued" if whole_group else "completed")
    for job in map(site.job, (returning, waiting)):
        assert (job.state, job.attempt, attempts(site, job)) == ("queued", 0, [])


@pytest.mark.parametrize("pool", ["prefork", "solo"])
def test_one_process_takes_the_highest_priority_first_then_the_oldest(site, pool):
    prepare(site)
    jobs = [site.enqueue("test.echo", priority=priority) for priority in (0, 5, -1, 5, 0, 9) * 20]
    worker = site.worker("--pool", pool, concurrency=1)
    wait_for_all(site)
    started = [id for (id,) in site.sql("SELECT id FROM sirius_tasks.jobs ORDER BY started_at")]
    assert started == [job.id for job in sorted(jobs, key=lambda job: -job.priority)]
    assert worker.stop() == 0


def test_wake_ups_are_coalesced(site):
    prepare(site).worker()
    for _ in range(4):
        enqueue_many(site, "test.echo", [{}] * 500)
    wait_for_all(site)
    with site.redis.client() as client:
        assert 1 <= client.info("commandstats")["cmdstat_lpush"]["calls"] < 100


def test_mixed_versions_share_a_database_and_submitters_know_kinds_from_the_table(site):
    prepare(site)
    (site.folder / "newer.py").write_text(NEWER_KINDS)
    older = site.worker()
    with pytest.raises(Refused, match=r"newer\.plain is unknown"):
        site.enqueue("newer.plain")
    newer = site.worker("--include", "newer", "-Q", "default")
    for _ in range(6):
        job = site.wait(site.enqueue("newer.plain"))
        assert (job.result, job.max_attempts, job.concurrency_key) == ({"ran": True}, 2, "newer")
        assert job.worker.startswith(newer.name)
    assert "unregistered" not in older.log()

    invalid = site.wait(site.enqueue("newer.checked", {"numbers": "x"}))
    assert (invalid.state, invalid.attempt, invalid.error["code"]) == ("failed", 1, "invalid_payload")
    assert effects(site, site.wait(site.enqueue("newer.hooks"))) == ["submitted", "completed"]
    not_its_queue = site.enqueue("newer.elsewhere")

    assert newer.stop() == 0
    hooked = site.enqueue("newer.hooks")
    assert cancel(site, hooked).state == "cancelling"
    assert site.job(not_its_queue).state == "queued"
    site.worker("--include", "newer")
    assert (site.wait(hooked).state, effects(site, hooked)) == ("cancelled", ["submitted", "cancelled"])
    assert site.wait(not_its_queue).state == "completed"


def test_schedules_fire_once_per_slot_however_many_workers_there_are(site):
    (site.folder / "ticking.py").write_text("from sirius_tasks import job\njob('tick', every=1)(lambda run: None)")
    prepare(site, IMPORTS="ticking,tests.support.kinds")
    for worker in [site.worker(concurrency=1, wait=False) for _ in range(3)]:
        worker.wait_ready()
    with site.transaction() as session:
        schedule(session, "sums", "test.sum", {"numbers": [1]}, every=timedelta(seconds=1), client="test")
    wait_until(lambda: count_jobs(site, "kind = 'test.sum' AND state = 'completed'") >= 3)
    slots = site.sql(
        "SELECT count(*) FROM sirius_tasks.jobs JOIN sirius_tasks.job_schedules USING (kind) "
        "GROUP BY kind, floor(extract(epoch FROM created_at - next_at))"
    )
    assert len(slots) >= 5
    assert set(slots) == {(1,)}
    with site.transaction() as session:
        unschedule(session, "sums")
    sums, ticks = count_jobs(site, "kind = 'test.sum'"), count_jobs(site, "kind = 'tick'")
    wait_until(lambda: count_jobs(site, "kind = 'tick'") >= ticks + 2)
    assert count_jobs(site, "kind = 'test.sum'") == sums


def test_payload_that_a_newer_submitter_accepted_waits_for_a_newer_worker(site):
    source = """
from marshmallow import Schema, fields
from sirius_tasks import job

job("mail", attempts=1, payload=Schema.from_dict({name: fields.Raw() for name in %r}))(lambda run: run.payload)
"""
    for name, known in (("older", ["to"]), ("newer", ["to", "cc"])):
        (site.folder / f"{name}.py").write_text(source % (known,))
    prepare(site, IMPORTS="older").worker(concurrency=1)
    site.web(IMPORTS="newer")
    job = site.client().submit("mail", {"to": "a", "cc": "b"})
    assert wait_until(lambda: site.job(job).error)["code"] == "payload_not_accepted"
    site.worker(concurrency=1, IMPORTS="newer")
    job = site.wait(job)
    assert (job.state, job.attempt, job.result) == ("completed", 1, {"to": "a", "cc": "b"})
