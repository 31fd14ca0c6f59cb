"""Concurrency keys: of the jobs that share one, only the oldest is outside the lane `blocked`.

Submitting or ending such a job leaves a request, and turns are given from committed requests. So no submitter waits
for another's transaction, and a job that commits just as its key's holder ends is not overlooked.
"""

from contextlib import suppress

import psycopg2
from sqlalchemy import text
from sqlalchemy.orm import Session

from sirius_tasks.jobs.store.connection import Connection, Statement
from sirius_tasks.jobs.store.wakeups import TURNS, wake

_REQUEST = text(
    f"INSERT INTO sirius_tasks.job_turn_requests (concurrency_key) VALUES (:key) RETURNING {wake(':turns')}"
)

# Should two run at once and choose differently, the unique index fails one of them,
# whose requests then stay for the next round. IS TRUE keeps the planner from reading all blocked jobs to find a few.
_GIVE_TURNS = f"""
WITH requests AS (
    DELETE FROM sirius_tasks.job_turn_requests
    WHERE id = ANY (ARRAY(
        SELECT id FROM sirius_tasks.job_turn_requests ORDER BY id LIMIT 20000 FOR UPDATE SKIP LOCKED
    ))
    RETURNING concurrency_key
), free AS (
    SELECT name FROM (SELECT DISTINCT concurrency_key AS name FROM requests) requested
    WHERE (
        SELECT true FROM sirius_tasks.jobs WHERE concurrency_key = name AND lane IN ('ready', 'later', 'owned')
    ) IS NULL
)
UPDATE sirius_tasks.jobs SET lane = CASE WHEN run_at <= clock_timestamp() THEN 'ready' ELSE 'later' END
WHERE (lane = 'blocked') IS TRUE AND id = ANY (ARRAY(
    SELECT (
        SELECT id FROM sirius_tasks.jobs WHERE concurrency_key = name AND lane = 'blocked' ORDER BY position LIMIT 1
    ) FROM free
))
RETURNING {wake("kind")}
"""


def request_turn(session: Session, key: str) -> None:
    session.execute(_REQUEST, {"key": key, "turns": TURNS})


def give_turns(connection: Connection) -> None:
    with suppress(psycopg2.IntegrityError):
        connection.run(Statement("give_turns", "", _GIVE_TURNS))
