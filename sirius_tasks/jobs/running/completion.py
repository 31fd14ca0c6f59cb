"""Storing a plain attempt's outcome behind the fence, through whatever goes wrong on the way."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from sirius_tasks.core.database import DATABASE_DOWN, sqlstate
from sirius_tasks.core.logging import get_logger
from sirius_tasks.jobs.outcomes import TIMEOUT, WORKER_LOST, NoConnection, Outcome, after_hook, resolve
from sirius_tasks.jobs.running.attempt import ActiveAttempt, PlainAttempt
from sirius_tasks.jobs.running.claim import Lease
from sirius_tasks.jobs.running.end_hooks import HookMustWait, try_end_hook_watched, try_until_unlocked
from sirius_tasks.jobs.running.interrupts import Interrupted
from sirius_tasks.jobs.store import transitions
from sirius_tasks.jobs.store.changes import store_outcomes
from sirius_tasks.jobs.store.records import DURABLE_STATE, Job, Started, read_held
from sirius_tasks.schemas.job_state import JobState

LOCKED_ROW_SECONDS = 0.02
HOOK_RETRY_SECONDS = 1.0

log = get_logger(__name__)


@dataclass(frozen=True)
class Completed:
    next_job: Started | None = None  # started in the same commit


def complete(attempt: PlainAttempt, outcome: Outcome, next_lease: Callable[[], Lease | None]) -> Completed | Outcome:
    """Completes the job with the handler's writes. Where that fails, it returns the outcome to store instead."""
    has_writes, in_doubt, failure = attempt.transaction is not None, False, WORKER_LOST
    for _ in attempt.owner.tries():
        try:
            if in_doubt:
                job = _read_after_doubt(attempt)
                if job is not None and job.state is JobState.COMPLETED:
                    return Completed()
                if has_writes:
                    return failure  # they went with the connection, so the handler must run again
            return _try_to_complete(attempt, outcome, (lambda: None) if in_doubt else next_lease)
        except (NoConnection, *DATABASE_DOWN) as error:
            failure = failure if in_doubt else attempt.outcome_of(error)
            in_doubt = attempt.owner.retired = True
            attempt.close_transaction(broken=True)
        except BaseException as error:
            if sqlstate(error) == transitions.FENCE_SQLSTATE:
                return WORKER_LOST  # or a cancel has come, which `resolve` then sees
            if attempt.watch.outcome is None:
                log.warning("The completion failed", exc_info=error)
            return attempt.watch.outcome or attempt.outcome_of(error)
        finally:
            attempt.close_transaction()
    return failure


def _try_to_complete(
    attempt: PlainAttempt, outcome: Outcome, next_lease: Callable[[], Lease | None]
) -> Completed | Outcome:
    if attempt.kind.on_end:
        job = _read(attempt)
        if job is None or job.state is not JobState.RUNNING:
            return WORKER_LOST
        try_until_unlocked(attempt.session, partial(try_end_hook_watched, attempt, job, outcome))
    lease = next_lease()
    values = {
        **attempt.owner.lease_values,
        "id": attempt.job.id,
        "attempt": attempt.job.attempt,
        "result": outcome.result,
        "progress": attempt.encoded_progress(),
        "next_id": lease and lease.id,
        "next_attempt": lease and lease.attempts_used,
    }
    if attempt.transaction:
        rows = attempt.transaction.commit_with(transitions.COMPLETE_AND_START, transitions.READ_STARTED, values)
    else:
        rows = attempt.owner.control.run(transitions.COMPLETE_AND_START, **values)
    return Completed(Started(*rows[0][0]) if rows and rows[0][0] else None)


def requeue_or_end(attempt: PlainAttempt, outcome: Outcome, run_hook: bool = True) -> Job | None:
    """Stores any outcome but a completion. Returns the job as that left it, or None where it is no longer ours."""
    attempt.close_transaction()
    in_doubt = False
    for _ in attempt.owner.tries():
        try:
            job = _read_after_doubt(attempt) if in_doubt else _read(attempt)
            while job is not None and not job.ended:
                if stored := _try_to_store(attempt, job, resolve(job, outcome), run_hook):
                    return stored
                time.sleep(LOCKED_ROW_SECONDS)
                job = _read(attempt)
            return job
        except DATABASE_DOWN:
            in_doubt = attempt.owner.retired = True
    return None


def _try_to_store(attempt: PlainAttempt, job: Job, outcome: Outcome, run_hook: bool) -> Job | None:
    """None where the job has changed since it was read, or its row is locked."""
    outcome = replace(outcome, progress=attempt.encoded_progress())
    if outcome.state.ended and attempt.kind.on_end and not attempt.skips_hook:
        if run_hook:
            with suppress(HookMustWait, NoConnection):
                return _store_with_hook(attempt, job, outcome)
        outcome = after_hook(outcome, HOOK_RETRY_SECONDS if run_hook else 0)
    stored = store_outcomes(attempt.owner.control, transitions.END_ATTEMPT, [(job, outcome)], **attempt.fence_values)
    return stored[0] if stored else None


def _store_with_hook(attempt: PlainAttempt, job: Job, outcome: Outcome) -> Job | None:
    attempt.ending = outcome
    try:
        try_end_hook_watched(attempt, job, outcome)
        stored = store_outcomes(attempt.session, transitions.END_ATTEMPT, [(job, outcome)], **attempt.fence_values)
        if stored:
            attempt.open_transaction().commit()
        return stored[0] if stored else None
    except (HookMustWait, NoConnection, *DATABASE_DOWN):
        raise
    except BaseException as error:
        if isinstance(error, Interrupted) and not stopped_by_timeout(attempt):
            raise HookMustWait from None  # by a shutdown, or the lease is lost
        # A broken hook keeps a job from completing, but not from failing or being cancelled.
        log.error("The end hook failed", timed_out=stopped_by_timeout(attempt), exc_info=error)
        attempt.skips_hook = True
        return None
    finally:
        attempt.ending = None
        attempt.close_transaction()


def stopped_by_timeout(attempt: PlainAttempt) -> bool:
    reason = attempt.watch.outcome
    return reason is not None and reason.error is not None and reason.error["code"] == TIMEOUT


def _read(attempt: ActiveAttempt) -> Job | None:
    return read_held(attempt.owner.control, **attempt.fence_values).get(attempt.job.id)


def _read_after_doubt(attempt: ActiveAttempt) -> Job | None:
    """A request whose answer was lost may still be under way. This ends it, or waits for it, before it reads."""
    attempt.owner.end_other_backends()
    attempt.owner.control.run(DURABLE_STATE, id=attempt.job.id)
    return _read(attempt)
