"""Ending a job or putting it back, with all that goes with that. Runners, upkeep and cancels all come through here.

The lock order, everywhere: a handler's or hook's own rows first, and the job's row last. A handler may hold its rows
for minutes before it reaches the fence, so whoever held the job while waiting for those rows would deadlock with it.
That is why the end hook runs before the job is locked, and is rolled back if the job has changed meanwhile.
"""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from sqlalchemy import TextClause, func, insert, text
from sqlalchemy.orm import Session

from sirius_tasks.core.database import DATABASE_DOWN
from sirius_tasks.core.logging import get_logger
from sirius_tasks.jobs.kinds import REGISTRY
from sirius_tasks.jobs.outcomes import Outcome
from sirius_tasks.jobs.store.concurrency_keys import request_turn
from sirius_tasks.jobs.store.inputs import release_input
from sirius_tasks.jobs.store.models import announcements, attempts
from sirius_tasks.jobs.store.records import RETURNING_JOB, Job
from sirius_tasks.jobs.store.states import ENDED, may_become
from sirius_tasks.jobs.store.wakeups import wake

log = get_logger(__name__)

_MOVE = """
UPDATE sirius_tasks.jobs SET
    state = :state, lane = :lane, revision = revision + 1, attempt = :spent, worker = :last_worker,
    lease_expires_at = NULL, result = CAST(:result AS json), error = CAST(:error AS json),
    progress = coalesce(CAST(:progress AS json), progress),
    run_at = CASE WHEN :lane = 'later' THEN clock_timestamp() + make_interval(secs => :delay) ELSE run_at END,
    ended_at = CASE WHEN :ended THEN clock_timestamp() END
WHERE id = :id AND revision = :revision AND {allowed} AND {guard}
{returning}, CASE WHEN lane = 'ready' THEN {wake} END
"""


class JobChanged(Exception):
    """The job is no longer as it was read. The transaction must be rolled back."""


def move(
    session: Session,
    job: Job,
    outcome: Outcome,
    guard: str = "true",
    parameters: Mapping[str, Any] | None = None,
    progress: str | None = None,
) -> Job:
    """Moves the job, provided that it has not changed since it was read and that the SQL `guard` holds."""
    ended = outcome.state in ENDED
    if ended:
        _run_end_hook(session, job, outcome)
    session.flush()
    spent = job.in_attempt and outcome.spends_attempt
    values = {
        "id": job.id,
        "revision": job.revision,
        "state": outcome.state,
        "lane": outcome.state if ended else "later" if outcome.delay else "ready",
        "ended": ended,
        "delay": outcome.delay,
        "spent": job.attempt - (job.in_attempt and not spent),
        "last_worker": job.worker if ended and spent else None,
        "result": outcome.result,
        "error": outcome.error and json.dumps(outcome.error),
        "progress": progress,
    }
    row = session.execute(_statement(outcome.state, guard), {**values, **(parameters or {})}).first()
    if row is None:
        raise JobChanged
    if spent and outcome.state != "completed":
        _keep_attempt(session, job, outcome)
    if ended and job.input_id:
        release_input(session, job.input_id, outcome.state)
    if ended and job.concurrency_key:
        request_turn(session, job.concurrency_key)
    return Job(*row[:-1])


def move_from_outside(session: Session, job: Job, outcome: Outcome, guard: str = "true") -> Job:
    """A move by someone who is not the job's runner. Upkeep tells Flower of such an end."""
    with session.begin_nested():
        moved = move(session, job, outcome, guard)
        if moved.ended:
            session.execute(insert(announcements).values(job_id=job.id))
    return moved


@cache
def _statement(state: str, guard: str) -> TextClause:
    return text(_MOVE.format(allowed=may_become(state), guard=guard, returning=RETURNING_JOB, wake=wake("kind")))


def _run_end_hook(session: Session, job: Job, outcome: Outcome) -> None:
    kind = REGISTRY.get(job.kind)
    if kind is None or kind.on_end is None:
        return
    ending = replace(
        job, state=outcome.state, error=outcome.error, result=outcome.result and json.loads(outcome.result)
    )
    try:
        with session.begin_nested():
            if job.submit_hook_due and kind.on_submit:
                kind.on_submit(session, job)
            kind.on_end(session, ending)
    except DATABASE_DOWN:
        raise
    except Exception:
        # A broken hook can keep a job from completing. It cannot keep one from ending.
        if outcome.state == "completed":
            raise
        log.exception("The end hook failed", job_id=job.id, kind=job.kind, attempt=job.attempt)


def _keep_attempt(session: Session, job: Job, outcome: Outcome) -> None:
    session.execute(
        insert(attempts).values(
            job_id=job.id,
            number=job.attempt,
            worker=job.worker,
            started_at=job.started_at,
            ended_at=func.clock_timestamp(),
            outcome="cancelled" if outcome.state == "cancelled" else "failed",
            error=outcome.error,
        )
    )
