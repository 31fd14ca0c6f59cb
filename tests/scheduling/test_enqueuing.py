"""Enqueuing through each kind of connection, and many jobs at once. No worker takes part."""

import asyncio
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import uuid4

import psycopg
import psycopg2.extras
import pytest
from sqlalchemy import create_engine, make_url
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import Session

from sirius_tasks import Refused, Unavailable, enqueue, enqueue_async, enqueue_many
from tests.promises import kinds  # noqa: F401
from tests.support.engine import count_jobs, effects, prepare


@pytest.fixture
def site(site):
    with prepare(site, BROKER_URL=None).in_process():
        yield site


def with_driver(url, driver):
    return make_url(url).set(drivername=f"postgresql+{driver}")


CONNECTIONS = {
    "psycopg2": lambda url: psycopg2.connect(url, cursor_factory=psycopg2.extras.RealDictCursor),
    "psycopg3": lambda url: psycopg.connect(url, row_factory=psycopg.rows.dict_row),
    "Connection": lambda url: create_engine(with_driver(url, "psycopg2")).connect(),
    "Session": lambda url: Session(create_engine(with_driver(url, "psycopg"))),
}


def enqueue_all_sorts(connection):
    hooked = enqueue(connection, "test.hooks", {"odd": "\0%s 🚀"}, client="test", key="k", input={"a": b"1"})
    assert enqueue(connection, "test.hooks", {"odd": "\0%s 🚀"}, client="test", key="k", input={"a": b"1"}) == hooked
    many = enqueue_many(connection, "test.echo", [{}, {}], client="test", concurrency_key="c", delay=5)
    enqueue(connection, "test.echo", client="test", after=[hooked, *many], run_at=datetime.now(UTC))
    with pytest.raises(Refused, match="The hook says no"):
        enqueue(connection, "test.hooks", {"refuse": True}, client="test")
    return hooked


@pytest.mark.parametrize("name", CONNECTIONS)
def test_jobs_exist_exactly_if_the_callers_connection_commits(site, name):
    with closing(CONNECTIONS[name](site.settings["DATABASE_URL"])) as connection:
        enqueue_all_sorts(connection)
        assert count_jobs(site) == 0
        connection.rollback()
        hooked = enqueue_all_sorts(connection)
        assert count_jobs(site) == 0
        connection.commit()
    assert (count_jobs(site), site.job(hooked), effects(site, hooked)) == (4, hooked, ["submitted"])


@pytest.mark.parametrize("name", ["Session", "Connection"])
def test_listeners_of_a_submit_hook_wait_for_the_callers_commit(site, tmp_path, name):
    def add():
        enqueue(session, "plain.listening", {"heard": str(log)}, client="test")

    (log := tmp_path / "heard").touch()
    with Session(site.engine) if name == "Session" else site.engine.connect() as session:
        for undo in (session.rollback, session.close if name == "Session" else session.rollback):
            add()
            undo()
        with session.begin_nested():
            add()
        with session.begin_nested() as savepoint:
            with session.begin_nested():
                add()
            savepoint.rollback()
        assert log.read_text() == ""
        session.commit()
        session.commit()
    assert (log.read_text().split(), count_jobs(site)) == (["submitted"], 1)


@pytest.mark.parametrize("name", ["psycopg2", "psycopg3"])
def test_in_autocommit_mode_each_submission_is_whole_or_absent(site, tmp_path, name):
    with closing(CONNECTIONS[name](site.settings["DATABASE_URL"])) as connection:
        connection.autocommit = True
        enqueue_all_sorts(connection)
        assert count_jobs(site) == 4
        connection.cursor().execute("BEGIN")
        enqueue(connection, "test.echo", client="test")
        connection.cursor().execute("ROLLBACK")
        assert count_jobs(site) == 4
        enqueue(connection, "plain.listening", {"heard": str(tmp_path / "heard")}, client="test")
    assert (tmp_path / "heard").read_text().split() == ["submitted"]


