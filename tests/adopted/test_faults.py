"""After any crash, each step of a workflow is submitted once and reaches an outcome."""

import os
import signal

import pytest
from celery import chord
from celery.exceptions import ChordError, WorkerLostError
from kombu.exceptions import EncodeError

from tests.adopted.conftest import start_worker
from tests.support.engine import LEASE, Gate, attempts, count_jobs, wait_for_all
from tests.support.proxy import Proxy
from tests.support.waiting import wait_until

SECONDS = 60


def written(site, what):
    wait_for_all(site)
    return sorted(each for (each,) in site.sql("SELECT what FROM effects WHERE what ~ :what", what=what))


def once(what):
    return sorted([what, f"{what} by its own session", f"receipt for {what}"])


def test_task_whose_process_dies_fails_with_its_error_callbacks_and_its_chord(site, task, log):
    gate = Gate(site)
    part = task.held.s(str(gate.path)).on_error(task.errback.s(log=log))
    result = chord([part, task.add.s(1, 1)], task.echo.s())()
    os.kill(gate.reached(), signal.SIGKILL)
    with pytest.raises(ChordError, match="WorkerLostError"):
        result.get(SECONDS, follow_parents=False)
    job = site.job(result.parent.results[0].id)
    assert (job.state, job.attempt, job.error["code"]) == ("failed", 1, "worker_lost")
    assert log.lines() == ["errback WorkerLostError"]


def test_task_with_acks_late_runs_again_up_to_five_times(site, task):
    gate = Gate(site)
    result = (task.held_late.s(str(gate.path)) | task.add.s(10))()
    os.kill(gate.reached(), signal.SIGKILL)
    gate.open()
    assert result.get(SECONDS) == 12
    dying = task.dying.delay()
    with pytest.raises(WorkerLostError):
        dying.get(SECONDS)
    assert len(attempts(site, site.job(dying.id))) == 5


def test_holding_the_interpreter_lock_does_not_cost_the_lease(site, task):
    assert task.hogging.delay(2 * LEASE).get(SECONDS) is None


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_atomic_task_writes_and_calls_once(site, task, fault):
    gate, what = Gate(site), fault.name
    result = (task.paying.si(what, gate=str(gate.path)) | task.receipt.si(f"chain of {what}"))()
    first = gate.reached()
    os.kill(first, fault)
    try:
        gate.reached(attempt=2)
        gate.open()
    finally:
        if fault == signal.SIGSTOP:
            os.kill(first, signal.SIGCONT)
    result.get(SECONDS)
    assert written(site, what) == sorted([*once(what), f"receipt for chain of {what}"])


def test_atomic_task_that_loses_its_connection_runs_again(site, task):
    gate = Gate(site)
    result = task.paying.delay("cut off", gate=str(gate.path))
    gate.reached()
    site.sql("SELECT pg_terminate_backend(pid, 5000) FROM pg_locks WHERE relation = 'effects'::regclass")
    gate.open()
    result.get(SECONDS)
    assert (written(site, "cut off"), site.job(result.id).attempt) == (once("cut off"), 2)


@pytest.mark.parametrize("then", ["raise", "break a constraint"])
def test_exception_rolls_back_an_atomic_tasks_writes_and_calls_but_not_its_outcome(site, task, log, then):
    result = task.paying.apply_async([then, then], link_error=task.noting.si(log, "errback"))
    assert isinstance(result.get(SECONDS, propagate=False), Exception)
    assert (written(site, then), log.lines()) == ([], ["errback"])


def test_retry_of_an_atomic_task_survives_its_rollback(site, task):
    task.paying.delay("retried", "retry").get(SECONDS)
    assert written(site, "retried") == once("retried")


@pytest.mark.parametrize("then", ["raise", "return an object"])
def test_an_error_callbacks_writes_commit_with_the_failure(site, task, then):
    what = f"recorded {then[:3]}"
    result = task.paying.apply_async([what, then], link_error=task.recording.s())
    assert isinstance(result.get(SECONDS, propagate=False), KeyError | EncodeError)
    assert (written(site, what), site.job(result.id).state) == ([f"failure of {what}"], "failed")


def test_an_atomic_task_that_replaces_itself_keeps_its_writes(site, task):
    task.paying.delay("replaced", "replace").get(SECONDS)
    assert written(site, "replaced") == sorted([*once("replaced"), "receipt for replacement of replaced"])


def test_nothing_follows_an_atomic_task_whose_result_cannot_be_stored(site, task, log):
    paying = task.paying.si("unstored", "return an object").on_error(task.noting.si(log, "errback"))
    paying.link(task.noting.si(log, "callback"))
    result = (paying | task.receipt.si("chain of unstored"))()
    assert isinstance(result.get(SECONDS, propagate=False), EncodeError)
    assert (written(site, "unstored"), log.lines()) == ([], ["errback"])


@pytest.mark.parametrize(
    ("ending", "state", "expected"),
    [
        ("close", "SUCCESS", once("inside, close")),
        ("commit", "SUCCESS", [*once("inside, commit"), "inside, commit and more"]),
        ("rollback", "SUCCESS", ["inside, rollback by its own session"]),
        ("forget", "FAILURE", []),
    ],
)
def test_closing_a_teams_own_session_loses_no_call_unseen(site, task, ending, state, expected):
    result = task.paying_inside.delay(f"inside, {ending}", ending)
    answer = result.get(SECONDS, propagate=False)
    assert (result.state, written(site, f"inside, {ending}")) == (state, sorted(expected))
    assert ("commit() or rollback()" in str(answer)) == (ending == "forget")


def test_sigterm_lets_tasks_finish_however_long_they_take(site, task):
    gate, worker = Gate(site), start_worker(site, "-Q", "leaving", concurrency=1, SHUTDOWN_SECONDS=0)
    result = task.held_late.apply_async([str(gate.path)], queue="leaving")
    gate.reached()
    worker.signal_all(signal.SIGTERM)
    wait_until(lambda: site.sql("SELECT FROM sirius_tasks.job_workers WHERE NOT taking_work"))
    task.sleeping.delay(0.5).get(SECONDS)
    gate.open()
    assert (result.get(SECONDS), worker.wait()) == (1, 0)


def test_completion_in_doubt_sends_the_next_link_and_the_chords_body_once(site, task):
    with Proxy(site.settings["DATABASE_URL"]) as proxy:
        worker = start_worker(site, "-Q", "doubting", concurrency=1, DATABASE_URL=proxy.url)
        for fault in (Proxy.lose_answer, Proxy.lose_request):
            for statement in (b"EXECUTE insert_calls", b"EXECUTE insert_joins", b"EXECUTE close_chord"):
                before, lost = count_jobs(site), fault(proxy, statement)
                part = task.add.s(1, 1).set(queue="doubting") | task.add.s(1).set(queue="doubting")
                assert chord([part], task.total.s())().get(SECONDS) == 3
                wait_for_all(site)
                assert (lost.is_set(), count_jobs(site) - before) == (True, 4)
        worker.kill()
