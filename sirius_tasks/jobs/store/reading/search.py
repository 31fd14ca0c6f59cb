"""Finding jobs by filters."""

import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal, TypedDict, Unpack
from uuid import UUID

from sqlalchemy import Boolean, ColumnElement, Text, cast, exists, false, func, literal_column, or_, select, union_all
from sqlalchemy.orm import Session

from sirius_tasks.core.text import storable
from sirius_tasks.jobs.job_record import Job
from sirius_tasks.jobs.states import ACTIVE, ENDED, LANES, Lane
from sirius_tasks.jobs.store.models import jobs
from sirius_tasks.jobs.store.reading.due import IS_DUE
from sirius_tasks.jobs.store.records import JOB_COLUMNS
from sirius_tasks.schemas.job_state import JobState

RETRYABLE = (JobState.FAILED, JobState.CANCELLED)
_END_OF_ID = re.compile(r"(?i)[0-9a-f]{8,12}|[0-9a-f-]*-[0-9a-f]{12}")


class Filters(TypedDict, total=False):
    """A job must meet all that are given and not None."""

    kinds: Iterable[str] | None
    states: Iterable[str] | None
    client: str | None
    project: str | None
    projects: Iterable[str] | None
    run_id: UUID | None
    ids: Iterable[UUID] | None
    id_end: str | None  # the last characters of its id, which is what the console shows, or Celery's id
    since: datetime | None  # submitted or ended since then
    error: str | None  # the error's code, or a part of its detail in any letter case
    key: str | None  # an idempotency key, or the key of a batch
    unretried: bool | None  # failed or cancelled, and without a successor
    due: Literal["now", "later"] | None  # it could start now, or its start time has not come
    before: UUID | None


def find_jobs(session: Session, *, limit: int | None = 100, **filters: Unpack[Filters]) -> list[Job]:
    """Newest first. Pass the last id of a page as `before` to get the next."""
    query = select(*JOB_COLUMNS).where(*conditions(filters)).order_by(jobs.c.id.desc()).limit(limit)
    if filters.get("kinds") is None and filters.get("client") is None:
        return [Job.from_row(row) for row in session.execute(query)]
    # Only ended jobs are indexed by kind and client, so that an active job's transitions write to two indexes fewer.
    both = union_all(query.where(jobs.c.ended_at.is_not(None)), query.where(_in_states(ACTIVE))).subquery()
    return [Job.from_row(row) for row in session.execute(select(both).order_by(both.c.id.desc()).limit(limit))]


def count_by_kind(session: Session, **filters: Unpack[Filters]) -> dict[str, int]:
    query = select(jobs.c.kind, func.count()).where(*conditions(filters)).group_by(jobs.c.kind)
    return dict(session.execute(query).all())


def successors(session: Session, found: Iterable[Job]) -> dict[UUID, UUID]:
    """The successor's id, for each of these jobs that has been retried."""
    runs = {job.id: job.run_id for job in found if job.state in RETRYABLE}
    query = select(jobs.c.retry_of, jobs.c.id).where(jobs.c.run_id.in_(runs.values()), jobs.c.retry_of.is_not(None))
    return {row.retry_of: row.id for row in session.execute(query) if row.retry_of in runs} if runs else {}


def conditions(filters: Filters) -> list[ColumnElement[bool]]:
    return [_CONDITIONS[name](value) for name, value in filters.items() if value is not None and value is not False]


def _in_states(states: Iterable[str]) -> ColumnElement[bool]:
    wanted = [JobState(state) for state in states]
    # One term for each lane, each of which an index can answer.
    in_lanes = [
        (jobs.c.lane == lane) & jobs.c.ended_at.is_not(None) if state.ended else jobs.c.lane == lane
        for state in wanted
        for lane in LANES[state]
    ]
    return jobs.c.state.in_(wanted) & or_(false(), *in_lanes)


def _has_id(given: str) -> ColumnElement[bool]:
    is_task = jobs.c.task_id == storable(given)
    return is_task | cast(jobs.c.id, Text).endswith(given.lower()) if _END_OF_ID.fullmatch(given) else is_task


def _since(moment: datetime) -> ColumnElement[bool]:
    ended = jobs.c.lane.in_(ENDED) & (jobs.c.ended_at >= moment)
    return ended | (_in_states(ACTIVE) & (jobs.c.created_at >= moment))


def _has_error(wanted: str) -> ColumnElement[bool]:
    code, detail = (func.sirius_tasks.json_text(jobs.c.error, name) for name in ("code", "detail"))
    return jobs.c.error.is_not(None) & or_(
        code == storable(wanted), func.strpos(func.lower(detail), func.lower(storable(wanted))) > 0
    )


def _unretried(_: bool) -> ColumnElement[bool]:
    successor = jobs.alias("successor").c
    return _in_states(RETRYABLE) & ~exists().where(successor.run_id == jobs.c.run_id, successor.retry_of == jobs.c.id)


def _is_due(when: str) -> ColumnElement[bool]:
    if when == "later":
        return _in_states([JobState.QUEUED]) & (jobs.c.lane != Lane.READY) & (jobs.c.run_at > func.now())
    return literal_column(f"({IS_DUE})", Boolean)


_CONDITIONS: dict[str, Any] = {
    "kinds": lambda kinds: jobs.c.kind.in_([storable(kind) for kind in kinds]),
    "states": _in_states,
    "client": lambda client: jobs.c.client == storable(client),
    "project": lambda project: jobs.c.project == storable(project),
    "projects": lambda projects: jobs.c.project.in_([storable(project) for project in projects]),
    "run_id": lambda id: (jobs.c.id == id) | ((jobs.c.run_id == id) & jobs.c.retry_of.is_not(None)),
    "ids": lambda ids: jobs.c.id.in_(list(ids)),
    "id_end": _has_id,
    "since": _since,
    "error": _has_error,
    "key": lambda key: (jobs.c.key == storable(key)) | func.starts_with(jobs.c.key, storable(key) + "["),
    "unretried": _unretried,
    "due": _is_due,
    "before": lambda id: jobs.c.id < id,
}
