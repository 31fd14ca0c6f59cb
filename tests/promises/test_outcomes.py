"""What a handler does leads to the same job and the same writes, whichever way it is run."""

import pytest

from tests.promises import kinds  # noqa: F401
from tests.promises.conftest import InTest
from tests.support.waiting import wait_until


def test_writes_commit_with_the_completion(any_way):
    job = any_way.run("twice")
    assert (job.state, any_way.result(job), any_way.effects(job)) == ("completed", {"attempt": 1}, ["done"])
    assert any_way.attempts(job) == [(1, "completed")]


@pytest.mark.parametrize(
    ("steps", "state", "kept"),
    [
        (["write", "call"], "completed", 1),
        (["write", "own write"], "failed", 0),
        (["own write", "read", "bare write"], "completed", 0),
    ],
)
def test_closing_a_handlers_own_session_loses_no_other_write_unseen(any_way, steps, state, kept):
    job = any_way.run("hosting", {"steps": steps})
    calls = any_way.values("SELECT id FROM sirius_tasks.jobs WHERE client = :id", id=str(job.id))
    assert (job.state, any_way.effects(job), len(calls)) == (state, ["meanwhile"] * kept, kept)


def test_only_the_attempt_that_completes_takes_effect(way):
    job = way.run("twice", {"then": "stumble"})
    assert (job.result, way.effects(job)) == ({"attempt": 2}, ["done"])
    assert way.attempts(job) == [(1, "failed"), (2, "completed")]


@pytest.mark.parametrize(
    ("then", "attempts", "code"),
    [("raise", 2, "handler_error"), ("give up", 1, "declined"), ("return too much", 1, "result_too_large")],
)
def test_job_that_fails_writes_nothing(way, then, attempts, code):
    job = way.run("twice", {"then": then})
    assert (job.state, job.attempt, job.error["code"], way.effects(job)) == ("failed", attempts, code, [])


def test_job_that_a_failed_attempt_has_enqueued_does_not_exist(any_way):
    job = any_way.run("single", {"then": "follow up"})
    assert (job.state, job.error["detail"].endswith("broken"), any_way.effects(job)) == ("failed", True, [])
    assert any_way.values("SELECT id FROM sirius_tasks.jobs WHERE client = :id", id=str(job.id)) == []


@pytest.mark.parametrize(
    ("payload", "state", "written"),
    [
        ({}, "completed", ["submitted", "done", "completed"]),
        ({"then": "raise"}, "failed", ["submitted", "failed"]),
        ({"break_hook": True}, "failed", ["submitted"]),
    ],
)
def test_hooks_commit_with_the_submission_and_the_end(way, payload, state, written):
    job = way.run("hooked", payload)
    assert (job.state, way.effects(job)) == (state, written)


def test_cancel_of_a_waiting_job_runs_its_hook_and_not_its_handler(way):
    job = way.submit("hooked", delay=3600)
    way.cancel(job)
    assert (way.finish(job).state, way.effects(job)) == ("cancelled", ["submitted", "cancelled"])


def test_steps_and_checkpoints_are_stored_once_and_an_unfinished_step_never(way):
    job = way.run("saving")
    assert (job.attempt, job.result, way.effects(job)) == (2, 1, ["step", "checkpoint", "end"])


def test_step_name_that_is_used_twice_fails_the_job_even_if_the_handler_catches_that(way):
    job = way.run("looping")
    assert (job.state, job.attempt, job.error["code"], way.effects(job)) == ("failed", 1, "duplicate_step", ["ada"])


@pytest.mark.parametrize("how", ["commit", "begin"])
@pytest.mark.parametrize(
    ("kind", "raises", "code", "is_stored", "heard"),
    [
        ("commits", False, "ambiguous_commit", False, 0),
        ("commits_now", True, "handler_error", True, 1),
        ("commits_at_end", True, "handler_error", False, 0),
        ("commits_at_end", False, None, True, 1),
    ],
)
def test_sessions_commit_means_what_the_kind_says_and_listeners_hear_only_of_real_ones(
    way, tmp_path, how, kind, raises, code, is_stored, heard
):
    (log := tmp_path / "heard").touch()
    job = way.run(kind, {"how": how, "raises": raises, "heard": str(log)})
    assert (job.attempt, job.error and job.error["code"]) == (1, code)
    assert way.effects(job) == (["before", "declined"] if is_stored else [])
    way.run("single")  # by when the listeners of a completion have been called
    assert log.read_text() == "heard" * heard
    if code == "ambiguous_commit":
        assert 'commits="now"' in job.error["detail"]
        assert 'commits="at_end"' in job.error["detail"]


@pytest.mark.parametrize(("broken", "stored"), [(None, ["submitted", "ended"]), ("ended", ["submitted"])])
def test_listeners_of_a_hook_hear_only_of_what_was_stored(way, tmp_path, broken, stored):
    (log := tmp_path / "heard").touch()
    job = way.run("listening", {"heard": str(log), "break": broken})
    assert way.effects(job) == stored
    # A test's own transaction, which has the submission, never commits.
    heard = stored[1:] if isinstance(way, InTest) else stored
    wait_until(lambda: len(log.read_text().split()) >= len(heard))
    assert log.read_text().split() == heard


def test_jobs_of_one_key_run_in_order_also_past_a_retry(way):
    jobs = [way.finish(job) for job in [way.submit("in_order", {"n": n}) for n in range(3)]]
    query = "SELECT what FROM effects WHERE job = ANY (:ids) ORDER BY n"
    assert way.values(query, ids=[job.id for job in jobs]) == ["0", "1", "2"]


def test_in_a_test_no_timeout_applies_so_that_a_handler_may_stop_at_a_breakpoint(kit_way):
    assert kit_way.run("short", {"seconds": 0.6}).state == "completed"
