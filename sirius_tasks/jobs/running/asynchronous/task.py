"""The asyncio task of one job: its handler, and its completion where that has writes or a hook to commit with it."""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace

from sqlalchemy.orm import Session
from structlog.contextvars import bind_contextvars

from sirius_tasks.core.errors import TaskError
from sirius_tasks.core.logging import get_logger
from sirius_tasks.jobs import json_limits
from sirius_tasks.jobs.current import Inside
from sirius_tasks.jobs.outcomes import WORKER_LOST, Defer, Outcome
from sirius_tasks.jobs.running.asynchronous.attempt import AsyncAttempt
from sirius_tasks.jobs.running.asynchronous.loop import CURRENT_ATTEMPT
from sirius_tasks.jobs.running.asynchronous.run import AsyncRun, call_handler
from sirius_tasks.jobs.running.end_hooks import try_end_hook, try_until_unlocked
from sirius_tasks.jobs.store import transitions
from sirius_tasks.jobs.store.connection import execute
from sirius_tasks.jobs.store.records import get_job
from sirius_tasks.schemas.job_state import JobState

log = get_logger(__name__)


async def perform(attempt: AsyncAttempt) -> Outcome:
    """Never raises. The group stores the outcome, unless `attempt.is_stored` says that this has."""
    CURRENT_ATTEMPT.set(attempt)
    bind_contextvars(job_id=attempt.job.id, kind=attempt.kind.spec.name, attempt=attempt.job.attempt)
    with attempt.observation:
        outcome = await _run_to_outcome(attempt)
        if attempt.stop_reason and not attempt.is_stored:
            outcome = replace(attempt.stop_reason, exception=outcome.exception)
        return attempt.observation.explain(outcome)


async def _run_to_outcome(attempt: AsyncAttempt) -> Outcome:
    try:
        attempt.task = asyncio.current_task()
        outcome = attempt.stop_reason or await _run_handler(attempt)
        if attempt.stop_reason is None and (attempt.transaction or attempt.kind.on_end):
            outcome = await attempt.session.run_sync(_complete, attempt, outcome)
    except BaseException as error:
        outcome = attempt.outcome_of(error)
        if attempt.stop_reason is None and not isinstance(error, TaskError | Defer):
            log.warning("The handler raised an exception", exc_info=error)
    attempt.task = None
    if transaction := attempt.transaction:
        with suppress(BaseException):
            await transaction.session.run_sync(lambda _: transaction.end(broken=attempt.stop_reason is not None))
    attempt.remove_folders()
    return outcome


async def _run_handler(attempt: AsyncAttempt) -> Outcome:
    run, kind = AsyncRun(attempt), attempt.kind
    if attempt.job.submit_hook_due:
        if on_submit := kind.on_submit:
            await run.session.run_sync(lambda session: on_submit(session, get_job(session, run.id)))
        await run.commit()
    with Inside(attempt.job.client, None):
        return Outcome(JobState.COMPLETED, result=json_limits.encode(await call_handler(run), "result"))


def _complete(session: Session, attempt: AsyncAttempt, outcome: Outcome) -> Outcome:
    transaction, timeout = attempt.open_transaction(), attempt.kind.spec.timeout

    def try_hook(patience: float) -> None:
        attempt.times_out_at = time.monotonic() + timeout + patience
        try_end_hook(session, get_job(session, attempt.job.id), outcome, timeout, patience)

    session.flush()
    if attempt.kind.on_end:
        try_until_unlocked(session, try_hook)
    if transaction.is_open:
        values = {"results": [outcome.result], "progress": [attempt.encoded_progress()], **attempt.fence_values}
        if not execute(session, transitions.COMPLETE, **values):
            return WORKER_LOST  # or a cancel has come, which `resolve` then sees
        transaction.commit()
        attempt.is_stored = True
    return outcome
