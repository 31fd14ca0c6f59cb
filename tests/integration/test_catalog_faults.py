"""A catalog change whose worker dies, freezes or is cancelled at each step, and notifications on a failing RabbitMQ."""

from contextlib import contextmanager

import kombu
import pytest
from sqlalchemy import text

from sirius_tasks.catalog.notifications import queues
from sirius_tasks.catalog.templates.follow import NotPrivate, follow
from sirius_tasks.core.errors import Conflict
from sirius_tasks.core.settings import Settings
from sirius_tasks.jobs import cancel_job
from tests.support.catalog import SYNC_QUEUE, Catalog, counts, kept, scripts, take, template, templates
from tests.support.proxy import Proxy
from tests.support.servers import Redis
from tests.support.waiting import wait_until

OLD, NEW = templates(A="1", B="1"), templates(A="2", C="2")


def view(files):
    return {name.removesuffix(".yaml"): content for name, content in files.items()}


@pytest.fixture(scope="module")
def running(module_site):
    with Redis() as broker, Proxy(module_site.redis.url) as proxy:
        # A broker of its own, which goes on while Valkey is paused.
        module_site.set(LEASE_SECONDS=2, BROKER_URL=broker.url, NOTIFY_URL=broker.url)
        catalog = Catalog(module_site)
        catalog.proxy = proxy
        catalog.workers = [module_site.worker(concurrency=1, VALKEY_URL=proxy.url, wait=False) for _ in range(2)]
        yield catalog


@pytest.fixture
def catalog(running):
    for worker in running.workers:
        worker.wait_ready()
    running.reset().sync(OLD)
    running.notifications()
    return running


@contextmanager
def before_the_plan(catalog):
    with catalog.site.engine.begin() as connection:
        connection.execute(text("LOCK sirius_tasks.catalog_blobs IN EXCLUSIVE MODE"))
        yield lambda: catalog.site.sql(
            "SELECT 1 FROM pg_locks WHERE NOT granted AND relation = 'sirius_tasks.catalog_blobs'::regclass"
        )


@contextmanager
def before_activation(catalog):
    catalog.valkey.client_pause(120_000, all=False)
    try:
        yield lambda: catalog.site.sql("SELECT 1 FROM sirius_tasks.catalog_generations WHERE number IS NULL")
    finally:
        catalog.valkey.client_unpause()


@contextmanager
def before_the_record(catalog):
    with catalog.site.engine.begin() as connection:
        connection.execute(text("LOCK sirius_tasks.catalog_values IN EXCLUSIVE MODE"))
        yield lambda: catalog.valkey.exists("template:standard:C")


@contextmanager
def held(catalog, step):
    """Starts a sync, and holds it at a step. Gives the job and its worker."""
    with step(catalog) as reached:
        job = catalog.submit("templates.sync", NEW, name="upstream")
        wait_until(reached, what=catalog.site.logs)
        name = catalog.site.job(job).worker
        yield job, next(worker for worker in catalog.workers if worker.name in name)


@pytest.mark.parametrize("fault", ["kill", "freeze"])
@pytest.mark.parametrize("step", [before_the_plan, before_activation, before_the_record])
def test_a_successor_finishes_the_change_as_one_generation(catalog, step, fault):
    with held(catalog, step) as (job, worker):
        getattr(worker, fault)()
    assert counts(catalog.site.wait(job, "completed").result) == [1, 1, 1, 0]
    assert catalog.notifications()
    assert (catalog.agent_view(), catalog.actions("templates")) == (view(NEW), ["sync", "sync"])
    if fault == "kill":
        worker.start(wait=False)
        return
    catalog.sync(templates(A="3"))
    later = catalog.dump()
    (other,) = set(catalog.workers) - {worker}
    catalog.notifications()
    other.freeze()
    worker.thaw()
    assert catalog.run("templates.audit")["action"] == "unchanged"  # its one slot is past the old attempt
    other.thaw()
    assert catalog.dump() == later


@pytest.mark.parametrize("lose", ["lose_request", "lose_answer"])
def test_a_connection_cut_at_activation_leaves_one_generation(catalog, lose):
    sprung = getattr(catalog.proxy, lose)(b"EVAL")
    assert counts(catalog.sync(NEW)) == [1, 1, 1, 0]
    assert sprung.is_set()
    assert (catalog.agent_view(), catalog.actions("templates")) == (view(NEW), ["sync", "sync"])


