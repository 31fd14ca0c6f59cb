"""What Django's ORM and a task's calls leave in the database, for each way to run the task, and on both drivers."""

import os
import signal
from uuid import uuid4

import pytest

from tests.support.django_site.running import DRIVERS, sender, start_worker
from tests.support.engine import LEASE, Gate, attempts, count_jobs, wait_for_all
from tests.support.kinds import TABLES
from tests.support.proxy import Proxy
from tests.support.site import open_site
from tests.support.waiting import wait_until

WORK = "tests.django_projects.work"
atomic = pytest.mark.parametrize("way", ["atomic_task", "atomic_kind"])


@pytest.fixture(scope="module", params=DRIVERS)
def site(request, tmp_path_factory, postgres):
    with open_site(tmp_path_factory.mktemp("site"), postgres) as site, Proxy(site.settings["DATABASE_URL"]) as proxy:
        site.set(LEASE_SECONDS=LEASE)
        site.sql(f"{TABLES}; ALTER TABLE effects ADD PRIMARY KEY (n)")
        site.sql("CREATE TABLE deferred (id int UNIQUE DEFERRABLE INITIALLY DEFERRED)")
        site.driver, site.proxy = request.param, proxy
        start_worker(site, WORK, driver=site.driver, DATABASE_URL=proxy.url).wait_ready()
        yield site


class Case:
    def __init__(self, site, app):
        self.site, self.app, self.name = site, app, uuid4().hex

    def start(self, name, **arguments):
        return self.app.send_task(name, kwargs={"case": self.name, **arguments}).id

    def run(self, name, **arguments):
        return self.finish(self.start(name, **arguments))

    def finish(self, id):
        """The state and error code of the task's last job, once all that it has sent has ended too."""
        wait_for_all(self.site, 60)
        query = (
            "SELECT state, error ->> 'code' FROM sirius_tasks.jobs WHERE :id IN (id::text, task_id) ORDER BY position"
        )
        state, code = self.site.sql(query, id=id)[-1]
        return code if state == "failed" else state

    def add_row(self):
        self.site.sql("INSERT INTO effects (what, attempt) VALUES (:what, 0)", what=f"{self.name}:row")

    @property
    def total(self):
        return self.site.sql("SELECT attempt FROM effects WHERE what = :what", what=f"{self.name}:row")[0][0]

    @property
    def written(self):
        rows = self.site.sql("SELECT what FROM effects WHERE what ^@ :case", case=self.name)
        return sorted(what.partition(":")[2] for (what,) in rows)

    def comes_to(self, *written):
        """An `on_commit` callback runs only after its job has ended."""
        wait_until(
            lambda: len(self.written) >= len(written), what=lambda: f"{self.written}\n{self.site.logs()[-3000:]}"
        )
        wait_for_all(self.site)
        return self.written == sorted(written)


@pytest.fixture
def case(site):
    with sender(site) as app:
        yield Case(site, app)


def test_project_has_the_driver_that_it_asked_for(site, case):
    assert case.app.send_task("driver").get(60) == site.driver


@pytest.mark.parametrize(
    ("way", "times"), [("task", 1), ("atomic_task", 0), ("atomic_kind", 0), ("autocommit_kind", 5), ("kind", 5)]
)
def test_write_before_an_exception(case, way, times):
    assert (case.run(f"{way}.add_and_raise"), case.written) == ("handler_error", ["10"] * times)


@pytest.mark.parametrize("way", ["task", "atomic_task", "atomic_kind", "autocommit_kind"])
def test_invoice_that_is_paid_before_a_retry_gets_one_receipt(case, way):
    assert case.run(f"{way}.pay") == "completed"
    assert case.comes_to("paid", "receipt")


@pytest.mark.parametrize(
    ("way", "times"), [("task", 1), ("atomic_task", 0), ("atomic_kind", 0), ("autocommit_kind", 5), ("kind", 0)]
)
def test_alert_before_an_exception(case, way, times):
    assert (case.run(f"{way}.alert"), case.written) == ("handler_error", ["alert"] * times)


@atomic
def test_session_and_orm_share_one_transaction(case, way):
    case.add_row()
    assert (case.run(f"{way}.update_both_ways"), case.total) == ("completed", 11)


@pytest.mark.parametrize("body", ["update_both_ways", "pay"])
def test_kind_that_mixes_the_two_ways_is_refused_with_both_choices(site, case, body):
    case.add_row()
    job = site.wait(case.start(f"kind.{body}"))
    assert (job.state, job.attempt, job.error["code"], case.total) == ("failed", 1, "mixed_writes", 0)
    assert "atomic=True" in job.error["detail"]
    assert "atomic=False" in job.error["detail"]


