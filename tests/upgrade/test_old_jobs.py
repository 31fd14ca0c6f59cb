"""What the migration makes of jobs that release 0.1.0 stored and that the fixture does not have."""

import json
from pathlib import Path
from uuid import uuid4

from sqlalchemy import text

import sirius_tasks.migrations
from sirius_tasks.core.database import make_engine

VERSIONS = Path(sirius_tasks.migrations.__path__[0], "versions")

INSERT = text("""
INSERT INTO sirius_tasks.jobs (
    id, run_id, kind, client, state, lane, priority, concurrency_key, protected, submit_hook_due, created_at, run_at,
    started_at, payload, checkpoint
) VALUES (
    :id, :id, 'k', 'c', 'queued', :lane, 0, :key, false, false, now(), now() + make_interval(days => :days),
    CASE WHEN :started THEN now() END, :payload, '{}'
)
""")


def migrated(postgres, rows, query):
    url = postgres.create_database(migrated=False)
    engine = make_engine(url)
    defaults = {"lane": "ready", "key": None, "days": 0, "started": False, "payload": "{}"}
    with engine.begin() as connection:
        connection.exec_driver_sql("CREATE SCHEMA sirius_tasks")
        for part in sorted(VERSIONS.glob("000[12]/1*.sql")):
            connection.exec_driver_sql(part.read_text(), execution_options={"no_parameters": True})
            if part.parent.name == "0001":
                connection.execute(INSERT, [{**defaults, "id": uuid4(), **row} for row in rows])
        found = connection.scalars(text(query)).all()
    engine.dispose()
    postgres.drop_database(url)
    return found


def test_old_jobs_get_their_project_whatever_their_payload_holds(postgres):
    cases = [
        ({"project": "rocket 🚀", "odd": "\0 \ud800 \udc00"}, "rocket 🚀"),
        ({"odd": "\\", "project": "\\u0000 \\ud83d"}, "\\u0000 \\ud83d"),
        ({"inner": {"project": "a"}}, None),
        ({"project": 7}, None),
        ({"project": "x" * 60_000}, None),
    ]
    rows = [{"payload": json.dumps(payload, separators=(",", ":"))} for payload, _ in cases]
    projects = migrated(postgres, rows, "SELECT project FROM sirius_tasks.jobs ORDER BY position")
    assert projects == [project for _, project in cases]


def test_old_job_that_is_not_due_gives_up_its_key_and_one_in_its_backoff_keeps_it(postgres):
    rows = [
        {"key": "a", "lane": "later", "days": 30},
        {"key": "a", "lane": "blocked"},
        {"key": "b", "lane": "later", "days": 1, "started": True},
        {"key": "b", "lane": "blocked"},
    ]
    lanes = migrated(postgres, rows, "SELECT lane FROM sirius_tasks.jobs ORDER BY position")
    assert lanes == ["scheduled", "blocked", "later", "blocked"]
    assert migrated(postgres, rows, "SELECT subject FROM sirius_tasks.job_outbox WHERE topic = 'next_in_key'") == ["a"]
