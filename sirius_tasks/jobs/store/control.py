"""What an operator can do to a job: cancel it, or give it a successor."""

from contextlib import suppress
from uuid import UUID

from sqlalchemy import select
from sqlalchemy.orm import Session

from sirius_tasks.core.errors import Conflict
from sirius_tasks.jobs import json_limits
from sirius_tasks.jobs.kinds import can_end_here, find_kind
from sirius_tasks.jobs.outcomes import CANCELLED
from sirius_tasks.jobs.store import transitions
from sirius_tasks.jobs.store.changes import JobChanged, store_with_hook
from sirius_tasks.jobs.store.concurrency_keys import request_next
from sirius_tasks.jobs.store.connection import execute
from sirius_tasks.jobs.store.inputs import retain_input
from sirius_tasks.jobs.store.models import jobs
from sirius_tasks.jobs.store.records import JOB_COLUMNS, Job, get_job
from sirius_tasks.jobs.store.submission import Command, insert_job
from sirius_tasks.schemas.jobs import JobState


def cancel_job(session: Session, id: UUID | str) -> Job:
    """Gives the job as `cancelled`, or as `cancelling` where a worker has yet to stop it. Asking twice is harmless."""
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
            if not job.in_attempt and can_end_here(find_kind(session, job.kind)):
                with session.begin_nested():
                    return store_with_hook(session, transitions.CANCEL_WAITING, job, CANCELLED)
            return _request_cancel(session, job)


def retry_job(session: Session, id: UUID | str) -> Job:
    """The job's one successor, which starts from its checkpoint. Asking again gives the same one."""
    job = get_job(session, id)
    if job.state not in (JobState.FAILED, JobState.CANCELLED):
        raise Conflict(
            f"Job {job.id} is {job.state}. Only a failed or cancelled job can be retried.", code="not_retryable"
        )
    payload = json_limits.encode(job.payload, "payload")
    command = Command(
        find_kind(session, job.kind), job.client, payload, job.priority, job.concurrency_key, job.input_id
    )
    with session.begin_nested():
        successor = insert_job(session, command, predecessor=job)
        if successor is None:
            return Job.from_row(session.execute(select(*JOB_COLUMNS).where(jobs.c.retry_of == job.id)).one())
        if job.input_id and not retain_input(session, job.input_id):
            raise Conflict(f"The input of job {job.id} is gone. Submit the command again.", code="input_gone")
    return successor


def _request_cancel(session: Session, job: Job) -> Job:
    rows = execute(session, transitions.REQUEST_CANCEL, id=str(job.id))
    if not rows:
        raise JobChanged
    if job.concurrency_key:
        request_next(session, job.concurrency_key)
    return Job.from_row(rows[0])