def test_kind_that_only_reads_through_the_orm_may_call_others(case):
    assert (case.run("kind.read_and_call"), case.written) == ("completed", ["saw 0"])


@atomic
def test_nested_atomic_is_a_savepoint_and_closing_the_connection_loses_nothing(case, way):
    assert (case.run(f"{way}.nested"), case.written) == ("completed", ["after", "before", "last"])


@atomic
def test_on_commit_runs_after_the_real_commit_and_cannot_fail_the_job(case, way):
    assert case.run(f"{way}.call_back") == "completed"
    assert case.comes_to("completed, in a transaction: False")


@atomic
@pytest.mark.parametrize("how", ["COMMIT", "ROLLBACK", "commit", "rollback"])
def test_nothing_is_written_around_the_fence(case, way, how):
    assert (case.run(f"{way}.end_the_transaction", how=how), case.written) == ("unfenced_commit", [])


@atomic
@pytest.mark.parametrize("when", ["at once", "at the commit"])
def test_broken_constraint_fails_the_job_and_leaves_the_connection_usable(case, way, when):
    assert (case.run(f"{way}.break_a_constraint", when=when), case.written) == ("handler_error", [])
    assert (case.run("kind.receipt", what="next"), case.written) == ("completed", ["next"])


def test_step_commits_the_orms_writes_once_and_an_unfinished_one_never(case):
    assert (case.run("atomic_kind.steps"), case.written) == ("completed", ["end", "step"])


def test_shared_session_reads_as_any_other(case):
    assert (case.run("atomic_kind.read_with_the_session"), case.written) == ("completed", ["[[1], 1, 2, 3]"])


@atomic
@pytest.mark.parametrize("fault", ["killed", "frozen", "cut off"])
def test_writes_and_calls_happen_once_under_a_fault(site, case, way, fault):
    """The second attempt needs the row that the first has locked, so a frozen one's connection must be ended."""
    case.add_row()
    gate = Gate(site)
    id = case.start(f"{way}.held", gate=str(gate.path))
    first = gate.reached()
    assert (case.written, case.total) == (["row"], 0)
    if fault == "cut off":
        site.sql("SELECT pg_terminate_backend(pid) FROM pg_locks WHERE relation = 'effects'::regclass")
        gate.open(attempt=1)
    else:
        os.kill(first, signal.SIGKILL if fault == "killed" else signal.SIGSTOP)
    try:
        gate.reached(attempt=2)
        gate.open()
    finally:
        if fault == "frozen":
            os.kill(first, signal.SIGCONT)
    assert case.finish(id) == "completed"
    assert (case.comes_to("row", "call", "end", "callback"), case.total) == (True, 10)
    is_noticed = (fault, way) == ("cut off", "atomic_kind")
    assert attempts(site, site.job(id))[0].error["code"] == ("database_error" if is_noticed else "worker_lost")


@atomic
@pytest.mark.parametrize(("fault", "tries"), [(Proxy.lose_answer, 1), (Proxy.lose_request, 2)])
def test_commit_in_doubt_takes_effect_once(site, case, way, fault, tries):
    lost = fault(site.proxy, b"COMMIT", after=b'INSERT INTO "effects"')
    id = case.start(f"{way}.receipt", what="once")
    assert (case.finish(id), case.written, lost.is_set()) == ("completed", ["once"], True)
    assert len(attempts(site, site.job(id))) == tries


@atomic
@pytest.mark.parametrize("times", [1, 2])
def test_connection_that_breaks_while_the_transaction_opens_costs_no_attempt(site, case, way, times):
    lost = [site.proxy.lose_answer(b"SAVEPOINT sa_", after=b"sirius_tasks_guard") for _ in range(times)]
    id = case.start(f"{way}.receipt", what="once")
    assert (case.finish(id), case.written, site.job(id).attempt) == ("completed", ["once"], 1)
    assert all(each.is_set() for each in lost)


def test_step_whose_commit_got_no_answer_goes_on(site, case):
    lost = site.proxy.lose_answer(b"COMMIT", after=b'INSERT INTO "effects"')
    id = case.start("atomic_kind.steps")
    assert (case.finish(id), case.written, lost.is_set()) == ("completed", ["end", "step"], True)
    assert site.job(id).attempt == 2


@pytest.mark.parametrize(
    ("then", "written"),
    [("commit", ["apply_async", "delay", "order"]), ("die", ["apply_async", "delay", "order"]), ("roll back", [])],
)
def test_delay_on_commit_is_stored_with_the_callers_transaction(site, case, then, written):
    gate = Gate(site)
    id = case.start("view", then=then, gate=str(gate.path))
    gate.reached()
    assert count_jobs(site, "ended_at IS NULL") == 1
    gate.open()
    assert (case.finish(id), case.written) == ("worker_lost" if then == "die" else "completed", written)
