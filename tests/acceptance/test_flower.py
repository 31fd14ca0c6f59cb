"""Flower shows jobs, and not the messages that wake workers."""

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.browser import new_browser
from tests.support.ports import free_port
from tests.support.processes import listening
from tests.support.waiting import wait_until

NO_LONG_TIMERS = "const later = setTimeout; setTimeout = (run, ms, ...rest) => ms >= 5000 ? 0 : later(run, ms, ...rest)"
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
    if run.payload.get("protect"):
        run.commit(protect=True)
    time.sleep(600)
"""

OWN_KIND = """
import os, time
from sirius_tasks import job

job("flower.own", queue="own", attempts=1)(lambda run: time.sleep(run.payload.get("seconds", 0)) or os.getpid())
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
    (module_site.folder / "flower_own.py").write_text(OWN_KIND)
    module_site.set(IMPORTS="flower_kinds", VALKEY_URL=None, FLOWER_AUTH=f"operator:{PASSWORD}")
    module_site.worker()
    with start_flower(module_site, ["sirius_tasks", "flower"], IMPORTS="flower_kinds,flower_own") as flower:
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


@pytest.fixture
def page(flower, chromium):
    credentials = {"username": "operator", "password": PASSWORD}
    with new_browser(chromium, str(flower.base_url), http_credentials=credentials) as context:
        # Five seconds after a click, Flower hides its message and may reload the page, which would race with the test.
        context.add_init_script(NO_LONG_TIMERS)
        yield context.new_page()


def click_and_read(page, selector):
    """The message that Flower shows after a click."""
    page.evaluate("document.querySelectorAll('.toast').forEach(toast => toast.remove())")
    page.locator(selector).click()
    return page.locator(".toast-body").last.text_content()


def test_browser_shows_a_job_waiting_running_and_failed_and_its_buttons_stop_them(module_site, flower, page):
    waiting = module_site.enqueue("flower.works", delay=3600)
    running, failed = module_site.enqueue("flower.waits"), module_site.enqueue("flower.fails")
    states = {waiting.id: "RECEIVED", running.id: "STARTED", failed.id: "FAILURE"}
    for job in (waiting, running, failed):
        shown(flower, job, states[job.id])
    page.goto("/tasks")
    for id, state in states.items():
        expect(page.locator("tr", has=page.locator(f"a[href$='{id}']"))).to_contain_text(state)

    page.goto(f"/task/{failed.id}")
    expect(page.locator("#task-page")).to_contain_text('raise PermanentError("It cannot be done.")')
    for job, button in ((waiting, "#task-revoke"), (running, "#task-terminate")):
        page.goto(f"/task/{job.id}")
        assert click_and_read(page, button) == f"Revoked '{job.id}'"
        assert module_site.wait(job).state == "cancelled"
        shown(flower, job, "REVOKED")


def test_browser_is_told_when_a_job_can_no_longer_be_revoked(module_site, flower, page):
    job = module_site.enqueue("flower.waits", {"protect": True})
    wait_until(lambda: module_site.job(job).protected)
    shown(flower, job, "STARTED")
    page.goto(f"/task/{job.id}")
    assert "past its protected boundary" in click_and_read(page, "#task-terminate")
    module_site.sql("UPDATE sirius_tasks.jobs SET protected = false WHERE id = :id", id=job.id)
    assert click_and_read(page, "#task-terminate") == f"Revoked '{job.id}'"
    module_site.wait(job, "cancelled")


def test_buttons_of_a_workers_page_do_what_they_say(module_site, flower, page):
    worker = module_site.worker(concurrency=1, IMPORTS="flower_kinds,flower_own")

    def slots():
        return module_site.sql("SELECT slots FROM sirius_tasks.job_workers WHERE name = :name", name=worker.name)[0][0]

    running = module_site.enqueue("flower.own", {"seconds": 600})
    shown(flower, running, "STARTED")
    inspected = {"refresh": 1, "workername": worker.name}
    wait_until(lambda: flower.get("/api/workers", params=inspected).json().get(worker.name, {}).get("active"))
    page.goto(f"/worker/{worker.name}")
    page.locator("#worker-tab-tasks").click()
    expect(page.locator(f"#tab-tasks a[href$='{running.id}']")).to_be_visible()
    flower.post(f"/api/task/revoke/{running.id}").raise_for_status()
    module_site.wait(running)

    page.locator("#worker-tab-limits").click()
    row = page.locator("#limits-table tr", has_text="flower.own")
    for field in row.locator("input").all():
        field.fill("1")
    assert "rate=Rate(" in click_and_read(page, "[id^='task-rate-limit-flower.own']")
    assert "time out after 1 s" in click_and_read(page, "[id^='task-timeout-hard-flower.own']")
    assert module_site.wait(module_site.enqueue("flower.own", {"seconds": 600})).error["code"] == "timeout"

    page.locator("#worker-tab-pool").click()
    for field in ("#min-autoscale", "#max-autoscale"):
        page.locator(field).fill("2")
    assert "Autoscale not enabled" in click_and_read(page, "#worker-pool-autoscale")
    for button, size in (("#worker-pool-grow", 2), ("#worker-pool-shrink", 1)):
        click_and_read(page, button)
        wait_until(lambda size=size: slots() == size, what=worker.log)

    before = module_site.wait(module_site.enqueue("flower.own")).result
    page.locator("#worker-group").click()
    assert "Restarting" in click_and_read(page, "#worker-pool-restart")
    wait_until(lambda: module_site.wait(module_site.enqueue("flower.own")).result != before, what=worker.log)

    page.locator("#worker-group").click()
    click_and_read(page, "#worker-shutdown")
    assert worker.wait() == 0


def test_flower_that_starts_late_shows_the_jobs_that_are_already_waiting(module_site, flower):
    waiting = module_site.enqueue("flower.works", delay=3600)
    shown(flower, waiting, "RECEIVED")
    with start_flower(module_site, ["sirius_tasks", "flower"]) as late:
        assert shown(late, waiting, "RECEIVED")["name"] == "flower.works"
    module_site.processes[-1].kill()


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
