"""Storing an attempt's outcome behind the fence, through whatever goes wrong on the way."""

from dataclasses import replace

from sirius_tasks.core.database import DATABASE_DOWN
from sirius_tasks.core.logging import get_logger
from sirius_tasks.jobs.outcomes import WORKER_LOST, Outcome, from_exception, resolve
from sirius_tasks.jobs.running.run import ActiveAttempt
from sirius_tasks.jobs.store import transitions
from sirius_tasks.jobs.store.changes import JobChanged, run_end_hook, store_with_hook
from sirius_tasks.jobs.store.connection import execute
from sirius_tasks.jobs.store.records import DURABLE_STATE, Job, get_job
from sirius_tasks.schemas.jobs import JobState

log = get_logger(__name__)


def settle(attempt: ActiveAttempt, outcome: Outcome, in_doubt: bool = False) -> Job | None:
    """The job as the attempt left it, or None where it is no longer ours.

    `in_doubt` says that a statement's answer was lost, so the job may already have moved.
    """
    owner = attempt.owner
    for _ in owner.tries():
        if outcome.state is not JobState.COMPLETED:
            attempt.close_transaction(broken=attempt.watch.outcome is not None)
        has_writes = attempt.transaction is not None
        job = None
        try:
            if in_doubt:
                owner.end_other_backends()
                owner.control.run(DURABLE_STATE, id=attempt.job.id)
            job = get_job(attempt.open_transaction().session, attempt.job.id)
            if (job.worker, job.attempt) != (owner.name, attempt.job.attempt):
                return None
            return _store(attempt, job, outcome) if job.in_attempt else job
        except JobChanged:
            # Either a cancel came between the read and the fence, or the lease has run out.
            if job is None or job.state is JobState.CANCELLING or not _is_cancelling(attempt):
                return None
            outcome = WORKER_LOST
        except DATABASE_DOWN as error:
            in_doubt = True
            attempt.close_transaction(broken=True)
            if has_writes:
                # Unless the commit turns out to have happened, the handler's writes are gone, and it must run again.
                outcome = from_exception(error)
        except Exception as error:
            if outcome.state is not JobState.COMPLETED:
                raise
            log.warning("The completion failed", exc_info=error)
            outcome = from_exception(error)
        finally:
            attempt.close_transaction()
    return None


def _store(attempt: ActiveAttempt, job: Job, outcome: Outcome) -> Job:
    resolved = resolve(job, outcome)
    if outcome.state is JobState.COMPLETED and resolved.state is not JobState.COMPLETED:
        attempt.close_transaction()  # a cancel has won, so the handler's writes go
    transaction = attempt.open_transaction()
    session, progress = transaction.session, attempt.encoded_progress()
    if resolved.state is JobState.COMPLETED:
        run_end_hook(session, job, resolved)
        session.flush()
        values = attempt.fence_values | {"results": [resolved.result], "progress": [progress]}
        if not (rows := execute(session, transitions.COMPLETE, **values)):
            raise JobChanged
        moved = Job.from_row(rows[0])
    else:
        resolved = replace(resolved, progress=progress)
        moved = store_with_hook(session, transitions.END_ATTEMPT, job, resolved, **attempt.fence_values)
    transaction.commit()
    return moved


def _is_cancelling(attempt: ActiveAttempt) -> bool:
    attempt.close_transaction()
    return get_job(attempt.open_transaction().session, attempt.job.id).state is JobState.CANCELLING
