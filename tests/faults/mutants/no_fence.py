"""Takes out the fence: an owner never learns that it has lost its job, and commits its writes all the same."""

import re

from sqlalchemy import text

from sirius_tasks.jobs.running import heartbeat, runner
from sirius_tasks.jobs.store import transitions

_complete = runner.complete


def complete(attempt, *rest):
    if attempt.transaction:
        attempt.transaction.commit()
    return _complete(attempt, *rest)


runner.complete = complete
heartbeat.WORKER_LOST = None
transitions.CHECKPOINT.clause = text(
    re.sub(
        r"WHERE state.*RETURNING",
        "WHERE id = ANY (CAST(:ids AS uuid[])) RETURNING",
        transitions.CHECKPOINT.clause.text,
        flags=re.S,
    )
)
