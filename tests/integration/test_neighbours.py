"""An ordinary Celery app shares our broker, and a queue named `default`. Neither disturbs the other."""

import importlib.util
import time
from collections import Counter
from contextlib import ExitStack

import pytest
import redis
from celery import chain

from tests.support.engine import count_jobs, enqueue_many, prepare, wait_for_all
from tests.support.site import open_site
from tests.support.waiting import wait_until

COUNTDOWN = 60

NEIGHBOUR = """
from celery import Celery

app = Celery("shop", broker={broker!r}, set_as_current=False)
app.conf.update(task_default_queue="default", worker_send_task_events=True)

def record(what):
    with open({ledger!r}, "a") as ledger:
        print(what, file=ledger)

@app.task(name="add", shared=False)
def add(total, number):
    record(f"add-{{total}}-{{number}}")
    return total + number

@app.task(name="stumble", bind=True, shared=False)
def stumble(self, total):
    if self.request.retries < 2:
        raise self.retry(countdown=0.2)
    record(f"stumbled-{{total}}")

@app.task(name="note", shared=False)
def note(what):
    record(what)
"""


class Neighbourhood:
    def __init__(self, site):
        self.site, self.ledger = site, site.folder / "ledger"
        self.ledger.touch()
        source = site.folder / "shop.py"
        source.write_text(NEIGHBOUR.format(broker=site.settings["BROKER_URL"], ledger=str(self.ledger)))
        spec = importlib.util.spec_from_file_location("shop", source)
        self.shop = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(self.shop)
        command = ["-m", "celery", "-A", "shop", "worker", "-n", "shop@test", "-c", 1, "-l", "info", "--without-mingle"]
        self.theirs = site.start(
            "shop",
            command,
            lambda worker: "ready." in worker.log(),
        )
        self.shop.note.apply_async(["delayed"], countdown=COUNTDOWN)
        if site.settings["BROKER_URL"].startswith("redis"):
            # A worker looks for overdue messages when it starts, and then only every 100 seconds. So make the message
            # that their worker holds older than our visibility timeout now, before ours starts.
            with redis.Redis.from_url(site.settings["BROKER_URL"]) as broker:
                [tag] = wait_until(lambda: broker.zrange("unacked_index", 0, -1))
                broker.zincrby("unacked_index", -COUNTDOWN, tag)
        self.ours = site.worker("-Q", "default,sirius_tasks.submit")

    def ran(self):
        return Counter(self.ledger.read_text().split())


@pytest.fixture(scope="module")
def neighbourhoods(tmp_path_factory, postgres, _rabbitmq):
    """Both brokers at once, so that their countdowns run side by side."""
    if not _rabbitmq.alive:
        _rabbitmq.start()
    _rabbitmq.wipe()
    with ExitStack() as stack:
        found = {}
        for broker, settings in {"redis": {}, "rabbitmq": {"BROKER_URL": _rabbitmq.url}}.items():
            site = stack.enter_context(open_site(tmp_path_factory.mktemp(broker), postgres))
            found[broker] = Neighbourhood(prepare(site, **settings))
            stack.callback(found[broker].shop.app.close)
        yield found
    _rabbitmq.wipe(["default"])


@pytest.fixture(params=["redis", "rabbitmq"])
def street(request, neighbourhoods):
    return neighbourhoods[request.param]


def test_neither_app_loses_or_receives_the_others_messages(street):
    shop, site = street.shop, street.site
    for number in range(20):
        chain(shop.add.s(100 * number, 1), shop.add.s(2), shop.stumble.s(), app=shop.app).delay()
        site.enqueue("test.write")
        arguments = {"client": "shop", "kind": "test.write", "key": str(number)}
        shop.app.send_task("sirius_tasks.submit", kwargs=arguments, queue="sirius_tasks.submit")
    expected = {f"add-{n}-1" for n in range(0, 2000, 100)} | {f"add-{n + 1}-2" for n in range(0, 2000, 100)}
    expected |= {f"stumbled-{n + 3}" for n in range(0, 2000, 100)}
    wait_until(
        lambda: expected <= street.ran().keys() and count_jobs(site, "state = 'completed'") == 40, 120, site.logs
    )
    assert set(street.ran().values()) == {1}
    assert site.sql("SELECT count(*) FROM effects") == [(40,)]
    assert "Dropped" not in street.ours.log()
    assert "unregistered" not in street.theirs.log()


def test_each_app_answers_only_its_own_inspect_and_sends_only_its_own_events(street):
    shop, site, seen = street.shop, street.site, []
    assert list(wait_until(shop.app.control.inspect(timeout=2).ping)) == ["shop@test"]
    status = site.start("status", ["-m", "celery", "-A", "sirius_tasks", "status", "--timeout", 3], wait=False)
    assert status.wait() == 0, status.log()
    assert (street.ours.name in status.log(), "shop@test" in status.log()) == (True, False)

    def on_event(event):
        seen.append(event)
        if len(seen) == 1:
            enqueue_many(site, "test.echo", [{}] * 3)
            wait_for_all(site)
            time.sleep(0.5)  # our events are sent in batches
            shop.note.delay("last")
        receiver.should_stop = event["type"] == "task-succeeded"

    with shop.app.connection_for_read() as connection:
        receiver = shop.app.events.Receiver(connection, handlers={"*": on_event})
        receiver.capture(wakeup=True)
    assert {event["hostname"] for event in seen} == {"shop@test"}


def test_its_task_with_a_countdown_of_a_minute_runs_once(street):
    wait_until(lambda: street.ran()["delayed"], 120)
    street.shop.note.delay("after")
    wait_until(lambda: street.ran()["after"])
    assert street.ran()["delayed"] == 1
