"""Jobs from plain Celery clients: what such a client can send, and users' code that misbehaves on the way."""

import os

import psutil
import pytest
from celery import Celery, chain, chord, group

from sirius_tasks.jobs import counters, find_jobs, waiting_submissions
from tests.support.engine import count_jobs, prepare
from tests.support.waiting import wait_until

KINDS = """
import os, signal, time
from pathlib import Path
from marshmallow import INCLUDE, Schema, pre_load
from sirius_tasks import job

def misbehave(payload):
    flag = Path(payload["flag"])
    with open(f"{flag}.pids", "a") as pids:
        print(os.getpid(), file=pids)
    while not flag.exists():
        if payload.get("die"):
            os.kill(os.getpid(), signal.SIGKILL)
        try:
            time.sleep(0.02)
        except Exception:
            pass

class Slow(Schema):
    class Meta:
        unknown = INCLUDE

    @pre_load
    def wait(self, payload, **_):
        misbehave(payload)
        return payload

job("slow.schema", timeout=1, payload=Slow)(lambda run: None)
job("slow.key", timeout=1, concurrency_key=lambda payload: misbehave(payload) or "key")(lambda run: None)
job("slow.hook", timeout=1, on_submit=lambda session, job: misbehave(job.payload))(lambda run: None)
"""


@pytest.fixture(scope="module")
def site(module_site):
    (module_site.folder / "slow_kinds.py").write_text(KINDS)
    module_site.main = prepare(module_site, IMPORTS="tests.support.kinds,slow_kinds").worker()
    return module_site


@pytest.fixture(scope="module")
def app(site):
    with Celery(broker=site.settings["BROKER_URL"], backend="cache+memory://", set_as_current=False) as app:
        yield app


def message(app, client, kind="test.echo", key="1", payload=None, **options):
    arguments = {"client": client, "kind": kind, "key": key, "payload": payload}
    return app.signature("sirius_tasks.submit", kwargs=arguments, queue="sirius_tasks.submit", **options)


def jobs_of(site, client, count=1):
    def found():
        with site.transaction() as session:
            return find_jobs(session, client=client)

    wait_until(lambda: len(found()) >= count, what=site.logs)
    return found()


def refusals(site):
    with site.transaction() as session:
        return counters(session)["refused_submissions"]


@pytest.mark.parametrize(
    ("kind", "die"), [("slow.schema", False), ("slow.key", False), ("slow.hook", False), ("slow.hook", True)]
)
def test_users_code_that_hangs_or_dies_holds_up_nothing_and_loses_no_message(site, app, tmp_path, kind, die):
    client, flag = f"{kind}-{die}", tmp_path / "flag"
    message(app, client, kind, payload={"flag": str(flag), "die": die}).delay()
    wait_until((tmp_path / "flag.pids").exists)
    message(app, f"beside-{client}", "test.sum", payload={"numbers": [1, 2]}).delay()
    assert site.wait(*jobs_of(site, f"beside-{client}")).result == {"sum": 3}
    assert count_jobs(site, f"client = '{client}'") == 0
    with site.transaction() as session:
        assert waiting_submissions(session) == 1

    site.redis.wipe()  # the message was acknowledged, so it must be safe in the database
    flag.touch()
    assert site.wait(*jobs_of(site, client)).state == "completed"
    pids = set(map(int, (tmp_path / "flag.pids").read_text().split()))
    assert not pids & {site.main.pid, os.getpid()}
    assert pids & {child.pid for child in psutil.Process(site.main.pid).children()}
    assert site.sql("SELECT FROM sirius_tasks.job_submissions") == []


def test_steps_that_could_never_follow_are_refused_with_the_whole_message(site, app):
    before, other = refusals(site), app.signature("shop.thank", queue="shop")
    chain(message(app, "chain"), other, app=app).delay()
    chord([message(app, "chord"), message(app, "chord", key="2")], other, app=app).delay()
    message(app, "link").apply_async(link=other)
    message(app, "link_error").apply_async(link_error=other)
    wait_until(lambda: refusals(site) == before + 5, what=site.logs)
    assert site.logs().count("after=[jobs]") == 5
    assert count_jobs(site, "client IN ('chain', 'chord', 'link', 'link_error')") == 0


def test_group_stores_each_of_its_jobs(site, app):
    group([message(app, "group", key=str(key)) for key in range(3)], app=app).delay()
    assert [site.wait(job).state for job in jobs_of(site, "group", 3)] == ["completed"] * 3


def test_kind_that_is_called_by_its_name_becomes_one_job_under_the_task_id(site, app):
    for _ in range(2):
        app.send_task("test.sum", kwargs={"numbers": [4, 5]}, queue="sirius_tasks.submit", task_id="call-1")
    [job] = jobs_of(site, "celery")
    assert (site.wait(job).result, job.key) == ({"sum": 9}, "call-1")
    wait_until(lambda: not site.sql("SELECT FROM sirius_tasks.job_submissions"))
    assert len(jobs_of(site, "celery")) == 1


@pytest.mark.parametrize(("kind", "payload"), [("test.echo", {}), ("test.sum", {"numbers": [1]})])
def test_message_with_a_countdown_that_is_sent_again_gives_the_same_job(site, app, kind, payload):
    before, client = refusals(site), f"again-{kind}"
    for key in ("1", "1", "2"):
        message(app, client, kind, key, payload).apply_async(countdown=3600)
    second, first = jobs_of(site, client, 2)
    assert (first.key, second.key, refusals(site)) == ("1", "2", before)
    assert 3500 < (first.run_at - first.created_at).total_seconds() <= 3600


def test_message_that_expires_gives_its_job_that_deadline(site, app):
    message(app, "expiring").apply_async(countdown=3600, expires=7200)
    [job] = jobs_of(site, "expiring")
    assert 3590 < (job.deadline_at - job.run_at).total_seconds() < 3610