def test_an_edit_between_plan_and_activation_is_not_overwritten(catalog):
    with held(catalog, before_the_plan) as (job, _):
        edited = catalog.write_as_ui("A", kind="standard")
    assert kept(catalog.site.wait(job, "completed").result) == ["A"]
    assert catalog.agent_view() == view(NEW) | {"A": edited}


def test_cancelling_works_before_the_boundary_and_is_refused_after_it(catalog):
    with held(catalog, before_the_plan) as (job, _), catalog.site.transaction() as session:
        cancel_job(session, job.id)
    catalog.site.wait(job, "cancelled")
    assert (catalog.agent_view(), catalog.notifications()) == (view(OLD), [])
    with (
        held(catalog, before_activation) as (job, _),
        catalog.site.transaction() as session,
        pytest.raises(Conflict) as caught,
    ):
        cancel_job(session, job.id)
    assert caught.value.code == "cancel_too_late"
    catalog.site.wait(job, "completed")
    assert catalog.agent_view() == view(NEW)


def test_no_notification_is_lost_to_a_rabbitmq_that_is_down_or_restarts(site, rabbitmq):
    site.set(NOTIFY_URL=rabbitmq.url)
    with Proxy(rabbitmq.url) as proxy:
        site.worker(NOTIFY_URL=proxy.url)
        catalog = Catalog(site)
        proxy.refusing = True
        for name in "AB":
            upload = site.wait(catalog.submit("templates.upload", content=template(name).decode()), "completed")
        wait_until(lambda: all(job.error for job in catalog.jobs("templates.notify")))
        assert catalog.ingest(scripts(a="1"))["added"] == 1
        proxy.refusing = False
        messages = {message["template_id"]: message for message in catalog.notifications()}
        assert messages.keys() == {"A", "B"}
        assert (messages["B"]["job_id"], messages["B"]["triggered_by"]) == (str(upload.id), "test")
        mirrored = sorted((each["command"], each["template_id"]) for each in take(rabbitmq.url, "engine.commands"))
        assert mirrored == [("internal:template upload", "A"), ("internal:template upload", "B")]

        assert catalog.run("templates.audit")["notified_again"] is False
        catalog.run("templates.delete", id="A")
        wait_until(lambda: all(job.ended for job in catalog.jobs("templates.notify")))
        rabbitmq.restart()
        catalog.fire("templates.canary")
        assert wait_until(lambda: take(rabbitmq.url))[0]["action"] == "notify_agents"
        catalog.notifications()

        rabbitmq.wipe([SYNC_QUEUE])
        with kombu.Connection(rabbitmq.url) as connection:
            connection.default_channel.queue_declare(SYNC_QUEUE, durable=True, auto_delete=False)
            catalog.run("templates.notify")
            assert connection.default_channel.queue_declare(SYNC_QUEUE, passive=True)[1:] == (1, 0)


def test_follow_works_on_rabbitmq_until_a_real_consumer_joins(rabbitmq, valkey_url, tmp_path):
    rabbitmq.wipe([SYNC_QUEUE])
    updates = follow(Settings(home=tmp_path, valkey_url=valkey_url, notify_url=rabbitmq.url), tmp_path / "agent")
    with queues.connect(rabbitmq.url) as connection:
        queues.publish(connection, SYNC_QUEUE, [{"action": "notify_agents"}])
        assert [next(updates)["notification"] for _ in range(2)] == [None, {"action": "notify_agents"}]
        connection.default_channel.basic_consume(SYNC_QUEUE, callback=print)
        with pytest.raises(NotPrivate):
            next(updates)


def test_a_message_that_no_queue_took_is_not_reported_as_sent(rabbitmq, monkeypatch):
    monkeypatch.setattr(queues, "declare", lambda *_: None)  # as if the queue vanished right after it
    with pytest.raises(queues.BrokerDown, match="vanished"), queues.connect(rabbitmq.url) as connection:
        queues.publish(connection, SYNC_QUEUE, [{}])
