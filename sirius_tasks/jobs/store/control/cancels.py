"""Cancelling a job."""

from contextlib import suppress
from dataclasses import replace
from uuid import UUID

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from sirius_tasks.core.access import DATABASE_USER, acting_as, principal_of
from sirius_tasks.core.database import DATABASE_DOWN, LOCK_IS_HELD, sqlstate
from sirius_tasks.core.errors import Conflict
from sirius_tasks.jobs.job_record import Job
from sirius_tasks.jobs.kinds import REGISTRY
from sirius_tasks.jobs.outcomes import CANCELLED
from sirius_tasks.jobs.store import transitions
from sirius_tasks.jobs.store.changes import JobChanged, store_with_hook
from sirius_tasks.jobs.store.connection import Statement, execute
from sirius_tasks.jobs.store.kinds import find_kind, spec_of
from sirius_tasks.jobs.store.records import get_job
from sirius_tasks.jobs.store.stats import list_workers
from sirius_tasks.jobs.store.waiting.concurrency_keys import request_next
from sirius_tasks.schemas.job_state import JobState

HOOK_LOCK_TIMEOUT = "2s"

# As on a broker, a task that a worker has taken is spared.
_WAITING_TASKS = "app = :app AND queue = ANY (:queues) AND (lane = 'ready' OR lane = 'later')"
_PURGE = Statement(
    "purge", transitions.request_cancel(_WAITING_TASKS, by=":by"), app="text", queues="text[]", by="text"
)


def cancel_job(session: Session, id: UUID | str, *, run_hook: bool = True, by: str | None = None) -> Job:
    """Gives the job as `cancelled`, or as `cancelling` where a worker has yet to stop it. Asking twice is harmless.

    The job names `by` as the one who cancelled it, by default the session's principal.

    With `run_hook` off, a waiting job's on_end hook is left to a pool process even where it is imported here.
    So is a hook that waits for a lock.
    """
    while True:
        job = get_job(session, id)
        if job.state in (JobState.CANCELLING, JobState.CANCELLED):
            return job
        if job.ended:
            raise Conflict(
                f"Job {job.id} has already {job.state}, so there is nothing to cancel.", code="cancel_too_late"
            )
        if job.protected:
            raise Conflict(
                f"Job {job.id} is past its protected boundary. Wait for it to finish.", code="cancel_too_late"
            )
        job = replace(job, cancelled_by=by or canceller(session))
        with suppress(JobChanged):
            # A job may only be ended by a process that can run its hook in the same transaction.
            has_its_hook = run_hook and not job.app and job.kind in REGISTRY
            ends_here = not job.in_attempt and (has_its_hook or not spec_of(session, job).has_on_end)
            return (_end_unless_locked(session, job) if ends_here else None) or _request_cancel(session, job)


def cancel_waiting_tasks(session: Session, app: str, queues: list[str]) -> int:
    """For Celery's `purge`. Returns how many there were."""
    return len(execute(session, _PURGE, app=app, queues=queues, by="Celery's purge"))


def canceller(session: Session) -> str:
    with acting_as(session, DATABASE_USER):
        return principal_of(session).name


def server_runs_hook(session: Session, kind: str) -> bool:
    """Whether the web server runs the kind's on_end hook itself when it cancels a job.

    It cannot stop a user's hook that hangs, so it runs one only where no worker would.
    """
    if kind in REGISTRY and REGISTRY[kind].handler.__module__.startswith("sirius_tasks."):
        return True
    return not any(worker.taking_work and kind in worker.kinds for worker in list_workers(session))


def _end_unless_locked(session: Session, job: Job) -> Job | None:
    usual = session.scalar(select(func.current_setting("lock_timeout")))
    try:
        with session.begin_nested():
            if find_kind(session, job.kind).has_on_end:
                session.execute(select(func.set_config("lock_timeout", HOOK_LOCK_TIMEOUT, True)))
            cancelled = store_with_hook(session, transitions.CANCEL_WAITING, job, CANCELLED)
            session.execute(select(func.set_config("lock_timeout", usual, True)))
    except DATABASE_DOWN as error:
        if sqlstate(error) not in LOCK_IS_HELD:
            raise
        return None
    return cancelled


def _request_cancel(session: Session, job: Job) -> Job:
    rows = execute(session, transitions.REQUEST_CANCEL, id=str(job.id), by=job.cancelled_by)
    if not rows:
        raise JobChanged
    if job.concurrency_key:
        request_next(session, job.concurrency_key)
    return Job.from_row(rows[0])
