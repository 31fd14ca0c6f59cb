"""Accepting and refusing work. No worker and no broker takes part."""

import io
import os
import select
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import psycopg2
import pytest
from sqlalchemy.orm import Session

from sirius_tasks import Refused, enqueue, job
from sirius_tasks.core import archives
from sirius_tasks.core.errors import Unauthorized
from sirius_tasks.jobs import find_jobs, kind_stats, store_input, submit, throughput
from sirius_tasks.web import job_access
from tests.support.engine import cancel, count_jobs, effects, prepare


@pytest.fixture
def site(site):
    with prepare(site, BROKER_URL=None).in_process():
        yield site


def test_fifty_racing_submissions_under_one_key_make_one_job(site):
    start = threading.Barrier(50)

    def race(_):
        with site.transaction() as session:
            session.connection()
            start.wait()
            return submit(session, "test.hooks", {"a": 1, "b": 2}, client="billing", key="7")

    with ThreadPoolExecutor(50) as pool:
        answers = list(pool.map(race, range(50)))
    assert len({job.id for job, _ in answers}) == count_jobs(site) == 1
    assert sum(created for _, created in answers) == 1
    assert effects(site, answers[0][0]) == ["submitted"]


def test_key_is_bound_to_client_and_kind_and_stands_for_one_command(site):
    first = site.enqueue("test.echo", {"a": 1, "b": 2}, key="k")
    assert site.enqueue("test.echo", {"b": 2, "a": 1}, key="k").id == first.id
    assert site.enqueue("test.echo", key="k", client="other").id != first.id
    assert site.enqueue("test.write", key="k").id != first.id
    for change in ({"payload": {"a": 2}}, {"priority": 1}, {"concurrency_key": "c"}, {"input": {"a": b""}}):
        with pytest.raises(Refused) as refusal:
            site.enqueue("test.echo", **{"payload": {"a": 1, "b": 2}, **change}, key="k")
        assert refusal.value.code == "idempotency_conflict"
    assert site.sql("SELECT FROM sirius_tasks.job_inputs") == []


def test_input_counts_by_its_content(site, tmp_path):
    (tmp_path / "a").write_text("1")
    first = site.enqueue("test.files", key="k", input=tmp_path)
    os.utime(tmp_path / "a", (0, 0))
    assert site.enqueue("test.files", key="k", input=[tmp_path / "a"]).id == first.id
    with pytest.raises(Refused, match="another command"):
        site.enqueue("test.files", key="k", input={"a": b"2"})
    assert site.sql("SELECT id FROM sirius_tasks.job_inputs") == [(first.input_id,)]


def test_upload_serves_one_job_of_its_own_client_and_a_repeat_outlives_it(site):
    archive = io.BytesIO()
    archives.pack({"a": b"1"}, archive)
    with site.transaction() as session:
        upload = store_input(session, io.BytesIO(archive.getvalue()), client="test")
    with pytest.raises(Refused, match="is gone"):
        site.enqueue("test.files", input=upload, client="other")
    first = site.enqueue("test.files", input=upload, key="k")
    with pytest.raises(Refused, match="another job"):
        site.enqueue("test.files", input=upload)
    assert site.enqueue("test.files", input=upload, key="k").id == first.id
    cancel(site, first)
    assert site.sql("SELECT FROM sirius_tasks.job_inputs") == []
    assert site.enqueue("test.files", input=upload, key="k").id == first.id


def test_workers_hear_of_a_job_after_its_commit_and_never_after_a_rollback(site):
    listener = psycopg2.connect(site.settings["DATABASE_URL"])
    listener.autocommit = True
    listener.cursor().execute("LISTEN sirius_tasks")
    with Session(site.engine) as rolled_back, Session(site.engine) as still_open:
        enqueue(rolled_back, "test.write", client="test")
        rolled_back.rollback()
        enqueue(still_open, "test.die", client="test")
        site.enqueue("test.echo")
        assert select.select([listener], [], [], 30)[0]
        listener.poll()
        assert [heard.payload for heard in listener.notifies] == ["test.echo"]
        assert count_jobs(site) == 1
    listener.close()


def test_open_transaction_on_a_concurrency_key_holds_up_no_other_submitter(site):
    with Session(site.engine) as session:
        enqueue(session, "test.echo", client="test", concurrency_key="k")
        assert site.enqueue("test.echo", concurrency_key="k").state == "queued"


