"""Ways in which a handler's effects could get around the fence, and do not."""

import os
import signal
import sys

import psutil
import pytest

from tests.support import trouble
from tests.support.engine import Gate, effects, enqueue_many, prepare
from tests.support.proxy import Proxy
from tests.support.waiting import wait_until

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands orphans to an ancestor")


@pytest.fixture(scope="module")
def requests():
    return []


@pytest.fixture(scope="module")
def site(module_site, requests):
    with Proxy(module_site.settings["DATABASE_URL"], requests.append) as proxy:
        prepare(module_site, IMPORTS=trouble.__name__).worker(concurrency=1, DATABASE_URL=proxy.url)
        yield module_site


@pytest.mark.parametrize("how", [{}, {"swallow": True}, {"raw": True, "swallow": True}])
@pytest.mark.parametrize(
    "statements",
    [
        ["COMMIT"],
        ["end"],
        ["COMMIT AND CHAIN"],
        ["SELECT 1; commit; BEGIN"],
        ["ROLLBACK"],
        ["ROLLBACK", "BEGIN", "COMMIT"],
        ["SET CONSTRAINTS ALL IMMEDIATE", "COMMIT"],
        ["RESET ALL", "ROLLBACK"],
    ],
    ids=" / ".join,
)
def test_nothing_is_committed_by_or_after_commit_or_rollback_sent_as_sql(site, statements, how):
    job = site.wait(site.enqueue("trouble.sql", {"statements": statements, **how}))
    assert (job.state, job.attempt, job.error["code"], effects(site, job)) == ("failed", 1, "unfenced_commit", [])


@pytest.mark.parametrize(
    "statements",
    [
        ["SET CONSTRAINTS ALL IMMEDIATE", "SET CONSTRAINTS ALL DEFERRED"],
        ["SAVEPOINT mine", "RELEASE mine"],
        ["PREPARE mine AS SELECT 1", "EXECUTE mine"],
        ["SELECT 1", "DEALLOCATE ALL"],
    ],
    ids=" / ".join,
)
def test_other_sql_about_the_transaction_or_the_connection_works_in_job_after_job(site, statements):
    for job in map(site.wait, enqueue_many(site, "trouble.sql", [{"statements": statements}] * 2)):
        assert (job.error, job.attempt, effects(site, job)) == (None, 1, ["before", "after", "after"])


def test_raw_cursor_outlives_a_checkpoint_and_results_can_be_streamed(site):
    job = site.wait(site.enqueue("trouble.cursor"), "completed")
    assert (job.result, effects(site, job)) == (15, ["first", "second"])


def test_job_with_one_insert_takes_three_round_trips(site, requests):
    site.wait(site.enqueue("trouble.sql", {"statements": []}))
    requests.clear()
    site.wait(site.enqueue("trouble.sql", {"statements": []}))
    in_its_transaction = (b"BEGIN ISOLATION LEVEL READ COMMITTED READ WRITE", b"SAVEPOINT", b"effects", b"complete_and")
    assert sum(any(word in request for word in in_its_transaction) for request in requests) == 3


@linux_only
def test_subprocesses_end_when_their_pool_process_is_killed(site, tmp_path):
    gate = Gate(site)
    job = site.enqueue("trouble.children", {"pids": str(tmp_path / "pids"), **gate.payload})
    os.kill(gate.reached(), signal.SIGKILL)
    assert site.wait(job, "completed").result == []


@linux_only
def test_subprocesses_end_when_the_workers_main_process_is_killed(site, tmp_path):
    gate, [worker] = Gate(site), site.processes
    site.enqueue("trouble.children", {"pids": str(tmp_path / "pids"), **gate.payload})
    pids = [gate.reached(), *map(int, (tmp_path / "pids").read_text().split())]
    assert set(pids) <= {process.pid for process in worker.family()}
    psutil.Process(worker.pid).kill()
    wait_until(lambda: not worker.family(), 20)
    worker.start()
