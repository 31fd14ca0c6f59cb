"""Takes out the fence: an owner never learns that it has lost its job, and commits its writes all the same."""

import re

from sqlalchemy import text

from sirius_tasks.jobs.running import heartbeat, runner
from sirius_tasks.jobs.store import transitions

_settle = runner.settle


def settle(attempt, outcome, in_doubt=False):
    if attempt.transaction and outcome.state == "completed":
        attempt.transaction.commit()
        attempt.transaction.begin()
    return _settle(attempt, outcome, in_doubt)


runner.settle = settle
heartbeat.WORKER_LOST = None
transitions.CHECKPOINT.clause = text(
    re.sub(
        r"WHERE state.*RETURNING",
        "WHERE id = ANY (CAST(:ids AS uuid[])) RETURNING",
        transitions.CHECKPOINT.clause.text,
        flags=re.S,
    )
)
