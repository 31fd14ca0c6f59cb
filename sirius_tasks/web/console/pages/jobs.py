"""Jobs: the list, one job, and cancel and retry."""

from uuid import UUID

from flask import Blueprint, flash, redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from sirius_tasks import jobs
from sirius_tasks.core.errors import Conflict
from sirius_tasks.core.redaction import redact_structure
from sirius_tasks.web import job_access
from sirius_tasks.web.auth import principal, requires
from sirius_tasks.web.console.parameters import PAGE, parameters
from sirius_tasks.web.job_schemas import JobQuerySchema
from sirius_tasks.web.session import db

blueprint = Blueprint("jobs", __name__)


@blueprint.get("/jobs")
@requires("read", project_bound=True)
def index() -> str:
    found = job_access.find(db(), **parameters(JobQuerySchema()) | {"limit": PAGE + 1})
    kinds = [kind.name for kind in jobs.list_kinds(db())]
    return render_template("jobs.html", jobs=found[:PAGE], more=len(found) > PAGE, kinds=kinds, states=jobs.STATES)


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
        successor=next((each for each in job_access.find(db(), run_id=job.run_id) if each.retry_of == job_id), None),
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
    flash("The job is cancelled." if job.ended else "The job's worker has been asked to stop it.")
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
    return show(job_id, refusal.detail), refusal.status
