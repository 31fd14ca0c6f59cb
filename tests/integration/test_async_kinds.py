"""Async kinds run many jobs in one process, and keep every promise that plain kinds keep."""

import os
import signal
from contextlib import contextmanager

import psutil
import pytest
from sqlalchemy import text

from sirius_tasks import enqueue
from sirius_tasks.jobs.store.transitions import request_cancel
from tests.support import async_kinds
from tests.support.engine import Gate, cancel, count_jobs, effects, enqueue_many, prepare, wait_for_all
from tests.support.proxy import Proxy
from tests.support.waiting import wait_until

LEASE = 3
BEFORE_START = []  # functions that the proxy calls once, when a statement that starts jobs is on its way


@pytest.fixture(scope="module")
def proxy(module_site):
    def on_request(data):
        if BEFORE_START and b"EXECUTE start" in data:
            BEFORE_START.pop()()

    with Proxy(module_site.settings["DATABASE_URL"], on_request) as proxy:
        yield proxy


@pytest.fixture(scope="module")
def site(module_site, proxy):
    prepare(module_site, IMPORTS=async_kinds.__name__, LEASE_SECONDS=LEASE, SHUTDOWN_SECONDS=1)
    module_site.worker(concurrency=2, DATABASE_URL=proxy.url)
    return module_site


def running(site, kind):
    return count_jobs(site, f"kind = '{kind}' AND state = 'running'")


def cancel_kind(site, kind):
    site.sql(request_cancel("kind = :kind", by="NULL"), kind=kind)
    wait_for_all(site)


@contextmanager
def neighbour(site, kind):
    """A job of the same kind that runs throughout the block, and must come through unharmed."""
    gate = Gate(site)
    job = site.enqueue(kind, {"write": True, **gate.payload})
    pid = gate.reached()
    try:
        yield
    finally:
        gate.open()
    job = site.wait(job)
    assert (job.state, job.attempt, job.result, effects(site, job)) == ("completed", 1, {"pid": pid}, ["done"])


def test_a_thousand_jobs_wait_at_once_in_two_processes_on_few_connections(site):
    enqueue_many(site, "async.many", [{"seconds": 600}] * 1000)
    wait_until(lambda: running(site, "async.many") == 1000)
    [(processes,)] = site.sql("SELECT count(DISTINCT worker) FROM sirius_tasks.jobs WHERE state = 'running'")
    [(connections,)] = site.sql(
        "SELECT count(*) FROM pg_stat_activity WHERE application_name ~ 'sirius-tasks' AND datname = current_database()"
    )
    cancel_kind(site, "async.many")
    assert (processes, connections <= 20) == (2, True)
    assert count_jobs(site, "kind = 'async.many' AND state = 'cancelled' AND attempt = 1") == 1000


def test_jobs_that_end_together_commit_together(site):
    jobs = enqueue_many(site, "async.once", [{}] * 500)
    wait_for_all(site)
    [(completed, commits)] = site.sql(
        "SELECT count(*), count(DISTINCT xmin::text) FROM sirius_tasks.jobs WHERE id = ANY (:ids) AND attempt = 1",
        ids=[job.id for job in jobs],
    )
    assert (completed, commits < 50) == (500, True)


@pytest.mark.parametrize(("kind", "most"), [("async.few", 2 * 3), ("async.limited", 4)])
def test_concurrency_holds_for_each_process_and_a_limit_for_all(site, kind, most):
    gate = Gate(site)
    enqueue_many(site, kind, [gate.payload] * 20)
    wait_until(lambda: running(site, kind) == most)
    gate.open()
    wait_for_all(site)
    [(peak,)] = site.sql(
        "SELECT max((SELECT count(*) FROM sirius_tasks.jobs other WHERE kind = :kind "
        "AND other.started_at <= jobs.started_at AND other.ended_at > jobs.started_at)) "
        "FROM sirius_tasks.jobs WHERE kind = :kind",
        kind=kind,
    )
    assert peak == most


def test_steps_and_checkpoints_are_not_repeated_and_progress_shows(site):
    gate = Gate(site)
    job = site.enqueue("async.steps", {"stumble": True, **gate.payload})
    assert wait_until(lambda: site.job(job).progress) == {"done": 1, "total": 2, "note": "half"}
    gate.open()
    job = site.wait(job)
    assert (job.attempt, job.result, effects(site, job)) == (2, 1, ["step", "checkpoint", "end"])


