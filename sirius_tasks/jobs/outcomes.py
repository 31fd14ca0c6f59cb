"""The outcome of an attempt, and the job's next state that follows from it."""

import random
import traceback
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from sirius_tasks.core.database import DATABASE_DOWN, sqlstate
from sirius_tasks.core.errors import PermanentError, Refused, TaskError, Unavailable
from sirius_tasks.core.redaction import redact
from sirius_tasks.jobs.job_record import Job
from sirius_tasks.jobs.kinds import REGISTRY
from sirius_tasks.jobs.limits import Backoff, Seconds
from sirius_tasks.jobs.states import Lane
from sirius_tasks.schemas.job_state import JobState
from sirius_tasks.schemas.jobs import MAX_SECONDS, JobError

DEFAULT_BACKOFF = Backoff(1, max=600)
# A job with unlimited attempts retries sooner, since something waits for it, as for a notification during an outage.
UNLIMITED_BACKOFF = Backoff(1, max=10)
MAX_ERROR_LENGTH = 2000

DEFERRED = "deferred"
TIMEOUT = "timeout"
GUARD_SQLSTATE = "ST001"  # raised by a handler's COMMIT; see running/handler_connection.py


class Defer(Exception):
    """Raise it in a handler to run again after `seconds`, without using an attempt. The deadline still holds."""

    def __init__(self, seconds: Seconds, reason: str = "") -> None:
        super().__init__(reason)
        self.seconds = seconds.total_seconds() if isinstance(seconds, timedelta) else float(seconds)
        self.reason = reason or "The handler asked to wait."


class UnfencedCommit(PermanentError):
    code = "unfenced_commit"

    def __init__(self, detail: str = "") -> None:
        super().__init__(
            detail or "A handler may not commit or roll back its connection, by SQL either. Call run.commit()."
        )


class NotTheJobsFault(Unavailable):
    """The job is tried again without using an attempt, until its deadline."""


class NoConnection(NotTheJobsFault):
    """`run.session` could not connect."""

    code = "database_unavailable"

    def __init__(self, error: Exception) -> None:
        super().__init__(f"The database gave the job no connection: {str(getattr(error, 'orig', error)).strip()}")


class Outcome(Struct, frozen=True):
    state: JobState
    result: str | None = None  # encoded
    error: JobError | None = None
    delay: float | None = 0.0  # seconds until a queued job is due again; None means the usual back-off
    spends_attempt: bool = True
    progress: str | None = None  # encoded; None keeps what is stored
    group_size: int | None = None  # of an async job: from now on, at most this many run in its process
    awaits_hook: bool = False  # the job gets this state only once a pool process has run its on_end hook
    exception: BaseException | None = None  # what the handler or hook raised
    # For the attempt's record. Both are redacted and bounded.
    traceback: str | None = None
    log: str | None = None
    # Of an adopted task: what follows it, and must commit with this outcome or not at all, and its Celery event.
    writes: tuple[Sequence[Any], dict[str, Any]] | None = None
    event: tuple[str | None, dict[str, Any]] | None = None
    calls: Sequence[Any] = ()  # the jobs among those writes

    @property
    def hands_back(self) -> bool:
        """Whether the job was stopped through no fault of its own, and is to run again."""
        return not self.spends_attempt and self.error in (None, WORKER_LOST.error)

    @property
    def is_timeout(self) -> bool:
        return self.error is not None and self.error["code"] == TIMEOUT


def describe(code: str, detail: str, refused: bool = False) -> JobError:
    detail = redact(detail)
    if len(detail) > MAX_ERROR_LENGTH:
        detail = detail[:MAX_ERROR_LENGTH] + " [cut]"
    return {"code": redact(code), "detail": detail, "refused": refused}


CANCELLED = Outcome(JobState.CANCELLED)
HANDED_BACK = Outcome(JobState.QUEUED, spends_attempt=False)
WORKER_LOST = Outcome(JobState.QUEUED, error=describe("worker_lost", "The worker died or stopped renewing its lease."))


def timed_out(seconds: float, cause: str = "") -> Outcome:
    detail = f"The attempt ran past its timeout of {seconds:g} s. {cause}".strip()
    return Outcome(JobState.QUEUED, error=describe(TIMEOUT, detail), delay=None)


def from_exception(error: BaseException, is_cut_off: bool = False) -> Outcome:
    """`is_cut_off` says that the attempt's connection has broken, for which each library has errors of its own."""
    if isinstance(error, Defer):
        delay = min(error.seconds, MAX_SECONDS) if error.seconds > 0 else 0.0
        return Outcome(JobState.QUEUED, error=describe(DEFERRED, str(error.reason)), delay=delay, spends_attempt=False)
    if isinstance(error, NotTheJobsFault):
        return Outcome(JobState.QUEUED, error=describe(error.code, error.detail), delay=None, spends_attempt=False)
    return replace(failure(error, is_cut_off), state=JobState.FAILED if _is_permanent(error) else JobState.QUEUED)


def _is_permanent(error: BaseException) -> bool:
    return isinstance(error, PermanentError) or sqlstate(error) == GUARD_SQLSTATE


def failure(error: BaseException, is_cut_off: bool = False) -> Outcome:
    raised = error
    if sqlstate(error) == GUARD_SQLSTATE:
        error = UnfencedCommit()
    if isinstance(error, TaskError):
        described = describe(str(error.code), error.detail, isinstance(error, Refused))
    else:
        code = "database_error" if is_cut_off or isinstance(error, DATABASE_DOWN) else "handler_error"
        described = describe(code, "".join(traceback.format_exception_only(error)).strip())
    return Outcome(JobState.FAILED, error=described, delay=None, exception=raised)


def after_hook(outcome: Outcome, delay: float = 0.0) -> Outcome:
    return replace(outcome, awaits_hook=True, delay=delay)


def resolve(job: Job, outcome: Outcome) -> Outcome:
    """The outcome to store: a requested cancel wins, and a job that has no attempts left fails."""
    if job.state is JobState.CANCELLING:
        return CANCELLED
    if job.lane is Lane.ENDING:
        return Outcome(JobState.FAILED, error=job.error)
    if outcome.state is not JobState.QUEUED:
        return outcome
    limit = None if job.protected else job.max_attempts
    if job.in_attempt and limit == 1:  # such a job never starts twice, unless its handler asks for that
        if outcome.hands_back:
            outcome = WORKER_LOST
        elif outcome.error and outcome.error["code"] == NoConnection.code and not job.app:
            outcome = replace(outcome, spends_attempt=True)
    if not outcome.spends_attempt:
        return outcome if outcome.delay is not None else replace(outcome, delay=_pause_without_attempt(job))
    if limit is not None and job.attempt >= limit:
        return replace(outcome, state=JobState.FAILED)
    if outcome.delay is None:
        own = REGISTRY[job.kind].backoff if job.kind in REGISTRY and not job.app else None
        wait = (own or (UNLIMITED_BACKOFF if limit is None else DEFAULT_BACKOFF)).after(job.attempt)
        return replace(outcome, delay=random.uniform(wait / 2, wait))
    return outcome


def _pause_without_attempt(job: Job) -> float:
    """The back-off where no attempts are counted. It grows with the job's age."""
    age = ((job.started_at or job.created_at) - job.created_at).total_seconds()
    longest = min(max(age / 10, 1), UNLIMITED_BACKOFF.max)
    return random.uniform(longest / 2, longest)
