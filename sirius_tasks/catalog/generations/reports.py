"""A change's report as its job's result. One that is too long for that is stored beside it."""

import json
from datetime import timedelta
from typing import Any
from uuid import UUID

from sqlalchemy import delete, func
from sqlalchemy.orm import Session

from sirius_tasks.catalog.models import LongReport
from sirius_tasks.core.errors import NotFound
from sirius_tasks.jobs import Run

_MAX_RESULT_BYTES = 60_000
_KEPT_FOR = timedelta(days=30)


def fit_result(run: Run, report: dict[str, Any]) -> dict[str, Any]:
    result, length = report, 100
    while len(json.dumps(result)) > _MAX_RESULT_BYTES:
        result = report | {name: report[name][:length] for name in ("kept", "rejected")}
        result |= {"changes": {name: ids[:length] for name, ids in report["changes"].items()}, "truncated": True}
        length //= 2
    if result is not report:
        run.session.execute(delete(LongReport).where(LongReport.created_at < func.now() - _KEPT_FOR))
        run.session.add(LongReport(job_id=run.id, report=report))
    return result


def long_report(session: Session, job_id: UUID) -> dict[str, Any]:
    if row := session.get(LongReport, job_id):
        return row.report
    raise NotFound(f"The job {job_id} has no report beyond its result. See: sirius-tasks jobs show {job_id}")
