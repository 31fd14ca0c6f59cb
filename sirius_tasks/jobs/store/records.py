"""Reading one job and its attempts."""

from contextlib import suppress
from dataclasses import dataclass, fields
from datetime import datetime
from enum import StrEnum
from typing import Any
from uuid import UUID

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from sirius_tasks.core.errors import NotFound
from sirius_tasks.core.text import storable
from sirius_tasks.jobs.job_record import FIELD_NAMES, Job
from sirius_tasks.jobs.store.connection import Connection, Statement
from sirius_tasks.jobs.store.fence import held
from sirius_tasks.jobs.store.models import attempts, jobs
from sirius_tasks.schemas.job_state import JobState
from sirius_tasks.schemas.jobs import JobError


class AttemptOutcome(StrEnum):
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"
    HANDED_BACK = "handed_back"  # it does not count, so the next one has the same number


@dataclass(frozen=True)
class Attempt:
    number: int
    worker: str | None
    started_at: datetime | None
    ended_at: datetime | None
    outcome: AttemptOutcome
    error: JobError | None
    traceback: str | None = None
    log: str | None = None  # its last lines, if it failed


JOB_COLUMNS = [jobs.c[name] for name in FIELD_NAMES]
JOB_FIELDS = ", ".join(FIELD_NAMES)
_BY_ID = select(*JOB_COLUMNS).where(jobs.c.id == bindparam("id"))
_BY_TASK_ID = select(*JOB_COLUMNS).where(jobs.c.task_id == bindparam("id")).order_by(jobs.c.id.desc()).limit(1)

# A commit whose answer was lost may still be under way. Taking the row's lock waits for it.
DURABLE_STATE = Statement(
    "durable_state",
    "SELECT state, worker, attempt, revision FROM sirius_tasks.jobs WHERE id = :id FOR NO KEY UPDATE",
    id="uuid",
)

_HELD = Statement(
    "held",
    f"""
    SELECT {JOB_FIELDS} FROM sirius_tasks.jobs WHERE {held()} AND (lease_expires_at <= clock_timestamp()) IS NOT TRUE
    """,
    worker="text",
    ids="uuid[]",
    attempts="int[]",
)


def read_held(connection: Connection, **fence_values: Any) -> dict[str, Job]:
    """By id, those of the jobs that the worker still holds in that attempt, or that the attempt has ended."""
    return {str(row.id): Job.from_row(row) for row in connection.run(_HELD, **fence_values)}


def get_job(session: Session, id: UUID | str) -> Job:
    own_id = None
    with suppress(ValueError):
        own_id = UUID(str(id))
    row = own_id and session.execute(_BY_ID, {"id": own_id}).first()
    # An adopted task is known by Celery's id, which its retries share.
    row = row or session.execute(_BY_TASK_ID, {"id": storable(str(id))}).first()
    if row is None:
        raise NotFound(f"There is no job {id}. See: sirius-tasks jobs list", code="job_not_found")
    return Job.from_row(row)


def job_attempts(session: Session, id: UUID | str) -> list[Attempt]:
    """Oldest first. A deferral leaves none."""
    job = get_job(session, id)
    columns = [attempts.c[field.name] for field in fields(Attempt)]
    query = select(*columns).where(attempts.c.job_id == job.id).order_by(attempts.c.number, attempts.c.ended_at)
    history = [Attempt(**{**row._mapping, "outcome": AttemptOutcome(row.outcome)}) for row in session.execute(query)]
    if job.in_attempt or job.state is JobState.COMPLETED:
        outcome = AttemptOutcome.RUNNING if job.in_attempt else AttemptOutcome.COMPLETED
        history.append(Attempt(job.attempt, job.worker, job.started_at, job.ended_at, outcome, None))
    return history
