"""The engine under Celery, on Redis and on RabbitMQ, with two workers of two processes each."""

import random
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from celery.events.state import State

from sirius_tasks.jobs import counters
from tests.support.engine import LEASE, Gate, cancel, count_jobs, enqueue_many, wait_for_all
from tests.support.waiting import wait_until


@contextmanager
def monitor(app):
    """What Flower would know: Celery's own state, fed by the events."""
    state, seen = State(), []

    def on_event(event):
        seen.append(event)
        state.event(event)

    with app.connection_for_read() as connection:
        receiver = app.events.Receiver(connection, handlers={"*": on_event})
        thread = threading.Thread(target=receiver.capture, kwargs={"wakeup": True}, daemon=True)
        thread.start()
        try:
            wait_until(lambda: seen)
            yield state, seen
        finally:
            receiver.should_stop = True
            thread.join()


def test_300_jobs_take_effect_once_while_workers_die_and_freeze_and_the_broker_is_wiped(celery_setup, site):
    enqueue_many(site, "test.write", [{"seconds": 0.05}] * 300)
    chance = random.Random(7)

    def takeovers():
        with site.transaction() as session:
            return counters(session)["takeovers"]

    def wait_for_more_work_by(worker):
        done = count_jobs(site, "state = 'completed'")
        wait_until(lambda: count_jobs(site, "state = 'completed'") > done + 5)
        wait_until(lambda: count_jobs(site, f"state = 'running' AND worker LIKE '{worker.name()}/%'"), interval=0.005)
        time.sleep(chance.random() * 0.05)

    killed, frozen = celery_setup.worker_cluster
    wait_for_more_work_by(killed)
    killed.kill()
    wait_for_more_work_by(frozen)
    frozen.container.process.freeze()
    killed.restart()
    wait_until(lambda: not count_jobs(site, f"lane = 'owned' AND worker LIKE '{frozen.name()}/%'"))
    frozen.container.process.thaw()
    celery_setup.broker.container.process.wipe()
    assert count_jobs(site, "ended_at IS NULL") > 0

    wait_for_all(site)
    assert count_jobs(site, "state = 'completed'") == 300
    assert site.sql("SELECT count(*), count(DISTINCT job) FROM effects") == [(300, 300)]
    assert takeovers() >= 1


def test_work_is_accepted_while_the_broker_is_down_and_done_when_it_returns(celery_setup, site):
    gate = Gate(site)
    running = site.enqueue("test.write", gate.payload)
    gate.reached()
    celery_setup.broker.kill()
    waiting = site.enqueue("test.echo")
    newcomer = site.worker(wait=False)
    wait_until(lambda: "Cannot connect" in newcomer.log())
    wait_until(lambda: site.sql("SELECT count(*) FROM sirius_tasks.job_workers WHERE NOT taking_work") == [(3,)])
    wait_until(lambda: site.sql("SELECT now()")[0][0] > site.job(running).started_at + timedelta(seconds=2 * LEASE))
    gate.open()
    assert site.wait(running).attempt == 1

    celery_setup.broker.restart()
    assert site.wait(waiting).state == "completed"
    newcomer.wait_ready()
    wait_until(lambda: site.sql("SELECT count(*) FROM sirius_tasks.job_workers WHERE taking_work") == [(3,)])


def test_every_idle_process_joins_in_and_scans_leave_room_for_notifications(celery_setup, site):
    gates = [Gate(site) for _ in range(4)]
    jobs = enqueue_many(site, "test.echo", [gate.payload for gate in gates])
    assert len({gate.reached() for gate in gates}) == 4
    for gate, job in zip(gates, jobs, strict=True):
        gate.open()
        site.wait(job)

    gate = Gate(site)
    enqueue_many(site, "test.long", [gate.payload] * 6)
    wait_until(lambda: count_jobs(site, "state = 'running'") == 2)
    for _ in range(5):
        assert site.wait(site.enqueue("test.urgent")).state == "completed"
    assert count_jobs(site, "state = 'running'") == 2


def test_monitors_see_each_job_by_its_id_with_its_true_outcome_and_can_revoke_it(celery_setup, site):
    app, gate = celery_setup.app, Gate(site)
    assert wait_until(lambda: app.control.inspect(limit=2, timeout=10).ping())
    with monitor(app) as (state, seen):
        revoked = site.enqueue("test.write", gate.payload)
        expected = {
            site.enqueue("test.echo", {"words": "private"}).id: ("test.echo", "SUCCESS", 0),
            site.enqueue("test.fail", {"succeed_on": 2}).id: ("test.fail", "SUCCESS", 1),
            site.enqueue("test.fail", {"as": "permanent"}).id: ("test.fail", "FAILURE", 0),
            site.enqueue("test.once", {"die": True}).id: ("test.once", "FAILURE", 0),
            cancel(site, site.enqueue("test.echo", run_at=datetime.now(UTC) + timedelta(1))).id: (
                "test.echo",
                "REVOKED",
                0,
            ),
            revoked.id: ("test.write", "REVOKED", 0),
        }
        app.send_task("test.echo", queue="sirius_tasks.queue.default")  # a stray wake-up
        gate.reached()
        app.control.revoke(str(revoked.id), terminate=True)
        assert site.wait(revoked).state == "cancelled"

        def shown():
            return {id: (task.name, task.state, task.retries) for id, task in list(state.tasks.items())}

        wait_until(lambda: shown() == {str(id): outcome for id, outcome in expected.items()}, what=shown)
    assert "private" not in str(seen)


def test_plain_celery_client_submits_once_and_only_what_needs_no_token(celery_setup, site):
    def send(**arguments):
        celery_setup.app.send_task("sirius_tasks.submit", kwargs=arguments, queue="sirius_tasks.submit")

    def refusals():
        with site.transaction() as session:
            return counters(session)["refused_submissions"]

    good = {"client": "billing", "kind": "test.echo", "key": "7", "payload": {"words": "private"}}
    with monitor(celery_setup.app) as (state, seen):
        for _ in range(5):
            send(**good)
        wait_until(lambda: [task.state for task in list(state.tasks.values())] == ["SUCCESS"])
        send(**good | {"payload": {"words": "private too"}})
        send(**good | {"kind": "test.admin"})
        send(**good | {"kind": "nobody.knows"})
        send(**good | {"kind": "test.sum"})
        send(kind="test.echo")
        celery_setup.app.send_task("sirius_tasks.submit", args=["private"], queue="sirius_tasks.submit")
        wait_until(lambda: refusals() == 6)
    assert site.sql("SELECT client, key, state FROM sirius_tasks.jobs") == [("billing", "7", "completed")]
    assert site.logs().count("Refused a submission") == 6
    assert "private" not in f"{seen} {site.logs()}"

    # While the row cannot be written, the message is the only copy. It outlives a worker that gives up on it.
    site.sql("ALTER TABLE sirius_tasks.jobs ADD CONSTRAINT no_room CHECK (key <> '8')")
    send(**good | {"key": "8"})
    wait_until(lambda: site.logs().count("goes back to the broker") >= 2)
    site.sql("ALTER TABLE sirius_tasks.jobs DROP CONSTRAINT no_room")
    wait_until(lambda: count_jobs(site, "key = '8' AND state = 'completed'") == 1)
