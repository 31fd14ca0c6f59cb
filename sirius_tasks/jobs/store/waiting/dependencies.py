"""Storing and reading what a job depends on. dependants.py releases the job."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from sqlalchemy import select, text
from sqlalchemy.orm import Session

from sirius_tasks.core.access import SCOPES, principal_of
from sirius_tasks.core.errors import Refused
from sirius_tasks.jobs.job_record import Job
from sirius_tasks.jobs.store import outbox
from sirius_tasks.jobs.store.connection import Database, Statement, execute
from sirius_tasks.jobs.store.models import dependants
from sirius_tasks.jobs.store.outbox import Topic
from sirius_tasks.jobs.store.records import JOB_FIELDS
from sirius_tasks.schemas.jobs import MAX_DEPENDENCIES, OnFailure

# Each pair of a job and a dependency is a row.
MAX_PAIRS = 10 * MAX_DEPENDENCIES
PAGE = 200


def latest_job_of(run: str) -> str:
    """SQL for the id of the job that now stands for a run: its first job, or that one's last successor."""
    return f"""coalesce((
        SELECT id FROM sirius_tasks.jobs successor WHERE successor.run_id = {run} AND retry_of IS NOT NULL
        ORDER BY position DESC LIMIT 1
    ), {run})"""


def as_dependency(state: str) -> str:
    """SQL for what a job's state means to its dependants. NULL stands for a job that is gone."""
    return f"""CASE WHEN {state} = 'completed' THEN 'completed'
        WHEN {state} IN ('failed', 'cancelled') OR {state} IS NULL THEN 'failed' ELSE 'under_way' END"""


# SQL over a row `needed` of job_dependencies. Its stored state is out of date until a worker has read the outbox.
PRESENT_STATE = f"""CASE WHEN CAST(needed.run_id AS text) IN ({outbox.subjects(Topic.DEPENDENCY)}) THEN (
    SELECT {as_dependency("min(state)")} FROM sirius_tasks.jobs latest WHERE id = {latest_job_of("needed.run_id")}
) ELSE needed.state END"""


def _uuids(parameter: str) -> str:
    """SQL for an array that is sent as one text. Drivers are slow with a list of 100,000, or disagree on its type."""
    return f"CAST(string_to_array({parameter}, ',') AS uuid[])"


_VISIBLE_RUNS = text(f"""
SELECT CAST(id AS text), CAST(run_id AS text) FROM sirius_tasks.jobs WHERE id = ANY ({_uuids(":ids")})
    AND app = ''  -- an adopted task's job completes with each retry, whatever becomes of the task
    AND client = coalesce(CAST(:client AS text), client)
    AND (CAST(:projects AS text[]) IS NULL OR project = ANY (CAST(:projects AS text[])))
""")

_ADD = text(f"""
WITH dependants AS (
    INSERT INTO sirius_tasks.job_dependants (job_id, on_failure, time_left)
    SELECT unnest({_uuids(":ids")}), CAST(:on_failure AS text), CAST(:deadline AS float8)
    RETURNING job_id
), requests AS ({outbox.add_each(Topic.DEPENDENCY, f"SELECT unnest({_uuids(':runs')})")})
INSERT INTO sirius_tasks.job_dependencies (job_id, number, run_id)
SELECT job_id, number, run_id FROM dependants, unnest({_uuids(":runs")}) WITH ORDINALITY given (run_id, number)
""")

# The outbox gets the successor's own run too, since jobs may be waiting for its retry.
_PASS_TO_SUCCESSORS = text(f"""
WITH successors AS (
    SELECT id, run_id, retry_of, protected FROM sirius_tasks.jobs WHERE id = ANY (CAST(:ids AS uuid[]))
), dependants AS (
    INSERT INTO sirius_tasks.job_dependants (job_id, on_failure, time_left)
    SELECT id, on_failure, CASE WHEN NOT protected THEN CAST(:deadline AS float8) END
    FROM successors JOIN sirius_tasks.job_dependants ON job_id = retry_of
), copied AS (
    INSERT INTO sirius_tasks.job_dependencies (job_id, number, run_id)
    SELECT id, number, old.run_id FROM successors JOIN sirius_tasks.job_dependencies old ON job_id = retry_of
    RETURNING run_id
)
{outbox.add_each(Topic.DEPENDENCY, "SELECT run_id FROM copied UNION SELECT run_id FROM successors")}
""")

