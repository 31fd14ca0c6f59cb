"""Cancelling a job."""

from contextlib import suppress
from uuid import UUID

from sqlalchemy.orm import Session

from sirius_tasks.core.errors import Conflict
from sirius_tasks.jobs.kinds import can_end_here, find_kind
from sirius_tasks.jobs.outcomes import CANCELLED
from sirius_tasks.jobs.store import transitions
from sirius_tasks.jobs.store.changes import JobChanged, store_with_hook
from sirius_tasks.jobs.store.connection import execute
from sirius_tasks.jobs.store.records import Job, get_job
from sirius_tasks.jobs.store.waiting.concurrency_keys import request_next
from sirius_tasks.schemas.jobs import JobState


def cancel_job(session: Session, id: UUID | str, *, run_hook: bool = True) -> Job:
    """Gives the job as `cancelled`, or as `cancelling` where a worker has yet to stop it. Asking twice is harmless.

    With `run_hook` off, a waiting job's on_end hook is left to a pool process even where it is imported here.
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
        with suppress(JobChanged):
            spec = find_kind(session, job.kind)
            if not job.in_attempt and (can_end_here(spec) if run_hook else not spec.has_on_end):
                with session.begin_nested():
                    return store_with_hook(session, transitions.CANCEL_WAITING, job, CANCELLED)
            return _request_cancel(session, job)


def _request_cancel(session: Session, job: Job) -> Job:
    rows = execute(session, transitions.REQUEST_CANCEL, id=str(job.id))
    if not rows:
        raise JobChanged
    if job.concurrency_key:
        request_next(session, job.concurrency_key)
    return Job.from_row(rows[0])
