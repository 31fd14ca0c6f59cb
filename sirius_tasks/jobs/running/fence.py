"""The fence: the one condition under which a worker may change a job, and the statements that stand behind it."""

from typing import Any, NamedTuple

from sqlalchemy import text

from sirius_tasks.jobs.store.connection import Statement
from sirius_tasks.jobs.store.states import may_become


def owned(id: str, worker: str, attempt: str) -> str:
    """SQL, from SQL arguments: this worker holds this attempt of this job, and its lease has not run out.

    The subquery takes the row's lock, so the clock is read after any wait for it. now() would not do: it stands
    still inside a transaction, and the lease does not.
    """
    return f"""(
        id = {id} AND worker = {worker} AND attempt = {attempt}
        AND (SELECT lease_expires_at FROM sirius_tasks.jobs WHERE id = {id} FOR NO KEY UPDATE) > clock_timestamp()
    )"""


class Started(NamedTuple):
    """What a runner needs of the job that it has started."""

    id: str
    run_id: str
    client: str
    attempt: int
    protected: bool
    submit_hook_due: bool
    concurrency_key: str | None
    input_id: str | None
    payload: dict[str, Any]
    checkpoint: dict[str, Any]


# For statements in a handler's transaction.
FENCE = owned(":id", ":worker", ":attempt")

_START = f"""
    UPDATE sirius_tasks.jobs SET
        state = 'running', attempt = attempt + 1, revision = revision + 1, progress = NULL,
        started_at = clock_timestamp(), lease_expires_at = clock_timestamp() + make_interval(secs => $2)
    WHERE {may_become("running")} AND {owned("$3", "$1", "$4")}
    RETURNING {", ".join(Started._fields)}
"""

# The attempt is on disk before the handler is called, so a job that kills its worker runs out of attempts.
START = Statement("start", "text, float8, uuid, int", _START)

# Where a job leaves nothing to write but its result: one round trip and one commit for it and the next, if any.
COMPLETE_AND_START = Statement(
    "complete_and_start",
    "text, float8, uuid, int, uuid, int, json, json",
    f"""
    WITH completed AS (
        UPDATE sirius_tasks.jobs SET
            state = 'completed', lane = 'completed', revision = revision + 1, lease_expires_at = NULL,
            ended_at = clock_timestamp(), result = $7, progress = $8, error = NULL
        WHERE {may_become("completed")} AND {owned("$5", "$1", "$6")}
        RETURNING id
    ), started AS ({_START})
    SELECT EXISTS (SELECT FROM completed), started.* FROM (SELECT) one LEFT JOIN started ON true
    """,
)

UNDO_START = Statement(
    "undo_start",
    "text, uuid, int",
    f"""
    UPDATE sirius_tasks.jobs SET
        state = 'queued', lane = 'ready', attempt = $3, revision = revision + 1, worker = NULL, lease_expires_at = NULL
    WHERE {may_become("queued")} AND {owned("$2", "$1", "$3 + (state = 'running')::int")}
    """,
)

RENEW = Statement(
    "renew",
    "text, float8, uuid, int, json",
    f"""
    UPDATE sirius_tasks.jobs SET lease_expires_at = clock_timestamp() + make_interval(secs => $2), progress = $5
    WHERE state IN ('running', 'cancelling') AND {owned("$3", "$1", "$4")}
    RETURNING state
    """,
)

# A job that is being cancelled commits no checkpoint, and so cannot reach its boundary.
CHECKPOINT = text(f"""
    UPDATE sirius_tasks.jobs SET
        checkpoint = CAST(:checkpoint AS json), revision = revision + 1, submit_hook_due = false,
        protected = protected OR :protect, deadline_at = CASE WHEN NOT :protect THEN deadline_at END
    WHERE state = 'running' AND {FENCE}
    RETURNING revision
""")

# Taking the lock waits out a commit that is still under way.
DURABLE_STATE = Statement(
    "durable_state",
    "uuid",
    "SELECT state, worker, attempt, revision FROM sirius_tasks.jobs WHERE id = $1 FOR NO KEY UPDATE",
)