def test_bad_input_is_refused_by_name_before_a_job_exists(site, tmp_path):
    deep = {}
    for _ in range(200):
        deep = {"a": deep}
    cases = [
        ("nobody.knows", {}, {}, "unknown_kind", "nobody.knows"),
        ("test.sum", {"numbers": [1, "x"]}, {}, "invalid_payload", "numbers.1"),
        ("test.sum", {}, {}, "invalid_payload", "numbers: Missing"),
        ("test.keyed", {}, {}, "invalid_payload", "'key'"),
        ("test.echo", {"a": "x" * 65536}, {}, "payload_too_large", "64 KiB"),
        ("test.echo", {"a": float("nan")}, {}, "invalid_payload", "not JSON"),
        ("test.echo", {"a": object()}, {}, "invalid_payload", "not JSON"),
        ("test.echo", deep, {}, "invalid_payload", "nested"),
        ("test.echo", [1], {}, "invalid_payload", "JSON object"),
        ("test.echo", {}, {"key": "a\0"}, "bad_input", "key:"),
        ("test.echo", {}, {"priority": 2**40}, "bad_input", "priority:"),
        ("test.echo", {}, {"run_at": datetime(2030, 1, 1)}, "bad_input", "run_at:"),  # noqa: DTZ001
        ("test.echo", {}, {"run_at": datetime.max.replace(tzinfo=UTC)}, "bad_input", "run_at:"),
        ("test.keyed", {"key": "a"}, {"concurrency_key": "b"}, "bad_input", "concurrency_key:"),
        ("test.echo", {}, {"concurrency_key": "reserved"}, "bad_input", "is reserved"),
        ("test.keyed", {"key": "reserved"}, {}, "bad_input", "is reserved"),
        ("test.files", {}, {"input": tmp_path / "missing.txt"}, "bad_input", "missing.txt"),
        ("test.hooks", {"refuse": True}, {"input": {"a": b"1"}}, "bad_input", "The hook says no"),
    ]
    with site.transaction() as session:
        for kind, payload, options, code, named in cases:
            with pytest.raises(Refused) as refusal:
                enqueue(session, kind, payload, client="test", **options)
            assert (refusal.value.code, named in refusal.value.detail) == (code, True), refusal.value
    assert count_jobs(site) == 0
    assert site.sql("SELECT FROM sirius_tasks.job_inputs") == []


def test_payload_limit_counts_utf8_bytes(site):
    assert site.enqueue("test.echo", {"a": "é" * 32000}).payload == {"a": "é" * 32000}


def test_two_handlers_cannot_share_a_kind():
    with pytest.raises(ValueError, match="already defined"):
        job("test.echo")(lambda run: None)


def test_listings_and_figures_agree_with_the_jobs(site):
    payloads = [{"project": "a"}, {"project": "b", "odd": "\0\ud800 \\u0000"}, {"project": "a"}]
    first, second, third = (site.enqueue("test.echo", payload) for payload in payloads)
    cancel(site, third)
    with site.transaction() as session:

        def found(**filters):
            return [job.id for job in find_jobs(session, **filters)]

        assert found() == [third.id, second.id, first.id]
        assert found(before=third.id, limit=1) == found(project="b") == [second.id]
        assert found(project="a", states=["queued"]) == found(run_id=first.id) == [first.id]
        assert found(states=["cancelled", "running"]) == [third.id]
        assert found(kinds=["test.sum"]) == found(client="other") == found(states=[]) == []
        [echo] = [each for each in kind_stats(session) if each.kind == "test.echo"]
        assert (echo.counts["queued"], echo.counts["cancelled"], echo.oldest_running) == (2, 1, 0)
        assert echo.oldest_wait > 0
        steps = throughput(session, timedelta(hours=1), timedelta(minutes=1))
        assert (len(steps), sum(step.cancelled for step in steps)) == (61, 1)


def test_session_without_a_principal_is_not_an_admin(session):
    with pytest.raises(Unauthorized):
        job_access.submit(session, "test.admin", {})
    enqueue(session, "test.admin", client="test")
    with pytest.raises(Unauthorized):
        job_access.find(session)
