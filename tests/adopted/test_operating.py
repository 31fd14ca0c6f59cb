"""Moving an app over, and running it beside kinds and other apps."""

import base64
import json
import subprocess
import sys
from contextlib import closing
from uuid import uuid4

import pytest
import redis
from celery import Celery, chord
from celery.exceptions import TaskRevokedError
from sqlalchemy.orm import Session

from sirius_tasks import Refused, enqueue
from sirius_tasks.jobs.celery.adopted.names import JOIN_TASK
from sirius_tasks.testing import drain, enqueued
from tests.adopted.app import make_app
from tests.adopted.conftest import start_worker
from tests.support.engine import Gate, count_jobs, wait_for_all
from tests.support.waiting import wait_until
from tests.support.web import sign_in

SECONDS = 60


@pytest.fixture
def sender(site):
    """An app that is not adopted, on the same broker."""
    with Celery("old", broker=site.settings["BROKER_URL"], set_as_current=False) as sender:
        yield sender


def job_of(site, task_id):
    wait_until(lambda: count_jobs(site, f"task_id = '{task_id}'"))
    return site.job(task_id)


def test_worker_says_that_the_result_backend_is_replaced(site):
    assert "The configured result backend (redis) is replaced" in site.logs()


@pytest.mark.parametrize("protocol", [1, 2])
def test_messages_of_a_sender_that_is_not_adopted_become_jobs(app, sender, protocol):
    sender.conf.task_protocol = protocol
    assert app.AsyncResult(sender.send_task("add", [1, 2], compression="gzip").id).get(SECONDS) == 3


def test_only_the_brokers_own_repeat_of_a_stored_message_is_dropped(site, sender, log):
    for redelivered, what in ((False, "same"), (False, "same"), (True, "same"), (True, "other")):
        sender.send_task("noting", [log, what], task_id="repeated", headers={"redelivered": redelivered})
    wait_until(lambda: "other" in log.lines())
    wait_for_all(site)
    assert sorted(log.lines()) == ["other", "same", "same"]


def test_message_for_an_unknown_task_waits_says_so_and_can_be_cancelled(site, app, sender):
    for result in (sender.send_task("nobody.has.it"), app.send_task("nobody.has.it")):
        job = job_of(site, result.id)
        assert "has the task nobody.has.it" in site.client().job(job.id).waiting["detail"]
        assert site.cli("jobs", "cancel", job.id).returncode == 0
        with pytest.raises(TaskRevokedError):
            app.AsyncResult(result.id).get(SECONDS)


def test_call_is_stored_at_once_also_with_a_producer_or_connection_of_the_callers(site, app):
    with app.producer_or_acquire() as producer, site.transaction() as session:
        for number, given in enumerate([[producer], [None, producer.connection]]):
            app.send_task("add", [1, 1], {}, 3600, None, f"given {number}", *given, session=session)
        assert [job.task_id for job in enqueued(session, "add") if "given" in job.task_id] == ["given 0", "given 1"]
        session.rollback()


def test_call_of_another_services_task_reaches_its_queue_on_the_broker(site, app):
    at_once = app.send_task("billing.charge", queue="billing")
    with site.transaction() as session:
        with_commit = app.send_task("billing.charge", queue="billing", session=session)
    with redis.Redis.from_url(site.settings["BROKER_URL"]) as broker:
        received = [json.loads(broker.brpop("billing", SECONDS)[1])["headers"]["id"] for _ in range(2)]
    assert received == [at_once.id, with_commit.id]
    assert count_jobs(site, "kind = 'billing.charge'") == 0


@pytest.mark.parametrize(
    ("content_type", "has_headers"), [("application/json", True), ("text/x-other", True), ("", False)]
)
def test_message_that_cannot_be_decoded_is_kept_as_a_failed_job(site, content_type, has_headers):
    where = "error ->> 'code' = 'undecodable_message' AND state = 'failed' AND message IS NOT NULL"
    before = count_jobs(site, where)
    properties = {
        "delivery_tag": "1",
        "body_encoding": "base64",
        "delivery_info": {"exchange": "", "routing_key": "celery"},
    }
    message = {"body": base64.b64encode(b"\xff{").decode(), "properties": properties, "content-encoding": "utf-8"}
    message |= {"content-type": content_type or "application/json"}
    message |= {"headers": {"task": "add", "id": content_type} if has_headers else {}}
    with redis.Redis.from_url(site.settings["BROKER_URL"]) as broker:
        broker.lpush("celery", json.dumps(message))
    wait_until(lambda: count_jobs(site, where) == before + 1, SECONDS)


