"""The outcome of an attempt, and the job's next state that follows from it."""

import random
import traceback
from dataclasses import dataclass, replace
from datetime import timedelta

from sirius_tasks.core.database import DATABASE_DOWN
from sirius_tasks.core.errors import PermanentError, Refused, TaskError
from sirius_tasks.core.redaction import redact
from sirius_tasks.jobs.kinds import REGISTRY
from sirius_tasks.jobs.limits import Backoff, Seconds
from sirius_tasks.jobs.store.records import Job
from sirius_tasks.schemas.jobs import MAX_SECONDS, JobError, JobState

DEFAULT_BACKOFF = Backoff(1, max=600)
# A job without a limit is one that something is waiting for, such as a notification during an outage.
UNLIMITED_BACKOFF = Backoff(1, max=10)
MAX_ERROR_LENGTH = 2000


class Defer(Exception):
    """Raise it in a handler to run again after `seconds`, without using an attempt. The deadline still holds."""

    def __init__(self, seconds: Seconds, reason: str = "") -> None:
        super().__init__(reason)
        self.seconds = seconds.total_seconds() if isinstance(seconds, timedelta) else float(seconds)
        self.reason = reason or "The handler asked to wait."


@dataclass(frozen=True)
class Outcome:
    state: JobState
    result: str | None = None  # encoded
    error: JobError | None = None
    delay: float | None = 0.0  # seconds until a queued job is due again; None means the usual back-off
    spends_attempt: bool = True
    progress: str | None = None  # encoded; None keeps what is stored


def describe(code: str, detail: str, refused: bool = False) -> JobError:
    detail = redact(detail)
    if len(detail) > MAX_ERROR_LENGTH:
        detail = detail[:MAX_ERROR_LENGTH] + " [cut]"
    return {"code": redact(code), "detail": detail, "refused": refused}


CANCELLED = Outcome(JobState.CANCELLED)
HANDED_BACK = Outcome(JobState.QUEUED, spends_attempt=False)
WORKER_LOST = Outcome(JobState.QUEUED, error=describe("worker_lost", "The worker died or stopped renewing its lease."))


def timed_out(seconds: float) -> Outcome:
    return Outcome(
        JobState.QUEUED, error=describe("timeout", f"The attempt ran past its timeout of {seconds:g} s."), delay=None
    )


def from_exception(error: BaseException) -> Outcome:
    if isinstance(error, Defer):
        delay = min(error.seconds, MAX_SECONDS) if error.seconds > 0 else 0.0
        return Outcome(
            JobState.QUEUED, error=describe("deferred", str(error.reason)), delay=delay, spends_attempt=False
        )
    if isinstance(error, TaskError):
        described = describe(str(error.code), error.detail, isinstance(error, Refused))
    else:
        code = "database_error" if isinstance(error, DATABASE_DOWN) else "handler_error"
        described = describe(code, "".join(traceback.format_exception_only(error)).strip())
    return Outcome(
        JobState.FAILED if isinstance(error, PermanentError) else JobState.QUEUED, error=described, delay=None
    )


def resolve(job: Job, outcome: Outcome) -> Outcome:
    """The outcome to store: a requested cancel wins, and a job that has no attempts left fails."""
    if job.state is JobState.CANCELLING:
        return CANCELLED
    if outcome.state is not JobState.QUEUED or not outcome.spends_attempt:
        return outcome
    limit = None if job.protected else job.max_attempts
    if limit is not None and job.attempt >= limit:
        return replace(outcome, state=JobState.FAILED)
    if outcome.delay is None:
        own = REGISTRY[job.kind].backoff if job.kind in REGISTRY else None
        wait = (own or (UNLIMITED_BACKOFF if limit is None else DEFAULT_BACKOFF)).after(job.attempt)
        return replace(outcome, delay=random.uniform(wait / 2, wait))
    return outcome
