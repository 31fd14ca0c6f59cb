"""An adopted task means what it meant in Celery. Celery's own tests are the fuller measure: see scripts/test-celery."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from celery import chain, chord, group
from celery.exceptions import ChordError, Reject, TaskRevokedError, TimeLimitExceeded
from sqlalchemy import text

from sirius_tasks import Refused
from sirius_tasks.jobs.celery.adopted.messages import Message
from tests.adopted.conftest import start_worker
from tests.support.engine import Gate, count_jobs, wait_for_all
from tests.support.waiting import wait_until

SECONDS = 60


def test_call_is_a_job_of_its_tasks_name_and_keeps_its_id_and_headers(site, task):
    result = task.request.apply_async(task_id="my own id", headers={"tenant": 7})
    assert result.get(SECONDS) == {"id": "my own id", "headers": {"tenant": 7}, "app": "shop"}
    job = site.wait("my own id")
    assert (job.kind, job.app, job.queue, job.state, job.deadline_at) == (
        "request",
        "shop",
        "celery",
        "completed",
        None,
    )


@pytest.mark.parametrize(
    ("value", "serializer"), [([datetime(2030, 1, 1, tzinfo=UTC), Decimal("1.5"), "\0"], "json"), ([b"\xff"], "pickle")]
)
def test_arguments_and_results_go_through_the_apps_serializers(task, value, serializer):
    assert task.echo.apply_async([value], serializer=serializer).get(SECONDS) == value


def test_sixteen_mebibytes_pass_outside_the_jobs_row_and_more_is_refused(site, task):
    result = task.echo.delay("x" * (16 << 20))
    assert len(result.get(SECONDS)) == 16 << 20
    assert len(str(site.job(result.id).payload)) < 2000
    with pytest.raises(Refused, match="16 MiB"):
        task.echo.delay("x" * (17 << 20))


def test_failure_is_not_retried_and_reaches_the_caller_and_the_error_callbacks(site, task, log):
    result = (task.fail.s() | task.add.s(1)).on_error(task.errback.s(log=log)).delay()
    with pytest.raises(KeyError, match="broken"):
        result.get(SECONDS)
    job = site.wait(result.parent.id)
    assert (job.state, job.attempt, job.error["detail"]) == ("failed", 1, "KeyError: 'broken'")
    assert log.lines() == ["errback KeyError"]


def test_plain_call_stands_although_its_caller_then_raises(task, log):
    task.alerting.delay(log)
    wait_until(lambda: log.lines() == ["alert"])


def test_each_retry_is_a_job_under_the_same_task_id(site, task):
    result = task.flaky.delay(2)
    assert result.get(SECONDS) == 2
    query = "SELECT result ->> 'state' FROM sirius_tasks.jobs WHERE task_id = :id ORDER BY id"
    assert site.sql(query, id=result.id) == [("RETRY",), ("RETRY",), ("SUCCESS",)]
    assert site.cli("jobs", "list", "--kind=flaky").stdout.count("Did not succeed. Retry in 0") == 2
    with pytest.raises(KeyError):
        task.flaky.delay(3).get(SECONDS)


def test_canvas(task):
    add, total = task.add, task.total
    assert chain(add.s(1, 1), add.s(2), add.s(3))().get(SECONDS) == 7
    assert group(add.s(n, n) for n in range(5))().get(SECONDS) == [0, 2, 4, 6, 8]
    assert chord((add.s(n, n) for n in range(50)), task.echo.s())().get(SECONDS) == list(range(0, 100, 2))
    assert chord([task.replaced.s(), task.flaky.s(1), task.adding_a_part.s()], total.s())().get(SECONDS) == 28
    assert (add.s(1, 1) | group(add.s(1), add.s(2) | add.s(3)) | total.s())().get(SECONDS) == 10
    assert add.chunks([(1, 2), (3, 4), (5, 6)], 2)().get(SECONDS) == [[3, 7], [11]]


def test_group_is_stored_when_its_call_returns_and_does_not_wait_for_a_slow_generator(site, task):
    def parts():
        for number in range(150):
            yield task.echo.s(number).set(task_id=f"slow-{number}", countdown=3600 if number else None)
            if number == 10:
                assert task.echo.AsyncResult("slow-0").get(SECONDS) == 0
                assert count_jobs(site, f"task_id = '{task.echo.delay(1).id}'") == 1

    result = group(parts())()
    assert count_jobs(site, "task_id LIKE 'slow-%'") == 150
    result.revoke()


def test_next_link_of_a_chain_waits_for_its_pause_its_countdown_and_its_queue(site, task):
    assert site.cli("jobs", "pause", "--kind", "total").returncode == 0
    links = [task.total.s(), task.echo.s().set(countdown=3600), task.echo.s().set(queue="unserved")]
    for link in links:
        result = (task.echo.s([1]) | link)()
        assert result.parent.get(SECONDS) == [1]
        assert (site.job(result.id).state, site.job(result.id).attempt) == ("queued", 0)
        site.sql("DELETE FROM sirius_tasks.jobs WHERE task_id = :id", id=result.id)
    assert site.cli("jobs", "resume", "--kind", "total").returncode == 0


def test_chord_with_a_failed_part_fails_its_body_and_leaves_nothing_open(site, task, log):
    result = chord([task.add.s(1, 1), task.fail.s()], task.total.s().on_error(task.errback.s(log=log)))()
    with pytest.raises(KeyError):
        result.get(SECONDS)
    with pytest.raises(ChordError, match="KeyError"):
        result.get(SECONDS, follow_parents=False)
    assert log.lines() == ["errback ChordError"]
    assert site.sql("SELECT FROM sirius_tasks.task_chords UNION ALL SELECT FROM sirius_tasks.task_chord_parts") == []


def test_error_callback_that_is_sent_as_a_task_is_a_child_of_the_failed_body(task):
    result = chord([task.fail.s()], task.total.s().on_error(task.echo.s()))()
    result.get(SECONDS, propagate=False)
    assert result.children[0].get(SECONDS) == [result.id]


def test_reject_and_ignore(site, task):
    assert task.refusing.delay("requeue").get(SECONDS) == "again"
    with pytest.raises(Reject):
        task.refusing.delay("drop").get(SECONDS)
    ignored = task.refusing.delay("ignore")
    assert (site.wait(ignored.id).result, ignored.state) == ({"state": "IGNORED"}, "PENDING")


def test_time_limits(task, log):
    assert task.tidy.delay().get(SECONDS) == "tidied"
    with pytest.raises(TimeLimitExceeded):
        task.sleeping.apply_async([60], time_limit=0.2, link_error=task.errback.s(log=log)).get(SECONDS)
    assert log.lines() == ["errback TimeLimitExceeded"]


def test_task_classes_and_signals(site, task, log):
    result = task.with_class.delay(log)
    site.wait(result.id)
    assert log.lines() == [f"called {result.id}", "on_failure KeyError('broken')", "postrun FAILURE"]


def test_progress_shows_at_once_and_only_terminate_stops_a_running_task(site, task):
    gates = [Gate(site), Gate(site)]
    spared, stopped = (task.held.delay(str(gate.path)) for gate in gates)
    gates[0].reached(), gates[1].reached()
    assert (spared.state, spared.info) == ("PROGRESS", {"done": 1})
    spared.revoke()
    stopped.revoke(terminate=True)
    with pytest.raises(TaskRevokedError):
        stopped.get(SECONDS)
    gates[0].open()
    assert spared.get(SECONDS) == "let go"


def test_revoked_or_expired_task_never_runs_and_leaves_no_chord_waiting(site, task, log):
    gate, unwanted = Gate(site), task.noting.si(log, "ran")
    later = unwanted.clone().apply_async(countdown=3600)
    later.revoke()
    link = unwanted.clone()
    link.freeze().revoke()
    expired = unwanted.clone().set(countdown=3600, expires=0.1)
    results = [
        chord([part, task.add.s(1, 1)], task.echo.s())() for part in (task.held.s(str(gate.path)) | link, expired)
    ]
    gate.open()
    for result in results:
        with pytest.raises(ChordError, match="TaskRevokedError"):
            result.get(SECONDS, follow_parents=False)
    assert (later.state, site.wait(later.id).state, log.lines()) == ("REVOKED", "cancelled", [])


def test_revoke_does_not_stop_a_task_that_starts_meanwhile(site, task):
    result = task.add.apply_async((1, 1), queue="unserved")
    with ThreadPoolExecutor(1) as thread:
        with site.transaction() as starting:
            start = "SET state = 'running', lane = 'owned', lease_expires_at = now() + interval '1 hour'"
            starting.execute(text(f"UPDATE sirius_tasks.jobs {start} WHERE task_id = :id"), {"id": result.id})
            revoking = thread.submit(result.revoke)
            wait_until(lambda: site.sql("SELECT FROM pg_locks WHERE NOT granted"))
        revoking.result()
    assert (site.job(result.id).state, result.state) == ("running", "PENDING")
    site.sql("DELETE FROM sirius_tasks.jobs WHERE task_id = :id", id=result.id)


def test_revoke_holds_for_the_retry_of_a_job_that_ends_meanwhile(site, app, task):
    result = task.add.apply_async((1, 1), queue="unserved")
    with ThreadPoolExecutor(1) as thread:
        with site.transaction() as ending:
            end = "SET state = 'completed', lane = 'completed', ended_at = now()"
            ending.execute(text(f"UPDATE sirius_tasks.jobs {end} WHERE task_id = :id"), {"id": result.id})
            app.backend.mark_as_retry(result.id, KeyError())
            revoking = thread.submit(result.revoke)
            wait_until(lambda: site.sql("SELECT FROM pg_locks WHERE NOT granted"))
        revoking.result()
    assert result.state == "REVOKED"


def test_terminate_stops_the_next_link_of_a_chain_that_is_being_committed(site, task):
    gate = Gate(site)
    link = (task.held.s(str(gate.path)) | task.sleeping.si(SECONDS))()
    gate.reached()

    def waiting():
        return len(
            site.sql("SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_catalog")
        )

    with ThreadPoolExecutor(1) as thread:
        with site.transaction() as delaying:  # the completion locks its job last, after it has leased the link
            lock = "SELECT FROM sirius_tasks.jobs WHERE task_id = :id FOR UPDATE"
            delaying.execute(text(lock), {"id": link.parent.id})
            gate.open()
            wait_until(waiting)
            revoking = thread.submit(link.revoke, terminate=True)
            wait_until(lambda: revoking.done() or waiting() == 2)
        revoking.result()
    assert site.job(link.id).state in ("cancelling", "cancelled")
    assert (site.wait(link.id).state, link.state) == ("cancelled", "REVOKED")


def test_task_that_is_revoked_or_expires_in_a_queue_without_a_worker_ends_with_its_chord(site, task):
    parts = [task.add.s(1, 1).set(queue="unserved"), task.add.s(1, 1).set(queue="unserved too", expires=0.01)]
    result = chord(parts, task.echo.s())()
    result.parent.results[0].revoke()
    with pytest.raises(ChordError, match="TaskRevokedError"):
        result.get(SECONDS, follow_parents=False)
    assert [site.job(part.id).state for part in result.parent.results] == ["cancelled", "failed"]


def test_rate_limit_and_our_limits_hold_across_processes(task, log):
    group(task.limited.s(log) for _ in range(4))().get(SECONDS)
    assert "".join(log.lines()) == "+-" * 4
    starts = sorted(group(task.rated.s() for _ in range(5))().get(SECONDS))
    assert starts[-1] - starts[0] > 0.3


def test_priority_spans_a_queue_in_its_brokers_direction_and_equals_keep_their_order(site, app, task, log):
    results = [
        signature.apply_async(queue="slow", priority=priority)
        for priority, signature in zip((9, 0, 5, 0, 9, 0), itertools.cycle([task.echo.s(1), task.add.s(1, 1)]))
    ]
    routed = task.routed.delay()
    waiting = site.client().job(routed.id).waiting
    assert (waiting["reason"], "queue slow" in waiting["detail"]) == ("no_worker", True)
    worker = start_worker(site, "-Q", "slow", concurrency=1)
    assert routed.get(SECONDS) == "slow"
    wait_for_all(site)
    started = site.sql(
        "SELECT task_id FROM sirius_tasks.jobs WHERE queue = 'slow' AND kind <> 'routed' ORDER BY started_at"
    )
    assert [id for (id,) in started] == [results[number].id for number in (1, 3, 5, 2, 0, 4)]
    assert worker.stop() == 0


@pytest.mark.parametrize("commits", [True, False])
def test_call_with_a_session_commits_with_it_or_never(site, task, commits):
    with site.transaction() as session:
        result = chord([task.add.s(1, 1), task.add.s(2, 2)], task.total.s()).apply_async(session=session)
        single = task.add.apply_async([1, 2], session=session)
        with pytest.raises(Refused, match="Commit, then wait"):
            single.get(SECONDS)
        if not commits:
            session.rollback()
    if commits:
        assert (result.get(SECONDS), single.get(SECONDS)) == (6, 3)
    else:
        assert count_jobs(site, f"task_id = '{single.id}'") == 0
        with pytest.raises(Refused, match="rolled back"):
            single.get(SECONDS)


def test_results_expire_unless_their_chord_is_open(site, task):
    gate, single = Gate(site), task.add.delay(1, 1)
    result = chord([task.add.s(2, 2), task.held.s(str(gate.path))], task.echo.s())()
    part = result.parent.results[0]
    site.wait(single.id), site.wait(part.id)
    with site.transaction() as session:
        session.execute(text("UPDATE sirius_tasks.task_results SET expires_at = now()"))
    assert (single.state, part.state) == ("PENDING", "SUCCESS")
    gate.open()
    assert result.get(SECONDS) == [4, "let go"]
    ignored = task.add.apply_async([1, 1], ignore_result=True)
    assert (site.wait(ignored.id).state, ignored.state) == ("completed", "PENDING")


def test_eager_tasks_store_nothing(site, app, task):
    before = count_jobs(site)
    app.conf.task_always_eager = True
    assert (task.add.delay(1, 2).get(), task.add.apply([3, 4]).get(), count_jobs(site)) == (3, 7, before)


def test_stored_form_of_a_message_stays_readable():
    stored = Message.from_text("eD8qlMtxqyYi0SWmpIAcBPGhIdj5sFCiUkhiDRGwVw11FIwQ3kXySW0sFwDGezvv")
    assert stored.headers == {"lang": "py", "task": "add", "id": "1"}
    assert stored.body == b'[[1, 2], {}, {"chain": null}]\n'