def test_only_its_app_can_call_a_task_and_no_message_reaches_a_kind_with_another_scope(site, app, sender):
    assert site.http().post("/v1/jobs", json={"kind": "add", "payload": {}}).json()["code"] == "adopted_task"
    with pytest.raises(Refused, match="task of the Celery app shop"), site.transaction() as session:
        enqueue(session, "add", client="test")
    site.sql(
        "INSERT INTO sirius_tasks.job_kinds (name, queue, scope, timeout, computes_key, has_on_submit, has_on_end) "
        "VALUES ('guarded', 'default', 'admin', 1, false, false, false)"
    )
    with pytest.raises(Refused, match="scope admin"):
        app.send_task("guarded")
    sender.send_task("guarded")
    wait_until(lambda: "scope admin" in site.logs(), SECONDS)
    assert count_jobs(site, "kind = 'guarded'") == 0


def test_worker_also_runs_the_kinds_that_the_app_imports_but_not_in_a_canvas(site, app, task):
    assert site.wait(site.enqueue("adopted.kind", {"n": 1})).result == {"n": 1}
    assert app.send_task("adopted.kind", kwargs={"n": 2}).get(SECONDS) == {"n": 2}
    with pytest.raises(Refused, match="dependencies"):
        (app.signature("adopted.kind") | task.echo.s())()


def test_two_apps_on_one_database_and_broker_keep_their_jobs_and_results_apart(site, task):
    with make_app("other", site.settings["BROKER_URL"]) as other:
        theirs = other.tasks["request"].apply_async(task_id="shared id")
        assert task.request.apply_async(task_id="shared id").get(SECONDS)["app"] == "shop"
        assert theirs.state == "PENDING"
        worker = start_worker(site, app="other", concurrency=1)
        assert theirs.get(SECONDS)["app"] == "other"
        with site.http() as http:  # a pause is by name
            http.post("/v1/kinds/request/pause", json={})
            paused = [task.request.delay(), other.tasks["request"].delay()]
            assert [http.get(f"/v1/jobs/{each.id}").json()["waiting"]["reason"] for each in paused] == ["pause"] * 2
            http.post("/v1/kinds/request/resume")
        assert [each.get(SECONDS)["app"] for each in paused] == ["shop", "other"]
        worker.stop()
    site.variables["TEST_APP"] = "shop"


def test_operator_can_pause_a_task_and_retry_it_alone(site, task, tmp_path):
    assert site.cli("jobs", "pause", "--kind", "fail_once").returncode == 0
    failed = (task.fail_once.s(str(tmp_path / "marker")) | task.echo.s())()
    assert task.add.delay(1, 1).get(SECONDS) == 2
    assert site.client().job(site.job(failed.parent.id).id).waiting["reason"] == "pause"
    assert site.cli("jobs", "resume", "--kind", "fail_once").returncode == 0
    job = site.wait(failed.parent.id, "failed")
    successor = site.http().post(f"/v1/jobs/{job.id}/retry").json()
    assert task.add.AsyncResult(successor["task_id"]).get(SECONDS) == "mended"
    assert (failed.parent.state, failed.state, count_jobs(site, f"task_id = '{failed.id}'")) == (
        "FAILURE",
        "FAILURE",
        0,
    )


def test_inspect_metrics_and_purge_speak_of_tasks_and_the_apps_queues(site, app, task):
    gate, inspect = Gate(site), app.control.inspect(limit=1, timeout=30)
    running, waiting = task.held.delay(str(gate.path)), task.routed.delay()
    gate.reached()
    [[active]] = inspect.active().values()
    assert (active["id"], active["name"], str(gate.path) in active["args"]) == (running.id, "held", True)
    assert [[queue["name"] for queue in each] for each in inspect.active_queues().values()] == [["celery"]]
    assert 'sirius_tasks_jobs_startable{queue="slow"} 1.0' in site.http().get("/metrics").text
    command = [sys.executable, "-m", "celery", "-A", "tests.adopted.app", "purge", "-f", "-Q", "slow"]
    purged = subprocess.run(command, env=site.environment(), capture_output=True, text=True, check=True)
    assert ("Cancelled 1 task" in purged.stdout, site.wait(waiting.id).state) == (True, "cancelled")
    gate.open()
    assert running.get(SECONDS) == "let go"


