"""An adopted app on RabbitMQ, among the tools that its team already has."""

import json
import socket
from contextlib import suppress

import pytest
from amqp.exceptions import NotFound
from celery import chord
from celery.exceptions import TaskRevokedError

from sirius_tasks.jobs import pause_kind
from sirius_tasks.jobs.celery.adopted.messages import Message
from sirius_tasks.jobs.upkeep.task_cleaner import prune_tasks
from tests.adopted.watched_app import make_app
from tests.support.engine import count_jobs
from tests.support.waiting import wait_until

SECONDS = 60


@pytest.fixture(scope="module")
def site(module_site, _rabbitmq):
    """Before its worker starts, calls wait in PostgreSQL and in the broker."""
    if not _rabbitmq.alive:
        _rabbitmq.start()
    site, url = module_site, _rabbitmq.url
    site.set(BROKER_URL=url)
    site.variables |= {"TEST_WATCHED_BROKER_URL": url, "C_FORCE_ROOT": "1"}
    with site.in_process(), make_app(url) as app, make_app(url, adopted=False) as old:
        for priority in (1, 9, 5):
            app.send_task("echo", [priority], queue="watched.ranked", priority=priority)
        old.send_task("echo", ["old"], task_id="old")
        with old.connection_for_write() as connection:
            channel = connection.default_channel
            channel.basic_reject(wait_until(lambda: channel.basic_get("watched")).delivery_tag, requeue=True)
    command = ["-m", "celery", "-A", "tests.adopted.watched_app", "worker", "-c", 1, "-E", "-B", "-l", "info"]
    site.only_worker = site.start("worker", command, lambda worker: "Taking work" in worker.log())
    return site


@pytest.fixture
def app(site):
    with site.in_process(), make_app(site.settings["BROKER_URL"]) as app:
        yield app


def test_highest_priority_is_first_and_old_messages_and_beats_become_jobs(site, app):
    assert app.AsyncResult("old").get(SECONDS) == "old"
    query = "SELECT priority FROM sirius_tasks.jobs WHERE queue = 'watched.ranked' AND state = 'completed'"
    wait_until(lambda: len(site.sql(query)) == 3)
    assert site.sql(f"{query} ORDER BY started_at") == [(9,), (5,), (1,)]
    wait_until(lambda: count_jobs(site, "payload ->> 'args' ~ 'tick' AND state = 'completed'"))


def test_message_with_a_bad_header_is_kept_with_it_and_says_so(site, app):
    with app.producer_or_acquire() as producer:
        producer.publish([[1], {}, {}], routing_key="watched", headers={"task": "echo", "id": "bad", "eta": "soon"})
    [kept] = wait_until(lambda: site.sql("SELECT message FROM sirius_tasks.jobs WHERE task_id = 'read-bad'"))
    assert "soon" in Message.from_text(kept.message).headers["own_headers"]
    error = site.wait("read-bad", "failed").error
    assert (error["code"], "echo has a bad header" in error["detail"]) == ("undecodable_message", True)


def test_topic_gives_a_job_for_each_queue_that_is_bound(site, app):
    result = app.send_task("echo", [1], exchange="watched.feeds", routing_key="feed.news")
    query = "SELECT queue FROM sirius_tasks.jobs WHERE task_id = :id ORDER BY 1"
    assert (site.sql(query, id=result.id), result.get(SECONDS)) == ([("watched.feeds",), ("watched.news",)], 1)


def test_broadcast_in_a_transaction_is_sent_only_if_that_commits(site, app):
    def broadcast(value, **options):
        return app.send_task("echo", [value], queue="watched.everyone", **options)

    with site.transaction() as session:
        undone = broadcast("undone", session=session)
        session.rollback()
    with site.transaction() as session:
        late = broadcast("late", session=session)
        assert (broadcast("at once").get(SECONDS), count_jobs(site, f"task_id = '{late.id}'")) == ("at once", 0)
    assert (late.get(SECONDS), count_jobs(site, f"task_id = '{undone.id}'")) == ("late", 0)


def test_call_of_another_service_in_a_transaction_makes_its_queue(site, app):
    with site.transaction() as session:
        sent = app.send_task("billing.charge", queue="watched.billing", session=session)
    wait_until(lambda: count_jobs(site, f"state = 'completed' AND payload ->> 'args' LIKE '%{sent.id}%'"), SECONDS)
    with app.connection_for_read() as connection:
        channel = connection.channel()
        assert wait_until(lambda: channel.basic_get("watched.billing", no_ack=True)).headers["id"] == sent.id


