"""A job as a Celery result. It is read from PostgreSQL, so it needs neither a broker nor a result backend."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, NoReturn

from celery import Celery, exceptions, states
from celery.backends.base import DisabledBackend
from celery.result import AsyncResult
from sqlalchemy.orm import Session

from sirius_tasks.core.access import DATABASE_USER, acting_as
from sirius_tasks.core.database import transaction
from sirius_tasks.core.errors import Conflict, TaskError
from sirius_tasks.jobs import current
from sirius_tasks.jobs.callers import session_on, test_connection
from sirius_tasks.jobs.celery.polling import Meta, PollingBackend
from sirius_tasks.jobs.celery.unsupported import CANVAS, WAITING, Unsupported
from sirius_tasks.jobs.job_record import Job
from sirius_tasks.jobs.store.adopted.revocations import BY_REVOKE
from sirius_tasks.jobs.store.control.cancels import cancel_job
from sirius_tasks.jobs.store.records import get_job, job_attempts
from sirius_tasks.schemas.job_state import JobState

JOB_BACKEND = f"{__name__}:JobBackend"  # Celery 5.6 takes only a name

_ENDED_STATES = {
    JobState.COMPLETED: states.SUCCESS,
    JobState.FAILED: states.FAILURE,
    JobState.CANCELLED: states.REVOKED,
}


class JobFailed(TaskError):
    """From `get()`, with the `code` and `detail` of the job's error."""


class ResultTimeout(exceptions.TimeoutError, TimeoutError):  # type: ignore[misc]
    """Both Celery's TimeoutError and Python's. The job goes on."""


@contextmanager
def callers_session(only_reads: bool = False) -> Iterator[Session]:
    """The session of the handler or hook that is running, unless its kind says atomic=False. Else `own_session`."""
    inside = current.INSIDE.get()
    joins = inside is not None and inside.atomic is not False
    if joins and inside and inside.get_session:
        session = inside.get_session()
        with acting_as(session, DATABASE_USER):
            yield session
    elif joins and not only_reads:
        raise Unsupported("This would block an async handler. Use: await enqueue_async(run.session, kind, ...)")
    elif current.process_runs_jobs and not inside and not only_reads:
        raise Unsupported("From another thread this would commit even if the job fails. Call it in the handler itself.")
    else:
        with own_session() as session:
            yield session


@contextmanager
def own_session() -> Iterator[Session]:
    """A transaction that commits at the end of the block. In a test it is the test's."""
    test = test_connection()
    with transaction() if test is None else session_on(test) as session, acting_as(session, DATABASE_USER):
        yield session


class JobBackend(PollingBackend, DisabledBackend):  # type: ignore[misc]
    """Reads jobs. Flower takes it for disabled, and so shows no result."""

    TimeoutError = ResultTimeout
    get_state = get_status = PollingBackend.get_state
    get_result, get_traceback = PollingBackend.get_result, PollingBackend.get_traceback

    def read_metas(self, task_ids: Sequence[str]) -> dict[str, Meta]:
        with callers_session(only_reads=True) as session:
            return {id: _meta(session, get_job(session, id)) for id in task_ids}

    def ensure_chords_allowed(self) -> NoReturn:
        raise Unsupported(CANVAS)

    def forget(self, task_id: str) -> NoReturn:
        raise Unsupported("A result stays with its job, which is deleted 30 days after it has ended.")


def _meta(session: Session, job: Job) -> Meta:
    """As in Celery, the result is the exception for a job that failed, was cancelled or waits for a retry."""
    state, result = _ENDED_STATES.get(job.state, states.RETRY if job.error else states.PENDING), job.result
    if job.in_attempt:
        state, result = states.STARTED, job.progress
    elif job.state is JobState.CANCELLED:
        result = exceptions.TaskRevokedError(f"The job {job.id} was cancelled.")
    elif job.error:
        result = JobFailed(job.error["detail"], code=job.error["code"])
    attempts = job_attempts(session, job.id) if job.error else []
    meta = {"task_id": str(job.id), "name": job.kind, "status": state, "result": result, "date_done": job.ended_at}
    return meta | {"traceback": attempts[-1].traceback if attempts else None, "retries": max(job.attempt - 1, 0)}


class JobResult(AsyncResult):  # type: ignore[misc]
    """What a kind's `delay()` returns. States have Celery's names, and `job` has ours."""

    def __init__(self, id: str, *_: Any, **__: Any) -> None:
        super().__init__(id, app=_reading_app())

    @property
    def job(self) -> Job:
        with callers_session(only_reads=True) as session:
            return get_job(session, self.id)

    def get(self, *arguments: Any, **options: Any) -> Any:
        if current.INSIDE.get() or current.process_runs_jobs:
            raise Unsupported(WAITING)
        return super().get(*arguments, **options)

    wait = get

    def revoke(self, *_: Any, **__: Any) -> None:
        """Cancels the job, and stops it if it is running. As in Celery, it does nothing to a job that has ended."""
        with callers_session() as session:
            try:
                cancel_job(session, self.id, by=BY_REVOKE)
            except Conflict:
                if not get_job(session, self.id).ended:
                    raise


@cache
def _reading_app() -> Celery:
    """A bare Celery app for results to belong to, since a service that calls a kind need not have loaded ours."""
    app = Celery("sirius_tasks.results", set_as_current=False, fixups=[])
    app.backend_cls = JOB_BACKEND
    return app
