"""Jobs: the list, one job, cancelling and retrying it, and the kinds with their limits and pauses."""

from itertools import islice
from uuid import UUID

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from sirius_tasks import jobs
from sirius_tasks.core.errors import Conflict
from sirius_tasks.core.redaction import redact_structure
from sirius_tasks.jobs import Pause
from sirius_tasks.schemas.api import JobFilterSchema, JobQuerySchema, PauseSchema
from sirius_tasks.schemas.jobs import WaitsFor
from sirius_tasks.web import job_access
from sirius_tasks.web.auth import principal, requires
from sirius_tasks.web.console.forms import require_seen
from sirius_tasks.web.console.job_status import has_lost_its_worker, holders_of_limit
from sirius_tasks.web.console.parameters import PAGE, given, parameters
from sirius_tasks.web.session import db

blueprint = Blueprint("jobs", __name__)


@blueprint.get("/jobs")
@requires("read", project_bound=True)
def index() -> str:
    found = job_access.find(db(), **parameters(JobQuerySchema()) | {"limit": PAGE + 1})
    kinds = [kind.name for kind in jobs.list_kinds(db())]
    return render_template(
        "jobs.html",
        jobs=[job_access.screened(db(), job) for job in found[:PAGE]],
        more=len(found) > PAGE,
        kinds=kinds,
        states=jobs.STATES,
        waiting=job_access.why_waiting(db(), found),
        successors=jobs.successors(db(), found),
        pauses=jobs.list_pauses(db()),
        filters=given(JobFilterSchema()),
        may_act=any(job_access.may_act(db(), job) for job in found),
    )


@blueprint.get("/kinds")
@requires("read", project_bound=True)
def kinds() -> str:
    return render_template(
        "kinds.html", kinds=jobs.kind_overviews(db()), may_pause=principal().has("admin", project=None)
    )


@blueprint.post("/kinds/<kind>/pause")
@requires("admin")
def pause(kind: str) -> ResponseReturnValue:
    reason = PauseSchema().load({"reason": request.form.get("reason", "")})["reason"]
    _require_pause_as_shown(kind)
    jobs.pause_kind(db(), kind, reason=reason, by=principal().name)
    flash(f"{kind} is paused. Jobs that are running go on.")
    return redirect(url_for(".kinds"), 303)


@blueprint.post("/kinds/<kind>/resume")
@requires("admin")
def resume(kind: str) -> ResponseReturnValue:
    _require_pause_as_shown(kind)
    jobs.resume_kind(db(), kind)
    flash(f"{kind} runs again.")
    return redirect(url_for(".kinds"), 303)


@blueprint.get("/jobs/<uuid:job_id>")
@requires("read", project_bound=True)
def show(job_id: UUID) -> str:
    job = job_access.screened(db(), job_access.get(db(), job_id))
    waiting = job_access.why_waiting(db(), [job]).get(job.id)
    return render_template(
        "job.html",
        job=job,
        payload=redact_structure(job.payload),
        result=redact_structure(job.result),
        attempts=jobs.job_attempts(db(), job.id),
        successor=jobs.successors(db(), [job]).get(job.id),
        waiting=waiting,
        dependencies=list(islice(job_access.dependencies(db(), job.id), PAGE + 1)),
        page_size=PAGE,
        may_act=job_access.may_act(db(), job),
        is_paused=_pause_of(job.kind) is not None,
        holders=holders_of_limit(job) if waiting and waiting.reason == WaitsFor.LIMIT else [],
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


def _refused(job_id: UUID, refusal: Conflict) -> ResponseReturnValue:
    db().rollback()
    flash(refusal.detail, "bad")
    return redirect(url_for(".show", job_id=job_id), 303)


def _pause_of(kind: str) -> Pause | None:
    return next((each for each in jobs.list_pauses(db()) if each.kind == kind), None)


def _require_pause_as_shown(kind: str) -> None:
    now = _pause_of(kind)
    change = f"{now.paused_by} has paused {kind}: “{now.reason}”" if now else f"{kind} has been resumed."
    require_seen(now, f"Since you loaded the page, {change}")
