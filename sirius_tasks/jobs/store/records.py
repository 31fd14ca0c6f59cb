"""Reading jobs and their attempts."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any
from uuid import UUID

from sqlalchemy import JSON, Text, bindparam, cast, false, func, or_, select
from sqlalchemy.orm import Session

from sirius_tasks.core.errors import NotFound
from sirius_tasks.core.text import storable
from sirius_tasks.jobs.store.models import attempts, jobs
from sirius_tasks.jobs.store.states import ENDED, LANES


@dataclass(frozen=True)
class Job:
    """A job as it was when it was read."""

    id: UUID
    run_id: UUID
    kind: str
    client: str
    key: str | None
    retry_of: UUID | None
    state: str
    revision: int
    priority: int
    concurrency_key: str | None
    attempt: int
    max_attempts: int | None
    protected: bool
    submit_hook_due: bool
    worker: str | None
    created_at: datetime
    run_at: datetime
    deadline_at: datetime | None
    started_at: datetime | None
    ended_at: datetime | None
    input_id: UUID | None
    payload: dict[str, Any]
    checkpoint: dict[str, Any]
    progress: dict[str, Any] | None
    result: Any
    error: dict[str, Any] | None

    @property
    def ended(self) -> bool:
        return self.state in ENDED

    @property
    def has_input(self) -> bool:
        return self.input_id is not None

    @property
    def in_attempt(self) -> bool:
        return self.state in ("running", "cancelling") and self.worker is not None


@dataclass(frozen=True)
class Attempt:
    number: int
    worker: str | None
    started_at: datetime | None
    ended_at: datetime | None
    outcome: str  # running, completed, failed or cancelled
    error: dict[str, Any] | None


JOB_COLUMNS = [jobs.c[field.name] for field in fields(Job)]
RETURNING_JOB = "RETURNING " + ", ".join(column.name for column in JOB_COLUMNS)
_BY_ID = select(*JOB_COLUMNS).where(jobs.c.id == bindparam("id"))


def get_job(session: Session, id: UUID | str) -> Job:
    with suppress(ValueError):
        id = UUID(str(id))
    row = session.execute(_BY_ID, {"id": id}).first() if isinstance(id, UUID) else None
    if row is None:
        raise NotFound(f"There is no job {id}. See: sirius-tasks jobs list", code="job_not_found")
    return Job(*row)


def find_jobs(
    session: Session,
    *,
    kinds: Iterable[str] | None = None,
    states: Iterable[str] | None = None,
    client: str | None = None,
    project: str | None = None,
    run_id: UUID | None = None,
    ids: Iterable[UUID] | None = None,
    before: UUID | None = None,
    limit: int | None = 100,
) -> list[Job]:
    """Newest first. Pass the last id of a page as `before` to get the next."""
    query = select(*JOB_COLUMNS).order_by(jobs.c.id.desc()).limit(limit)
    if kinds is not None:
        query = query.where(jobs.c.kind.in_([storable(kind) for kind in kinds]))
    if states is not None:
        states = list(states)
        # One term for each lane, each of which an index can answer.
        in_lanes = [
            (jobs.c.lane == lane) & jobs.c.ended_at.is_not(None) if lane in ENDED else jobs.c.lane == lane
            for state in states
            for lane in LANES[state]
        ]
        query = query.where(jobs.c.state.in_(states), or_(false(), *in_lanes))
    if client is not None:
        query = query.where(jobs.c.client == storable(client))
    if project is not None:
        # PostgreSQL cannot look into a document that holds the escape of a NUL or a lone surrogate.
        readable = func.regexp_replace(cast(jobs.c.payload, Text), r"\\u(0000|d[89a-f]..)", r"\\ufffd", "g")
        query = query.where(func.json_extract_path_text(cast(readable, JSON), "project") == storable(project))
    if run_id is not None:
        query = query.where((jobs.c.id == run_id) | ((jobs.c.run_id == run_id) & jobs.c.retry_of.is_not(None)))
    if ids is not None:
        query = query.where(jobs.c.id.in_(list(ids)))
    if before is not None:
        query = query.where(jobs.c.id < before)
    return [Job(*row) for row in session.execute(query)]


def job_attempts(session: Session, id: UUID | str) -> list[Attempt]:
    """Oldest first. A deferral or a hand-back uses no attempt, and leaves none."""
    job = get_job(session, id)
    columns = [attempts.c[field.name] for field in fields(Attempt)]
    history = {
        row.number: Attempt(*row) for row in session.execute(select(*columns).where(attempts.c.job_id == job.id))
    }
    if job.in_attempt or job.state == "completed":
        outcome = "running" if job.in_attempt else "completed"
        history.setdefault(job.attempt, Attempt(job.attempt, job.worker, job.started_at, job.ended_at, outcome, None))
    return [history[number] for number in sorted(history)]
