"""Handlers, hooks and senders as people write them. None may lose a write, double one, or hold up other jobs."""

import signal

import psutil
import pytest
from celery import Celery

from sirius_tasks.jobs import enqueue, find_jobs, job, schedule, unschedule
from tests.support import habits
from tests.support.engine import Gate, cancel, count_jobs, effects, enqueue_many, prepare
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def site(module_site):
    # The environment of a service that has a Celery app of its own.
    module_site.variables = {"CELERY_BROKER_URL": "memory://", "CELERY_RESULT_BACKEND": "django-db"}
    prepare(module_site, IMPORTS=habits.__name__, LEASE_SECONDS=4).worker("-X", "tools", concurrency=1)
    return module_site


@pytest.fixture(scope="module")
def sender(site):
    with Celery(broker=site.settings["BROKER_URL"], set_as_current=False) as app:
        yield app


def test_worker_starts_without_a_warning(site):
    assert "Duplicate" not in site.logs()


def test_orm_writes_savepoints_blocks_and_follow_up_jobs_commit_with_the_completion(site):
    done = site.wait(site.enqueue("habit.orm"), "completed")
    assert effects(site, done) == ["added", "in a block", "before close"]
    assert site.wait(done.result).state == "completed"


@pytest.mark.parametrize("block", [False, True])
def test_drivers_commit_does_not_get_around_the_fence(site, block):
    done = site.wait(site.enqueue("habit.driver_commit", {"block": block}), "failed")
    assert (done.error["code"], effects(site, done)) == ("unfenced_commit", [])


def test_temporary_tables_settings_and_locks_last_for_one_attempt(site):
    for each in enqueue_many(site, "habit.staging", [{}, {}]):
        assert site.wait(each, "completed").result == ['"$user", public', 0, 3]


def test_job_whose_writes_went_with_the_connection_does_not_complete(site):
    raising, swallowing = (site.enqueue("habit.reconnect", {"raises": each}) for each in (True, False))
    assert site.wait(raising, "failed").error["code"] == "database_error"
    assert effects(site, site.wait(swallowing, "failed")) == []


def test_connection_that_died_between_jobs_costs_no_attempt(site):
    site.wait(site.enqueue("test.write"))
    assert site.sql(
        "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity "
        "WHERE datname = current_database() AND application_name ~ 'runner' AND query ~ 'COMMIT;'"
    )
    done = site.wait(site.enqueue("test.write"), "completed")
    assert (done.attempt, effects(site, done)) == (1, ["done"])


def test_checkpoint_edited_in_place_commits_with_its_writes(site):
    done = site.wait(site.enqueue("habit.checkpoint"), "completed")
    assert (effects(site, done), done.progress) == (["done"], {"done": 1, "total": 2.5, "note": None})


def test_own_subclass_of_permanent_error_fails_the_job_at_once(site):
    done = site.wait(site.enqueue("habit.own_error"))
    assert (done.attempt, done.error) == (1, {"code": "410", "detail": "No tea left.", "refused": False})


@pytest.mark.parametrize("means", ["asyncio", "threads"])
def test_handler_may_work_in_parallel(site, means):
    site.wait(site.enqueue("habit.parallel", {"with": means, "seconds": 0}), "completed")


def test_cancel_stops_an_event_loop(site):
    running = site.wait(site.enqueue("habit.parallel", {"with": "asyncio", "seconds": 600}), "running")
    cancel(site, running)
    site.wait(running, "cancelled")


def test_threads_of_a_cancelled_job_do_not_carry_on(site):
    gate = Gate(site)
    running = site.enqueue("habit.thread", gate.payload)
    pid = gate.reached()
    cancel(site, running)
    site.wait(running, "cancelled")
    wait_until(lambda: not psutil.pid_exists(pid), 20)


def test_generators_are_refused_as_handlers_and_coroutines_as_hooks():
    async def coroutine(run):
        pass

    def generator(run):
        yield

    for handler, hook in ((generator, None), (print, coroutine)):
        with pytest.raises(ValueError, match="plain function"):
            job("habit.never", on_end=hook)(handler)


def test_commit_in_a_submit_hook_does_not_commit_the_callers_transaction(site):
    with site.in_process(), site.transaction() as session:
        undone = enqueue(session, "habit.hooks", {"queued": "commit"}, client="test")
        session.rollback()
    assert (count_jobs(site, f"id = '{undone.id}'"), effects(site, undone)) == (0, [])


def test_plain_connection_enqueues_a_kind_with_hooks_and_files(site):
    with site.in_process(), site.engine.begin() as connection:
        queued = enqueue(connection, "habit.hooks", client="test", key="plain", input={"a": b"1"})
    assert effects(site, site.wait(queued)) == ["queued", "done", "completed"]