def test_call_of_another_service_is_sent_again_over_a_new_connection(app):
    app.send_task("billing.charge", queue="watched.invoices")
    with app.producer_or_acquire() as producer:
        producer.connection.connection.sock.shutdown(socket.SHUT_RDWR)
    app.send_task("billing.charge", queue="watched.invoices")
    with app.connection_for_read() as connection:
        wait_until(
            lambda: connection.default_channel.queue_declare("watched.invoices", passive=True).message_count == 2
        )


def test_pydantic_task_takes_and_gives_its_models(app):
    assert app.tasks["double"].delay({"amount": "2"}).get(SECONDS) == {"amount": 4}


def test_large_arguments_do_not_cost_an_extended_result(app):
    assert len(app.tasks["echo"].delay("x" * (9 << 20)).get(SECONDS)) == 9 << 20


def test_events_say_what_celerys_would(app):
    state, tasks = app.events.State(), app.tasks
    with app.connection_for_read() as connection:
        receiver = app.events.Receiver(connection, handlers={"*": state.event})
        with receiver.consumer_context(wakeup=False) as (listening, _, _):
            results = [
                tasks["quiet"].delay(),
                tasks["echo"].apply_async([1], shadow="nickname"),
                tasks["fail"].delay(),
                tasks["slow"].delay(),
                tasks["echo"].apply_async([2], countdown=3600, expires=0.1),
                tasks["echo"].apply_async([3], countdown=3600),
            ]

            def shown():
                with suppress(TimeoutError):
                    listening.drain_events(timeout=0.1)
                found = [state.tasks.get(result.id) for result in results]
                return [each and (each.name, each.state, each.args, (each.exception or "")[:18]) for each in found]

            expected = [
                None,
                ("nickname", "SUCCESS", "[1]", ""),
                ("fail", "FAILURE", "()", "KeyError('broken')"),
                ("slow", "FAILURE", "()", "TimeLimitExceeded("),
                ("echo", "REVOKED", "[2]", ""),
                ("echo", "RECEIVED", "[3]", ""),
            ]
            wait_until(lambda: shown() == expected, SECONDS, shown)
    with pytest.raises(TaskRevokedError, match="expired"):
        results[4].get(SECONDS)


def test_trace_goes_on_through_a_chord_in_sentry_and_opentelemetry(site, app):
    trace, parent = "ab" * 16, "cd" * 8
    headers = {"traceparent": f"00-{trace}-{parent}-01", "headers": {"sentry-trace": f"{trace}-{parent}"}}
    headers |= headers["headers"]
    chord([app.tasks["echo"].s(1).set(headers=headers)], app.tasks["fail"].si(), app=app)()

    def seen():
        lines = map(json.loads, (site.folder / "watched.log").read_text().splitlines())
        return {(tool, name) for tool, name, its_trace in lines if its_trace == trace}

    wait_until(lambda: seen() >= {("span", "run/echo"), ("span", "run/fail"), ("sentry", "fail")}, SECONDS, seen)


def test_worker_leaves_no_queue_and_no_waiting_job_of_its_broadcast_behind(site, app):
    def states_after_pruning():
        with site.transaction() as session:
            prune_tasks(session)
        return [site.job(each.id).state for each in results]

    [(queues,)] = site.sql("SELECT queues FROM sirius_tasks.job_workers")
    [own] = [queue for queue in queues if queue.startswith("bcast.")]
    with site.transaction() as session:
        pause_kind(session, "echo", reason="", by="test")
    results = [app.send_task("echo", [1], queue=queue) for queue in ("watched.everyone", "watched.ranked")]
    wait_until(lambda: count_jobs(site, f"task_id = '{results[0].id}'"))
    site.sql("UPDATE sirius_tasks.jobs SET run_at = run_at - interval '1 hour' WHERE lane = 'ready'")
    assert states_after_pruning() == ["queued", "queued"]
    assert site.only_worker.stop() == 0
    assert states_after_pruning() == ["cancelling", "queued"]
    with app.connection_for_read() as connection, pytest.raises(NotFound):
        connection.default_channel.queue_declare(f"sirius_tasks.queue.watched/{own}", passive=True)
