"""The report of a change. It is the job's result, and is stored in a table as well if it is too long for that."""

import json
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from uuid import UUID

import msgspec
from sqlalchemy import delete, func
from sqlalchemy.orm import Session

from sirius_tasks.catalog.generations.plans import Action, Change, Remark
from sirius_tasks.catalog.models import LongReport
from sirius_tasks.catalog.sources.contents import Corrected, Rejection
from sirius_tasks.core.errors import NotFound
from sirius_tasks.jobs import Run

_MAX_RESULT_BYTES = 60_000
_KEPT_FOR = timedelta(days=30)


@dataclass(frozen=True)
class ChangedIds:
    added: list[str]
    updated: list[str]
    removed: list[str]


@dataclass(frozen=True)
class Report:
    catalog: str
    dry_run: bool
    generation: int
    new_generation: bool  # False if `generation` was there before, and this job changed nothing in Valkey
    action: Action
    source: str | None
    added: int
    updated: int
    removed: int
    unchanged: int
    kept: list[Remark]
    rejected: list[Rejection]
    changes: ChangedIds
    corrected: list[Corrected]
    unusable: list[Remark]
    relisted: list[str]
    unlisted: list[str]
    files_written: int
    target: int | None
    undone: int | None
    notes: list[str]


def make_report(catalog: str, change: Change, generation: int, *, new: bool, dry_run: bool) -> Report:
    return Report(
        catalog=catalog,
        dry_run=dry_run,
        generation=generation,
        new_generation=new,
        action=change.action,
        source=change.source.name if change.source else None,
        added=len(change.added),
        updated=len(change.updated),
        removed=len(change.removed),
        unchanged=change.unchanged,
        kept=[Remark(each.id, each.reason) for each in change.kept],
        rejected=sorted(change.rejected, key=lambda each: each.path),
        changes=ChangedIds(sorted(change.added), sorted(change.updated), sorted(change.removed)),
        corrected=change.corrected,
        unusable=change.unusable,
        relisted=change.relisted,
        unlisted=change.unlisted,
        files_written=change.files_written,
        target=change.target.generation if change.target else None,
        undone=change.target.base if change.target and change.target.undo else None,
        notes=change.notes,
    )


def as_result(run: Run, report: Report) -> dict[str, Any]:
    """The report as JSON, with its lists shortened until it fits a job's result."""
    whole: dict[str, Any] = msgspec.to_builtins(report)
    result, length = whole, 100
    while len(json.dumps(result)) > _MAX_RESULT_BYTES:
        result = _shortened(whole, length) | {"truncated": True}
        length //= 2
    if result is not whole:
        run.session.execute(delete(LongReport).where(LongReport.created_at < func.now() - _KEPT_FOR))
        run.session.add(LongReport(job_id=run.id, report=whole))
    return result


def long_report(session: Session, job_id: UUID) -> dict[str, Any]:
    if row := session.get(LongReport, job_id):
        return row.report
    raise NotFound(f"The job {job_id} has no report beyond its result. See: sirius-tasks jobs show {job_id}")


def _shortened(value: Any, length: int) -> Any:
    if isinstance(value, dict):
        return {name: _shortened(each, length) for name, each in value.items()}
    return value[:length] if isinstance(value, list) else value
