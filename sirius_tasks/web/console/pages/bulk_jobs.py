"""Retrying or cancelling many jobs: a page asks about those that match, and the answer applies to exactly those."""

from datetime import timedelta
from uuid import UUID

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import delete, func
from sqlalchemy.dialects.postgresql import insert

from sirius_tasks import jobs
from sirius_tasks.core.errors import Conflict
from sirius_tasks.core.text import some
from sirius_tasks.schemas.api import JobFilterSchema
from sirius_tasks.schemas.job_state import JobState
from sirius_tasks.web import job_access
from sirius_tasks.web.auth import requires
from sirius_tasks.web.console.forms import digest
from sirius_tasks.web.console.models import ShownJobs
from sirius_tasks.web.console.parameters import given, is_renewal, parameters
from sirius_tasks.web.session import db

_KEPT = timedelta(days=1)

blueprint = Blueprint("bulk_jobs", __name__, url_prefix="/jobs")


@blueprint.get("/retry", defaults={"action": "retry"})
@blueprint.get("/cancel", defaults={"action": "cancel"})
@requires(*job_access.ACTING_SCOPES, project_bound=True)
def confirm(action: str) -> str:
    filters = parameters(JobFilterSchema())
    permitted = job_access.kinds_to_act_on(db())
    forbidden = {kind.name for kind in jobs.list_kinds(db())} - set(permitted)
    if filters and forbidden:
        filters["kinds"] = [name for name in filters.get("kinds") or permitted if name not in forbidden]
    select = job_access.retry_all if action == "retry" else job_access.cancel_all
    selection = select(db(), dry_run=True, **filters)
    if selection.ids and not is_renewal():
        _remember(selection.ids)
    return render_template(
        "jobs_bulk.html",
        action=action,
        selection=selection,
        seen=digest(selection.ids),
        filters=given(JobFilterSchema()),
        some_kinds_only=bool(forbidden),
    )


@blueprint.post("/retry", defaults={"action": "retry"})
@blueprint.post("/cancel", defaults={"action": "cancel"})
@requires(*job_access.ACTING_SCOPES, project_bound=True)
def apply(action: str) -> ResponseReturnValue:
    shown = db().get(ShownJobs, request.form.get("seen", ""))
    if shown is None:
        raise Conflict("This question is more than a day old, so nothing was changed. Choose the jobs again.")
    ids = shown.ids
    if action == "retry":
        done = job_access.retry_all(db(), dry_run=False, ids=ids, states=[JobState.FAILED, JobState.CANCELLED])
    else:
        done = job_access.cancel_all(db(), dry_run=False, ids=ids)
    flash(f"{'Retried' if action == 'retry' else 'Cancelled'} {some(done.changed, 'job')}.")
    if past := len(ids) - done.matched:
        since = "been retried or removed" if action == "retry" else "ended or been cancelled"
        flash(f"{some(past, 'job')} had {since} in the meantime.", "warn")
    if done.skipped:
        flash(f"Skipped {done.skipped:,}. The first: {done.skipped_examples[0].detail}", "warn")
    return redirect(url_for("console.jobs.index", **given(JobFilterSchema())), 303)


def _remember(ids: list[UUID]) -> None:
    db().execute(delete(ShownJobs).where(ShownJobs.shown_at < func.now() - _KEPT))
    row = insert(ShownJobs).values(digest=digest(ids), ids=ids, shown_at=func.now())
    db().execute(row.on_conflict_do_update(index_elements=["digest"], set_={"shown_at": func.now()}))