def test_changes_to_an_object_are_stored_also_after_a_commit_or_a_step(site):
    assert effects(site, site.wait(site.enqueue("async.orm"))) == ["added, changed twice"]


def test_each_job_can_wait_in_a_thread_of_its_own(site):
    assert {site.wait(job).state for job in enqueue_many(site, "async.threads", [{}] * 50)} == {"completed"}


def test_job_that_must_run_alone_waits_without_a_busy_loop_and_uses_up_no_rate(site):
    gate = Gate(site)
    enqueue_many(site, "async.few", [gate.payload] * 6)  # three for each process that async jobs may have
    site.enqueue("async.twice_an_hour", gate.payload)
    wait_until(lambda: (running(site, "async.few"), running(site, "async.twice_an_hour")) == (6, 1))
    with site.in_process(), site.transaction() as session:
        alone = enqueue(session, "async.twice_an_hour", client="test")
        session.execute(text("UPDATE sirius_tasks.jobs SET group_size = 1 WHERE id = :id"), {"id": alone.id})
    wait_until(lambda: site.job(alone).revision > 10)
    # Each try leases it and hands it back, and each process may try at once. The bound grows with the time
    # that has passed, so no delay can break it.
    [(revision, age)] = site.sql(
        "SELECT revision, clock_timestamp() - created_at FROM sirius_tasks.jobs WHERE id = :id", id=alone.id
    )
    gate.open()
    assert site.wait(alone).state == "completed"
    wait_for_all(site)
    assert revision <= 7 + 8 * age.total_seconds()


def test_gathered_steps_each_take_effect_once(site):
    job = site.wait(site.enqueue("async.gathered_steps"))
    assert (job.attempt, job.result, effects(site, job)) == (2, ["quick", "slow"], ["quick", "slow"])


def test_step_that_is_cancelled_or_left_behind_writes_nothing(site):
    assert effects(site, site.wait(site.enqueue("async.unfinished_steps"), "completed")) == ["done"]


def test_tasks_that_share_or_outlive_the_session_keep_no_connection(site):
    jobs = enqueue_many(site, "async.once", [{"then": "gather"}, {"then": "leave_task"}] * 8)
    assert [site.wait(job).state for job in jobs] == ["failed", "completed"] * 8
    assert effects(site, site.wait(site.enqueue("async.once", {"seconds": 0.3, "write": True}))) == ["done"]
    assert not site.sql("SELECT FROM pg_stat_activity WHERE application_name ~ 'runner async' AND state <> 'idle'")


def test_kind_with_a_rate_fills_one_process_before_it_takes_another(site):
    enqueue_many(site, "async.rated", [{"seconds": 600}] * 8)
    wait_until(lambda: running(site, "async.rated") == 8)
    workers = site.sql("SELECT DISTINCT worker FROM sirius_tasks.jobs WHERE kind = 'async.rated'")
    cancel_kind(site, "async.rated")
    assert len(workers) == 1


def test_single_process_is_given_up_for_a_plain_job_but_not_for_jobs_that_wait_for_a_rate(site):
    [usual] = site.processes
    usual.kill()
    worker = site.worker("--pool", "solo")
    site.wait(enqueue_many(site, "async.rare", [{}] * 2)[0])
    gate = Gate(site)
    site.enqueue("async.work", gate.payload)
    assert site.wait(site.enqueue("async.work", {"seconds": 1.5})).state == "completed"
    assert site.wait(site.enqueue("async.work")).state == "completed"
    gate.open()
    enqueue_many(site, "async.few", [{"seconds": 0.3 + number % 3 / 10} for number in range(200)])
    assert site.wait(site.enqueue("test.echo")).state == "completed"
    assert count_jobs(site, "kind = 'async.few' AND state = 'queued'") > 0
    site.sql(request_cancel("true", by="NULL"))
    worker.kill()
    site.processes.remove(worker)
    usual.start()
    wait_for_all(site)


