"""Flower shows jobs, and not the messages that wake workers."""

import httpx
import pytest

from sirius_tasks.operations.binaries import free_port
from tests.support.processes import listening
from tests.support.waiting import wait_until

PASSWORD = "flower-" + "password"
MARK = "only-in-the-payload"

KINDS = """
import time
from sirius_tasks import PermanentError, job

@job("flower.works")
def works(run):
    return run.payload

@job("flower.fails")
def fails(run):
    raise PermanentError("It cannot be done.")

@job("flower.stumbles")
def stumbles(run):
    if run.attempt == 1:
        raise OSError("Not yet.")

@job("flower.waits")
def waits(run):
    time.sleep(600)
"""


def start_flower(site, command, **options):
    port = free_port()
    site.start("flower", ["-m", *command, f"--port={port}"], lambda _: listening(port), **options)
    return httpx.Client(base_url=f"http://127.0.0.1:{port}", auth=("operator", PASSWORD), timeout=60)


def wait_until_it_listens(site, flower):
    """Events that are sent before Flower has bound its queue reach nobody."""

    def sees_a_job():
        site.wait(site.enqueue("flower.works"))
        return flower.get("/api/tasks").json()

    wait_until(sees_a_job, what=site.logs, interval=0.2)


def shown(flower, job, state):
    def task():
        return flower.get("/api/tasks").json().get(str(job.id), {})

    wait_until(lambda: task().get("state") == state, what=task)
    return task()


@pytest.fixture(scope="module")
def flower(module_site):
    (module_site.folder / "flower_kinds.py").write_text(KINDS)
    module_site.set(IMPORTS="flower_kinds", VALKEY_URL=None, FLOWER_AUTH=f"operator:{PASSWORD}")
    module_site.worker()
    with start_flower(module_site, ["sirius_tasks", "flower"]) as flower:
        wait_until_it_listens(module_site, flower)
        yield flower


def test_each_job_is_shown_under_its_id_with_its_outcome_and_nothing_else_is(module_site, flower):
    works, fails, stumbles = (
        module_site.enqueue(f"flower.{kind}", {"text": MARK}) for kind in ("works", "fails", "stumbles")
    )
    assert shown(flower, works, "SUCCESS")["name"] == "flower.works"
    assert "It cannot be done." in shown(flower, fails, "FAILURE")["exception"]
    assert shown(flower, stumbles, "SUCCESS")["retries"] == 1

    tasks = flower.get("/api/tasks")
    assert MARK not in tasks.text
    assert set(tasks.json()) <= {str(id) for (id,) in module_site.sql("SELECT id FROM sirius_tasks.jobs")}
    assert "flower.works" in flower.get(f"/task/{works.id}").text


@pytest.mark.parametrize("query", ["", "?terminate=true&signal=SIGKILL"])
def test_revoking_cancels_a_running_job(module_site, flower, query):
    job = module_site.enqueue("flower.waits")
    shown(flower, job, "STARTED")
    flower.post(f"/api/task/revoke/{job.id}{query}").raise_for_status()
    assert module_site.wait(job).state == "cancelled"
    shown(flower, job, "REVOKED")


def test_a_job_that_is_cancelled_while_it_waits_is_shown_as_revoked(module_site, flower):
    [(tomorrow,)] = module_site.sql("SELECT now() + interval '1 day'")
    job = module_site.enqueue("flower.works", run_at=tomorrow)
    flower.post(f"/api/task/revoke/{job.id}").raise_for_status()
    assert shown(flower, job, "REVOKED")["name"] == "flower.works"


@pytest.mark.parametrize("path", ["/", "/tasks", "/workers", "/broker", "/api/tasks", "/api/workers", "/metrics"])
def test_every_page_needs_the_password(flower, path):
    assert flower.get(path, auth=None).status_code == 401
    assert flower.get(path, auth=("operator", "wrong")).status_code == 401
    assert flower.get(path).status_code == 200


def test_flower_has_no_default_password(module_site, flower):
    process = module_site.start("flower", ["-m", "sirius_tasks", "flower"], wait=False, FLOWER_AUTH=None)
    assert process.wait() == 2
    assert "FLOWER_AUTH" in process.log()


def test_stock_flower_shows_and_revokes_jobs_on_rabbitmq(site, rabbitmq):
    (site.folder / "flower_kinds.py").write_text(KINDS)
    site.set(IMPORTS="flower_kinds", VALKEY_URL=None, BROKER_URL=rabbitmq.url)
    site.worker()
    stock = ["celery", "-A", "sirius_tasks", "flower", "--address=127.0.0.1", f"--basic-auth=operator:{PASSWORD}"]
    with start_flower(site, stock) as flower:
        wait_until_it_listens(site, flower)
        shown(flower, site.enqueue("flower.works"), "SUCCESS")
        job = site.enqueue("flower.waits")
        shown(flower, job, "STARTED")
        flower.post(f"/api/task/revoke/{job.id}").raise_for_status()
        shown(flower, job, "REVOKED")
        assert site.job(job).state == "cancelled"
