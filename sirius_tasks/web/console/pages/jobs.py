"""Jobs: the list, one job, cancelling and retrying one or many, and the kinds with their limits and pauses."""

from itertools import islice
from typing import Any
from uuid import UUID

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from sirius_tasks import jobs
from sirius_tasks.core.errors import Conflict
from sirius_tasks.core.redaction import redact_structure
from sirius_tasks.core.text import some
from sirius_tasks.schemas.api import BulkRequestSchema, JobQuerySchema, PauseSchema
from sirius_tasks.web import job_access
from sirius_tasks.web.auth import principal, requires
from sirius_tasks.web.console.job_status import has_lost_its_worker
from sirius_tasks.web.console.parameters import PAGE, parameters
from sirius_tasks.web.session import db

blueprint = Blueprint("jobs", __name__)

_BULK = {"retry": (job_access.retry_all, "Retried"), "cancel": (job_access.cancel_all, "Cancelled")}


@blueprint.get("/jobs")
@requires("read", project_bound=True)
def index() -> str:
    found = job_access.find(db(), **parameters(JobQuerySchema()) | {"limit": PAGE + 1})
    kinds = [kind.name for kind in jobs.list_kinds(db())]
    return render_template(
        "jobs.html",
        jobs=found[:PAGE],
        more=len(found) > PAGE,
        kinds=kinds,
        states=jobs.STATES,
        waiting=jobs.why_waiting(db(), found),
        successors=jobs.successors(db(), found),
        pauses=jobs.list_pauses(db()),
        filters=_filters(),
        may_act=any(map(principal().has, job_access.ACTING_SCOPES)),
    )


@blueprint.get("/jobs/retry", defaults={"action": "retry"})
@blueprint.get("/jobs/cancel", defaults={"action": "cancel"})
@requires(*job_access.ACTING_SCOPES, project_bound=True)
def confirm_bulk(action: str) -> str:
    selection = _BULK[action][0](db(), **parameters(BulkRequestSchema()) | {"dry_run": True})
    # Ids grow with time, so this bound keeps the form from reaching jobs that are submitted after it was shown.
    before = UUID(int=selection.ids[0].int + 1) if selection.ids else None
    return render_template("jobs_bulk.html", action=action, selection=selection, before=before, filters=_filters())


@blueprint.post("/jobs/retry", defaults={"action": "retry"})
@blueprint.post("/jobs/cancel", defaults={"action": "cancel"})
@requires(*job_access.ACTING_SCOPES, project_bound=True)
def apply_bulk(action: str) -> ResponseReturnValue:
    apply, verb = _BULK[action]
    before = request.form.get("before", type=UUID)
    done = apply(db(), **parameters(BulkRequestSchema()) | {"dry_run": False, "before": before})
    skipped = f" Skipped {done.skipped:,}. The first: {done.skipped_examples[0].detail}" if done.skipped else ""
    flash(f"{verb} {some(done.changed, 'job')}.{skipped}")
    return redirect(url_for(".index", **_filters()), 303)


@blueprint.get("/kinds")
@requires("read", project_bound=True)
def kinds() -> str:
    may_pause = principal().has("admin") and principal().project is None
    return render_template("kinds.html", kinds=jobs.kind_overviews(db()), may_pause=may_pause)


@blueprint.post("/kinds/<kind>/pause")
@requires("admin")
def pause(kind: str) -> ResponseReturnValue:
    given = PauseSchema().load({"reason": request.form.get("reason", "")})
    jobs.pause_kind(db(), kind, reason=given["reason"], by=principal().name)
    flash(f"{kind} is paused. Jobs that are running go on.")
    return redirect(url_for(".kinds"), 303)


@blueprint.post("/kinds/<kind>/resume")
@requires("admin")
def resume(kind: str) -> ResponseReturnValue:
    jobs.resume_kind(db(), kind)
    flash(f"{kind} runs again.")
    return redirect(url_for(".kinds"), 303)


@blueprint.get("/jobs/<uuid:job_id>")
@requires("read", project_bound=True)
def show(job_id: UUID, error: str = "") -> str:
    job = job_access.get(db(), job_id)
    return render_template(
        "job.html",
        job=job,
        payload=redact_structure(job.payload),
        result=redact_structure(job.result),
        attempts=jobs.job_attempts(db(), job_id),
        successor=jobs.successors(db(), [job]).get(job_id),
        waiting=jobs.why_waiting(db(), [job]).get(job_id),
        dependencies=list(islice(jobs.job_dependencies(db(), job_id), PAGE + 1)),
        page_size=PAGE,
        may_act=any(kind.name == job.kind and principal().has(kind.scope) for kind in jobs.list_kinds(db())),
        error=error,
    )


@blueprint.post("/jobs/<uuid:job_id>/cancel")
@requires(*job_access.ACTING_SCOPES, project_bound=True)
def cancel(job_id: UUID) -> ResponseReturnValue:
    try:
        job = job_access.cancel(db(), job_id)
    except Conflict as refusal:
        return _refused(job_id, refusal)
    if job.ended:
        flash("The job is cancelled.")
    elif job.in_attempt and not has_lost_its_worker(job):
        flash("The job's worker has been asked to stop it.")
    else:
        flash("The job will not run again. It counts as cancelling until a live worker has ended it.", "warn")
    return redirect(url_for(".show", job_id=job_id), 303)


@blueprint.post("/jobs/<uuid:job_id>/retry")
@requires(*job_access.ACTING_SCOPES, project_bound=True)
def retry(job_id: UUID) -> ResponseReturnValue:
    try:
        successor = job_access.retry(db(), job_id)
    except Conflict as refusal:
        return _refused(job_id, refusal)
    flash("This is the retry.")
    return redirect(url_for(".show", job_id=successor.id), 303)


def _filters() -> dict[str, Any]:
    """The filters in the address, to pass on to another page."""
    names = ("kind", "state", "client", "since", "error", "key", "unretried", "due")
    return {name: given for name in names if (given := [each for each in request.args.getlist(name) if each.strip()])}


def _refused(job_id: UUID, refusal: Conflict) -> ResponseReturnValue:
    db().rollback()
    return show(job_id, refusal.detail), refusal.status
