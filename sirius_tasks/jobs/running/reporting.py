"""The Celery event and the log line for the end of an attempt."""

import time

from sirius_tasks.core.logging import get_logger
from sirius_tasks.jobs.celery.events import Events
from sirius_tasks.jobs.outcomes import DEFERRED
from sirius_tasks.jobs.running.attempt import ActiveAttempt
from sirius_tasks.jobs.store.records import Job
from sirius_tasks.jobs.store.states import Lane

QUIET_SECONDS = 0.1

log = get_logger(__name__)


def report_completion(events: Events, attempt: ActiveAttempt, batching: bool) -> None:
    seconds = time.monotonic() - attempt.started_at
    events.succeeded(attempt.job.id, seconds)
    # Amid thousands of jobs a second, a line for each would cost more than the job.
    if not batching or seconds > QUIET_SECONDS:
        log.info("Job completed", seconds=round(seconds, 3), **_names(attempt))


def report_outcome(events: Events, attempt: ActiveAttempt, job: Job | None, traceback: str | None = None) -> None:
    """`job` is as the attempt left it, or None where the attempt had lost it."""
    names = _names(attempt)
    if job is None:
        log.warning("The job is no longer this worker's, and the attempt stored nothing more", **names)
    elif job.lane is Lane.ENDING:
        log.info("The job waits for its end hook", **names)
        if traceback:
            events.moved(job, traceback)  # the process that later ends the job does not have it
    else:
        events.moved(job, traceback)
        seconds = round(time.monotonic() - attempt.started_at, 3)
        report = log.warning if job.error and job.error["code"] != DEFERRED else log.info
        report(f"Job {job.state if job.ended else 'queued again'}", seconds=seconds, **names, **dict(job.error or ()))


def _names(attempt: ActiveAttempt) -> dict[str, object]:
    return {"job_id": attempt.job.id, "kind": attempt.kind.spec.name, "attempt": attempt.job.attempt}