def test_waiting_for_a_task_follows_its_retries_and_no_kind_depends_on_one_of_them(site, task):
    first = {}
    for name, call in (("mends", task.flaky.s(2)), ("fails", task.flaky.s(9)), ("ignores", task.refusing.s("ignore"))):
        call.apply_async(task_id=name)
        [(first[name],)] = site.sql("SELECT id FROM sirius_tasks.jobs WHERE task_id = :it ORDER BY id LIMIT 1", it=name)
    assert [site.cli("jobs", "wait", id).returncode for id in first.values()] == [0, 4, 3]
    with pytest.raises(Refused, match="use a chain"):
        site.enqueue("adopted.kind", {}, after=[first["fails"]])


def test_console_and_command_line_show_a_task_under_celerys_id(site, task):
    result = task.echo.apply_async(["<b>"], task_id="order/7")
    job = site.wait(result.id)
    assert "order/7, in the queue celery of shop" in site.cli("jobs", "show", "order/7").stdout
    as_hex = task.echo.apply_async([1], task_id=uuid4().hex)
    assert site.client().job(as_hex.id).id == str(site.wait(as_hex.id).id)
    with closing(sign_in(site)) as browser:
        page = browser.get(f"/jobs/{job.id}").text
        assert f"/jobs/{job.id}" in browser.get("/jobs", params={"id": "order/7"}).text
    assert ("<code>order/7</code>" in page, "&lt;b&gt;" in page) == (True, True)


def test_rate_limit_changes_while_workers_run(site, app, task):
    def limit(rate):
        [answer] = app.control.rate_limit("total", rate, reply=True, limit=1, timeout=30)
        return next(iter(answer.values()))

    assert ("error" in limit("often"), "ok" in limit("1/h")) == (True, True)
    # A process that was woken before the change keeps the old rate until its slice ends.
    starts = "SELECT name FROM sirius_tasks.job_rate_starts"
    assert wait_until(lambda: task.total.delay([1]).get(SECONDS) and site.sql(starts)) == [("shop/total",)]
    second = task.total.delay([2])
    assert (task.add.delay(1, 1).get(SECONDS), second.state) == (2, "PENDING")
    limit(0)
    assert second.get(SECONDS) == 2


def test_retrying_the_end_of_a_chord_does_not_send_its_body_without_results(site, task):
    client = site.http()
    client.post(f"/v1/kinds/{JOIN_TASK}/pause", json={}).raise_for_status()
    result = chord([task.add.s(1, 1)], task.total.s())()
    query = f"SELECT id FROM sirius_tasks.jobs WHERE kind = '{JOIN_TASK}' AND state = 'queued'"
    [(join,)] = wait_until(lambda: site.sql(query))
    client.post(f"/v1/jobs/{join}/cancel")
    site.wait(join, "cancelled")
    client.post(f"/v1/kinds/{JOIN_TASK}/resume")
    assert site.wait(client.post(f"/v1/jobs/{join}/retry").json()["id"]).error["code"] == "not_retryable"
    assert (result.state, count_jobs(site, f"task_id = '{result.id}'")) == ("FAILURE", 0)


def test_worker_refuses_a_pool_or_a_broker_that_it_cannot_use(site):
    for arguments, says in ((["--pool", "threads"], "--pool prefork"), (["-b", "memory://"], "Redis or RabbitMQ")):
        before, after = (arguments, []) if "-b" in arguments else ([], arguments)
        command = [sys.executable, "-m", "celery", "-A", "tests.adopted.app", *before, "worker", *after]
        done = subprocess.run(command, env=site.environment(), capture_output=True, text=True, timeout=60)
        assert (done.returncode, says in done.stderr) == (2, True)


def test_drain_runs_tasks_and_chords_in_the_tests_transaction(site, task, log):
    before = count_jobs(site)
    with Session(site.engine) as session:
        chord([task.flaky.s(1), task.add.s(1, 1)], task.total.s() | task.receipt.s()).apply_async(session=session)
        task.alerting.apply_async([log], session=session)
        assert [job.kind for job in enqueued(session, task.add)] == ["add"]
        assert {job.kind for job in drain(session, skip_waits=True) if job.state == "failed"} == {"alerting"}
        assert session.connection().exec_driver_sql("SELECT what FROM effects").all() == [("receipt for 3",)]
    assert (log.lines(), count_jobs(site)) == (["alert"], before)