_PAGE = Statement(
    "dependencies_page",
    f"""
    SELECT found.*, number FROM (
        SELECT number, {latest_job_of("needed.run_id")} AS latest FROM sirius_tasks.job_dependencies needed
        WHERE job_id = :id AND number > :after ORDER BY number LIMIT :count
    ) page LEFT JOIN LATERAL (SELECT {JOB_FIELDS} FROM sirius_tasks.jobs WHERE id = latest OFFSET 0) found ON true
    """,
    id="uuid",
    after="int",
    count="int",
)


@dataclass(frozen=True)
class After:
    """The dependencies that a submitter names."""

    ids: list[str]
    on_failure: OnFailure


def read(after: Any, on_failure: str | None) -> After | None:
    """From one job or id, or from several. None where there are none."""
    if on_failure not in (None, *OnFailure):
        raise Refused(f"on_failure: {on_failure!r:.60} is not one of {', '.join(OnFailure)}.")
    if after is None:
        return None
    is_one = hasattr(after, "id") or isinstance(after, str | bytes) or not isinstance(after, Iterable)
    ids: dict[str, None] = {}
    for number, each in enumerate([after] if is_one else after):
        if number == MAX_DEPENDENCIES:
            raise Refused(f"after: a job can depend on up to {MAX_DEPENDENCIES:,} others. Join them in groups.")
        id = getattr(each, "id", each)
        try:
            ids[str(id if isinstance(id, UUID) else UUID(str(id)))] = None
        except ValueError:
            raise Refused(f"after: {id!r:.60} is neither a job nor its id.", code="unknown_dependency") from None
    return After(list(ids), OnFailure(on_failure or OnFailure.WAIT)) if ids else None


def add(session: Session, job_ids: Sequence[UUID], after: After, deadline: float | None) -> None:
    """Records what new jobs depend on. It locks no dependency, so an open transaction holds none of them up."""
    if len(job_ids) * len(after.ids) > MAX_PAIRS:
        raise Refused(
            f"after: {len(job_ids):,} jobs times {len(after.ids):,} dependencies is more than {MAX_PAIRS:,}. "
            "Put one job between the two groups."
        )
    caller = principal_of(session)
    client, scopes = (None, ("read",)) if caller.has("read") else (caller.name, SCOPES)
    sight = {"client": client, "projects": caller.projects(*scopes)}
    runs = {id: run for id, run in session.execute(_VISIBLE_RUNS, {"ids": ",".join(after.ids), **sight})}  # noqa: C416
    if unknown := next((id for id in after.ids if id not in runs), None):
        detail = f"after: there is no job {unknown} that you may see. To follow a Celery task, use a chain."
        raise Refused(detail, code="unknown_dependency")
    in_order = dict.fromkeys(runs[id] for id in after.ids)
    values = {"ids": ",".join(map(str, job_ids)), "runs": ",".join(in_order), "deadline": deadline}
    session.execute(_ADD, {**values, "on_failure": after.on_failure.value})


def having_any(session: Session, job_ids: Sequence[UUID]) -> set[UUID]:
    return set(session.scalars(select(dependants.c.job_id).where(dependants.c.job_id.in_(job_ids))))


def pass_to_successors(session: Session, successor_ids: Sequence[UUID], deadline: float | None) -> None:
    session.execute(_PASS_TO_SUCCESSORS, {"ids": successor_ids, "deadline": deadline})


def job_dependencies(database: Database, id: UUID | str, skip: int = 0) -> Iterator[Job]:
    """The job's dependencies in the order given, read a page at a time. For a retried one, its last successor."""
    while rows := sorted(execute(database, _PAGE, id=str(id), after=skip, count=PAGE), key=lambda row: row.number):
        yield from (Job.from_row(row) for row in rows if row.id is not None)
        skip = rows[-1].number