def test_reading_many_results_is_not_taken_for_a_blocked_loop(site):
    parts = enqueue_many(site, "async.once", [{}] * 900)
    assert site.wait(site.enqueue("async.join", after=parts)).result == 900


def test_each_way_to_fail_touches_only_that_job(site):
    codes = {
        "raise": "handler_error",
        "exit": "handler_error",
        "COMMIT": "unfenced_commit",
        "ROLLBACK": "unfenced_commit",
    }
    with neighbour(site, "async.once"):
        jobs = enqueue_many(site, "async.once", [{"write_first": True, "then": how} for how in codes])
        assert [(site.wait(job).error["code"], effects(site, job)) for job in jobs] == [(c, []) for c in codes.values()]
        deferred = site.enqueue("async.once", {"then": "defer"})
        wait_until(lambda: site.job(deferred).error)
        assert cancel(site, deferred).attempt == 0


@pytest.mark.parametrize("how", ["child", "child_and_commits"])
def test_cancel_stops_one_task_and_its_subprocess(site, tmp_path, how):
    pid_file = tmp_path / "pid"
    with neighbour(site, "async.work"):
        job = site.enqueue("async.work", {"write_first": how == "child", "then": how, "pid_file": str(pid_file)})
        child = psutil.Process(int(wait_until(lambda: pid_file.exists() and pid_file.read_text())))
        cancel(site, job)
        assert effects(site, site.wait(job, "cancelled")) == []
        wait_until(lambda: not child.is_running())


def test_timeout_stops_a_task_also_one_that_swallows_it(site):
    for how in ({"seconds": 600}, {"then": "stubborn"}):
        job = site.wait(site.enqueue("async.brief", {"write_first": True, **how}))
        assert (job.state, job.error["code"], effects(site, job)) == ("failed", "timeout", [])


def test_job_with_one_attempt_is_waited_for_when_its_neighbour_ignores_a_cancel(site):
    gate = Gate(site)
    stubborn, other = enqueue_many(site, "async.once", [{"then": "stubborn"}, gate.payload])
    gate.reached()
    cancel(site, stubborn)
    wait_until(lambda: any("does not stop" in line and str(stubborn.id) in line for line in site.logs().splitlines()))
    gate.open()
    assert (site.wait(stubborn).state, site.wait(other).state) == ("cancelled", "completed")


def test_one_locked_row_holds_up_no_other_jobs_renewal_or_completion(site):
    gate = Gate(site)
    with neighbour(site, "async.work"), site.transaction() as session:
        locked = site.enqueue("async.work", gate.payload)
        gate.reached()
        lock = text("SELECT lease_expires_at FROM sirius_tasks.jobs WHERE id = :id FOR NO KEY UPDATE")
        expires_at = session.scalar(lock, {"id": locked.id})
        gate.open()
        assert site.wait(site.enqueue("async.work")).state == "completed"
        wait_until(lambda: site.sql("SELECT clock_timestamp()")[0][0] > expires_at)
    assert site.wait(locked).state == "completed"


def test_row_that_is_locked_just_before_its_start_holds_up_no_other_job(site):
    with site.transaction() as session:
        lock = text("SELECT FROM sirius_tasks.jobs WHERE state = 'leased' AND payload ->> 'n' = '0' FOR NO KEY UPDATE")
        BEFORE_START.append(lambda: session.execute(lock))
        locked, other = enqueue_many(site, "async.once", [{"n": 0}, {"n": 1}])
        assert (site.wait(other).state, site.job(locked).attempt) == ("completed", 0)
    assert site.wait(locked).state == "completed"


def test_job_that_ended_just_before_its_neighbour_blocked_the_loop_is_completed(site):
    jobs = enqueue_many(site, "async.once", [{}, {"then": "block"}])
    assert [site.wait(job).state for job in jobs] == ["completed", "failed"]


def test_wait_for_one_of_our_connections_costs_neither_the_timeout_nor_an_attempt(site):
    jobs = enqueue_many(site, "async.patient", [{"write_first": True, "seconds": 0.5}] * 48)
    assert {site.wait(job).state for job in jobs} == {"completed"}


