"""Celery's revocations. They are stored, since they also hold for a task that is only sent later, as in a chain.

A revocation commits before its jobs are looked for, and a job is checked for one when it is leased.
The next link of a chain is leased before others can see it, so a revoke waits for that commit. So none is missed.
"""

from sirius_tasks.jobs.store.connection import Statement

BY_REVOKE = "Celery's revoke"
# A query for who has cancelled a row of `jobs` in this way. It gives no row if nobody has.
REVOKER = f"""
    SELECT $${BY_REVOKE}$$ FROM sirius_tasks.task_revocations revoked
    WHERE revoked.app = jobs.app AND stamp = '' AND value = task_id
"""

_GIVEN = "json_to_recordset(CAST(:revoked AS json)) given (stamp text, value text)"

ADD = Statement(
    "add_revocations",
    f"""
    INSERT INTO sirius_tasks.task_revocations (app, stamp, value)
    SELECT DISTINCT :app, stamp, value FROM {_GIVEN} ORDER BY 2, 3
    ON CONFLICT (app, stamp, value) DO UPDATE SET created_at = now()
    """,
    app="text",
    revoked="text",
)

MATCHING = Statement(
    "matching_revocations",
    f"SELECT FROM {_GIVEN} JOIN sirius_tasks.task_revocations USING (stamp, value) WHERE app = :app LIMIT 1",
    app="text",
    revoked="text",
)

# The function store_calls takes this lock for the link. Each is given back at once, since a server has few of them.
AWAIT_NEXT_LINKS = Statement(
    "await_next_links",
    """
    SELECT pg_advisory_lock(hashtext(:app), hashtext(id)), pg_advisory_unlock(hashtext(:app), hashtext(id))
    FROM unnest(:task_ids) id
    """,
    app="text",
    task_ids="text[]",
)

# IS TRUE keeps the planner from reading the whole lane.
RUNNING = Statement(
    "running_tasks",
    "SELECT task_id FROM sirius_tasks.jobs WHERE task_id = ANY (:task_ids) AND app = :app AND (lane = 'owned') IS TRUE",
    app="text",
    task_ids="text[]",
)

RUNNING_WITH_STAMPS = Statement(
    "running_with_stamps",
    """
    SELECT task_id, payload -> 'stamps' AS stamps FROM sirius_tasks.jobs
    WHERE lane = 'owned' AND app = :app AND payload -> 'stamps' IS NOT NULL
    """,
    app="text",
)