@pytest.mark.parametrize("driver", ["asyncpg", "psycopg"])
def test_async_session_enqueues_in_its_own_transaction(site, driver):
    async def use():
        engine = create_async_engine(with_driver(site.settings["DATABASE_URL"], driver))
        async with AsyncSession(engine) as session:
            await session.run_sync(enqueue_all_sorts)
            await session.rollback()
            job = await enqueue_async(session, "test.echo", {"a": 1}, client="test")
            assert count_jobs(site) == 0
            await session.commit()
            with pytest.raises(TypeError, match="enqueue_async"):
                enqueue(session, "test.echo", client="test")
        await engine.dispose()
        return job

    job = asyncio.run(use())
    assert (count_jobs(site), site.job(job)) == (1, job)


IN_A_FRESH_PROCESS = """
import sys
from importlib import import_module
from sirius_tasks import enqueue, enqueue_many
from tests.support import kinds

connection = import_module(sys.argv[1]).connect(sys.argv[2])
first = enqueue(connection, "test.echo", client="test", key="k", input={"a": b"1"})
assert enqueue(connection, "test.echo", client="test", key="k", input={"a": b"1"}) == first
enqueue_many(connection, "test.echo", [{}, {}], client="test", after=first)
connection.commit()
"""


@pytest.mark.parametrize("driver", ["psycopg2", "psycopg"])
def test_driver_works_in_a_process_that_has_opened_no_other_connection(site, driver):
    process = site.start("enqueue", ["-c", IN_A_FRESH_PROCESS, driver, site.settings["DATABASE_URL"]], wait=False)
    assert (process.wait(), count_jobs(site)) == (0, 3), process.log()


def test_older_schema_says_to_migrate(site):
    site.sql("ALTER TABLE sirius_tasks.jobs DROP pending_deadline")
    for connect in CONNECTIONS.values():
        refusal = pytest.raises(Unavailable, match="run `sirius-tasks migrate`")
        with closing(connect(site.settings["DATABASE_URL"])) as connection, refusal:
            enqueue(connection, "test.echo", client="test")


def test_payload_may_hold_uuids_dates_and_decimals(site):
    id = uuid4()
    payload = {"id": id, "day": date(2030, 1, 31), "at": datetime(2030, 1, 31, tzinfo=UTC), "sum": Decimal("0.10")}
    stored = {"id": str(id), "day": "2030-01-31", "at": "2030-01-31T00:00:00+00:00", "sum": "0.10"}
    assert site.job(site.enqueue("test.echo", payload)).payload == stored


def test_batch_is_stored_in_order_whole_or_not_at_all_and_once_under_its_key(site):
    payloads = [{"numbers": [n]} for n in range(6000)]
    with site.transaction() as session:
        made = enqueue_many(session, "test.sum", iter(payloads), client="test", key="march")
        assert [job.payload for job in made] == payloads
        assert enqueue_many(session, "test.sum", payloads, client="test", key="march") == made
        assert enqueue_many(session, "test.sum", [], client="test") == []
        cases = [
            ("test.sum", payloads[:5], "march", "another command"),
            ("test.sum", [*payloads, {"numbers": []}], "march", "another command"),
            ("test.sum", [{"numbers": []}, {"numbers": "x"}], None, r"payloads\.1: .*numbers"),
            ("test.sum", {"numbers": []}, None, "give a list"),
            ("test.hooks", [{}, {"refuse": True}], None, "The hook says no"),
        ]
        for kind, given, key, named in cases:
            with pytest.raises(Refused, match=named):
                enqueue_many(session, kind, given, client="test", key=key)
    for order in ("position", "id"):
        assert site.sql(f"SELECT id FROM sirius_tasks.jobs ORDER BY {order}") == [(job.id,) for job in made]


def test_job_is_stored_alike_alone_and_in_a_batch(site):
    with site.transaction() as session:
        enqueue(session, "test.sum", {"numbers": [1]}, client="test", priority=3)
        enqueue_many(session, "test.sum", [{"numbers": [1]}] * 2, client="test", priority=3)
    own = "{id,run_id,position,created_at,run_at,deadline_at}"
    alike = f"SELECT DISTINCT to_jsonb(jobs) - '{own}'::text[], deadline_at - run_at, run_at - created_at"
    assert len(site.sql(f"{alike} FROM sirius_tasks.jobs")) == 1
