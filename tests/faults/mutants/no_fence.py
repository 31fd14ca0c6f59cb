"""Takes out the fence: an owner never learns that it has lost its job, and commits its writes all the same."""

from sqlalchemy import text

from sirius_tasks.jobs.running import fence, heartbeat, runner

_settle = runner.settle


def settle(attempt, outcome, in_doubt=False):
    if attempt.transaction and outcome.state == "completed":
        attempt.transaction.commit()
        attempt.transaction.begin()
    return _settle(attempt, outcome, in_doubt)


runner.settle = settle
heartbeat.WORKER_LOST = None
fence.CHECKPOINT = text(fence.CHECKPOINT.text.replace(f"state = 'running' AND {fence.FENCE}", "id = :id"))