def test_rollback_in_an_end_hook_leaves_the_handlers_writes(site):
    done = site.wait(site.enqueue("habit.hooks", {"completed": "rollback"}), "completed")
    assert effects(site, done) == ["queued", "done"]


def test_end_hook_that_commits_or_cannot_reach_its_own_database_lets_upkeep_end_the_job(site):
    committing, cut_off = (
        site.enqueue("habit.hooks", {"die": True, "failed": how}) for how in ("commit", "other database")
    )
    assert effects(site, site.wait(committing, "failed", timeout=40)) == ["queued", "failed"]
    assert effects(site, site.wait(cut_off, "failed", timeout=40)) == ["queued"]


def test_end_hook_that_cannot_reach_its_own_database_is_named_as_the_cause(site):
    done = site.wait(site.enqueue("habit.hooks", {"completed": "other database"}), "failed")
    assert "no such table" in done.error["detail"]


def test_schedule_whose_hook_cannot_reach_its_own_database_holds_up_nothing(site):
    with site.transaction() as session:
        schedule(session, "broken", "habit.hooks", {"queued": "other database"}, every=0.1, client="test")
    try:
        wait_until(lambda: "A schedule's job was refused" in site.logs(), 20)
    finally:
        with site.transaction() as session:
            unschedule(session, "broken")
    assert "Waiting for the database" not in site.logs()


def test_job_that_a_foreign_key_holds_does_not_stop_the_pruning_of_others(site):
    held, free = map(site.wait, enqueue_many(site, "test.echo", [{}, {}]))
    site.sql("CREATE TABLE orders (job uuid REFERENCES sirius_tasks.jobs)")
    site.sql("INSERT INTO orders VALUES (:id)", id=held.id)
    site.sql("UPDATE sirius_tasks.jobs SET ended_at = '2001-01-01' WHERE id IN (:a, :b)", a=held.id, b=free.id)
    site.sql("UPDATE sirius_tasks.job_schedules SET next_at = now()")
    wait_until(lambda: count_jobs(site, f"id = '{free.id}'") == 0, 20)
    assert site.job(held).ended


def submit(sender, client, kind, payload=None, **options):
    arguments = {"client": client, "kind": kind, "key": "1", "payload": payload}
    sender.send_task("sirius_tasks.submit", kwargs=arguments, queue="sirius_tasks.submit", **options)


def test_countdown_of_a_submit_message_is_the_jobs_start_time(site, sender):
    submit(sender, "patient", "test.echo", countdown=3600)
    wait_until(lambda: count_jobs(site, "client = 'patient'"))
    with site.transaction() as session:
        [delayed] = find_jobs(session, client="patient")
    assert (delayed.run_at - delayed.created_at).total_seconds() > 3000


def test_submit_message_that_can_never_succeed_is_refused_once(site, sender):
    submit(sender, "hopeless", "habit.hooks", {"queued": "permanent"})
    wait_until(lambda: "The hook gives up" in site.logs())
    assert "goes back to the broker" not in site.logs()


def test_misaddressed_messages_are_reported_without_their_arguments(site, sender):
    sender.send_task("test.echo", kwargs={"words": "private"}, queue="sirius_tasks.queue.default")
    sender.send_task("sirius_tasks.sumbit", kwargs={"words": "private"}, queue="sirius_tasks.submit")
    with sender.producer_or_acquire() as producer:
        producer.publish(
            "{private",
            routing_key="sirius_tasks.queue.default",
            content_type="application/json",
            content_encoding="utf-8",
        )
    wait_until(lambda: site.logs().count("Dropped a message") == 2, 20, site.logs)
    wait_until(lambda: "sirius_tasks.sumbit is unknown" in site.logs(), 20, site.logs)
    assert "private" not in site.logs()


def test_secret_in_a_result_reaches_only_its_client_and_admins(site):
    link = "https://me:" + "hunter2hunter2" + "@files.example/report"
    done = site.wait(site.enqueue("test.echo", {"link": link}, client="owner"))
    tokens = (site.token("jobs", name="owner"), site.admin_token, site.token("read"))
    assert [site.client(token).job(done.id).result["link"] == link for token in tokens] == [True, True, False]


def test_sigterm_that_also_ends_the_handlers_tool_hands_the_job_back(site, tmp_path):
    worker = site.worker("-Q", "tools", concurrency=1)
    running = site.enqueue("habit.tool", {"started": str(tmp_path / "started")})
    wait_until((tmp_path / "started").exists)
    # As systemd does it: every process of the service at once.
    for process in sorted(worker.family(), key=lambda process: process.create_time()):
        process.send_signal(signal.SIGTERM)
    worker.wait()
    handed_back = site.job(running)
    assert (handed_back.state, handed_back.attempt) == ("queued", 0)
