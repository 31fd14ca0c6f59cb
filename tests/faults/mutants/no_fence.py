"""Takes out the fence: an owner never learns that it has lost its job, and commits its writes all the same."""

import re
from unittest.mock import Mock

from sqlalchemy import text

from sirius_tasks.jobs.running import heartbeat, runner
from sirius_tasks.jobs.running.asynchronous import group, task
from sirius_tasks.jobs.store import transitions

_complete = runner.complete


def complete(attempt, *rest):
    if attempt.transaction:
        attempt.transaction.commit()
    return _complete(attempt, *rest)


def complete_async(session, attempt, outcome):
    attempt.open_transaction().commit()
    return outcome


runner.complete, task._complete = complete, complete_async
heartbeat.WORKER_LOST = None
# An async kind's process would otherwise end itself as soon as it is thawed.
group.faulthandler = Mock()
transitions.CHECKPOINT.clause = text(
    re.sub(
        r"WHERE state.*RETURNING",
        "WHERE id = ANY (CAST(:ids AS uuid[])) RETURNING",
        transitions.CHECKPOINT.clause.text,
        flags=re.S,
    )
)