def test_task_that_outlives_a_stopped_job_has_its_process_replaced_before_the_job_ends(site):
    gate = Gate(site)
    job = site.enqueue("async.brief", {"then": "leave_endless_task", **gate.payload})
    process = gate.reached()
    gate.open()
    assert site.wait(job).error["code"] == "timeout"
    wait_until(lambda: not psutil.pid_exists(process))


@pytest.mark.parametrize(("how", "neighbours"), [("die", 99), ("block", 3), ("regex", 1)])
def test_job_that_kills_or_blocks_its_process_fails_and_costs_its_neighbours_nothing(site, how, neighbours):
    payloads = [{"seconds": 0.3, "write": True}] * neighbours
    payloads.insert(neighbours // 2, {"seconds": 0.1, "then": how})
    jobs = [site.wait(job) for job in enqueue_many(site, "async.work", payloads)]
    culprit = jobs.pop(neighbours // 2)
    assert (culprit.state, culprit.attempt, culprit.error["code"]) == ("failed", 2, "worker_lost")
    assert {(job.state, job.attempt, *effects(site, job)) for job in jobs} == {("completed", 1, "done")}


def test_no_handler_runs_on_unwatched_after_the_database_has_refused_a_completion(site):
    refusal = "CHECK (state <> 'completed' OR priority <> 7) NOT VALID"
    site.sql(f"ALTER TABLE sirius_tasks.jobs ADD CONSTRAINT refusal {refusal}")
    gate = Gate(site)
    jobs = enqueue_many(site, "async.once", [gate.payload, {"seconds": 0.2}], priority=7)
    process = gate.reached()
    wait_until(lambda: not psutil.pid_exists(process))
    assert [site.wait(job).state for job in jobs] == ["failed"] * 2
    site.sql("ALTER TABLE sirius_tasks.jobs DROP CONSTRAINT refusal")


def test_job_with_one_attempt_never_runs_twice(site):
    gate = Gate(site)
    jobs = enqueue_many(site, "async.once", [gate.payload] * 2)
    wait_until(lambda: running(site, "async.once") == 2)
    os.kill(gate.reached(), signal.SIGKILL)
    assert [site.wait(job).error["code"] for job in jobs] == ["worker_lost"] * 2


@pytest.mark.parametrize(("fault", "attempt"), [(Proxy.lose_answer, 1), (Proxy.lose_request, 2)])
@pytest.mark.parametrize(
    ("kind", "written"), [("async.work", ["done"]), ("async.steps", ["step", "checkpoint", "end"])]
)
def test_commit_in_doubt_takes_effect_once(site, proxy, fault, attempt, kind, written):
    lost = fault(proxy, b"COMMIT", after=b"INSERT INTO effects")
    job = site.wait(site.enqueue(kind, {"write_first": True}))
    assert lost.wait(10)
    assert (job.state, job.attempt, effects(site, job)) == ("completed", attempt, written)


@pytest.mark.parametrize("fault", [Proxy.lose_answer, Proxy.lose_request])
@pytest.mark.parametrize("statement", [b"EXECUTE start", b"EXECUTE complete"])
def test_lost_statement_costs_no_job_its_only_attempt(site, proxy, fault, statement):
    lost = fault(proxy, statement)
    jobs = enqueue_many(site, "async.once", [{}] * 50)
    assert ({site.wait(job).state for job in jobs}, lost.wait(10)) == ({"completed"}, True)


def test_plain_jobs_get_a_process_although_async_ones_never_run_out(site):
    enqueue_many(site, "async.few", [{"seconds": 0.3 + number % 3 / 10} for number in range(200)])
    wait_until(lambda: running(site, "async.few") == 6)
    assert site.wait(site.enqueue("test.echo")).state == "completed"
    assert count_jobs(site, "kind = 'async.few' AND state = 'queued'") > 0
    cancel_kind(site, "async.few")


def test_waiting_jobs_of_many_kinds_keep_no_other_kind_from_starting(site):
    gate = Gate(site)
    waiting = [site.enqueue(kind, gate.payload) for kind in ("async.work", "async.many", "async.few", "async.limited")]
    for job in waiting:
        site.wait(job, "running")
    for kind in ("test.echo", "async.once", "async.work"):
        assert site.wait(site.enqueue(kind)).state == "completed"
    gate.open()
    wait_for_all(site)
