"""Storing an attempt's outcome behind the fence, through whatever goes wrong on the way."""

from sirius_tasks.core.database import DATABASE_DOWN
from sirius_tasks.core.logging import get_logger
from sirius_tasks.jobs.outcomes import WORKER_LOST, Outcome, from_exception, resolve
from sirius_tasks.jobs.running import fence
from sirius_tasks.jobs.running.run import ActiveAttempt
from sirius_tasks.jobs.store.records import Job, get_job
from sirius_tasks.jobs.store.transitions import JobChanged, move

log = get_logger(__name__)


def settle(attempt: ActiveAttempt, outcome: Outcome, in_doubt: bool = False) -> Job | None:
    """The job as the attempt left it, or None where it is no longer ours.

    `in_doubt` says that a statement's answer was lost, so the job may already have moved.
    """
    owner = attempt.owner
    for _ in owner.tries():
        if outcome.state != "completed":
            attempt.close_transaction(broken=attempt.watch.outcome is not None)
        has_writes = attempt.transaction is not None
        job = None
        try:
            if in_doubt:
                owner.end_other_backends()
                owner.control.run(fence.DURABLE_STATE, attempt.job.id)
            job = get_job(attempt.open_transaction().session, attempt.job.id)
            if (job.worker, job.attempt) != (owner.name, attempt.job.attempt):
                return None
            return _store(attempt, job, outcome) if job.in_attempt else job
        except JobChanged:
            # Either a cancel came between the read and the fence, or the lease has run out.
            if job is None or job.state == "cancelling" or not _is_cancelling(attempt):
                return None
            outcome = WORKER_LOST
        except DATABASE_DOWN as error:
            in_doubt = True
            attempt.close_transaction(broken=True)
            if has_writes:
                # Unless the commit turns out to have happened, the handler's writes are gone, and it must run again.
                outcome = from_exception(error)
        except Exception as error:
            if outcome.state != "completed":
                raise
            log.warning("The completion failed", exc_info=error)
            outcome = from_exception(error)
        finally:
            attempt.close_transaction()
    return None


def _store(attempt: ActiveAttempt, job: Job, outcome: Outcome) -> Job:
    resolved = resolve(job, outcome)
    if outcome.state == "completed" and resolved.state != "completed":
        attempt.close_transaction()  # a cancel has won, so the handler's writes go
    transaction = attempt.open_transaction()
    moved = move(transaction.session, job, resolved, fence.FENCE, attempt.fence_values, attempt.encoded_progress())
    transaction.commit()
    return moved


def _is_cancelling(attempt: ActiveAttempt) -> bool:
    attempt.close_transaction()
    return get_job(attempt.open_transaction().session, attempt.job.id).state == "cancelling"
