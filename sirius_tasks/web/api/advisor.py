"""Asking the advisor."""

from typing import Any

from sirius_tasks.advisor.selection import KIND, choose
from sirius_tasks.jobs import Job
from sirius_tasks.schemas.follow_up import AdviceRequestSchema
from sirius_tasks.web import job_access
from sirius_tasks.web.api.jobs import KEY_HEADER, idempotency_key
from sirius_tasks.web.auth import principal, requires
from sirius_tasks.web.job_schemas import JobSchema
from sirius_tasks.web.routing import Blueprint
from sirius_tasks.web.session import db

blueprint = Blueprint("advisor", __name__, url_prefix="/v1")


@blueprint.post("/advice-requests")
@requires("advise", project_bound=True)
@blueprint.doc(parameters=[KEY_HEADER])
@blueprint.arguments(AdviceRequestSchema)
@blueprint.response(202, JobSchema, description="A new job")
@blueprint.alt_response(200, schema=JobSchema, description="The existing job with this key", success=True)
def ask_advisor(body: dict[str, Any]) -> tuple[Job, int]:
    """Make a job that sends these findings to the advisor, and stores its answers as advice."""
    job, created = job_access.submit(db(), KIND, choose(db(), principal(), **body), key=idempotency_key())
    return job, 202 if created else 200
