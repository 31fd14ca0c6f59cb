"""The lists across projects: the findings of main refs, and the register of decisions."""

from typing import Any

import msgspec
from flask import Response

from sirius_tasks.evidence import services
from sirius_tasks.schemas import follow_up as schemas
from sirius_tasks.web.auth import principal, requires
from sirius_tasks.web.downloads import attachment
from sirius_tasks.web.routing import Blueprint
from sirius_tasks.web.session import db

blueprint = Blueprint("follow_up", __name__, url_prefix="/v1")
reads = requires(*services.READ_ALL, project_bound=True)


@blueprint.get("/findings")
@reads
@blueprint.arguments(schemas.AllFindingsQuerySchema, location="query")
@blueprint.response(200, schemas.ProjectFindingPageSchema)
def list_all_findings(query: dict[str, Any]) -> Response:
    """A page of the findings in the newest scan of each project's main ref, worst first."""
    page = services.list_all_findings(db(), principal(), **query)
    return Response(msgspec.json.encode(page), mimetype="application/json")


@blueprint.get("/decisions")
@reads
@blueprint.arguments(schemas.DecisionQuerySchema, location="query")
@blueprint.response(200, schemas.DecisionPageSchema)
def list_decisions(query: dict[str, Any]) -> object:
    """A page of the decisions that keep findings from counting, newest first."""
    return services.list_decisions(db(), principal(), **query)


@blueprint.get("/decisions/export")
@reads
@blueprint.arguments(schemas.DecisionFilterSchema, location="query")
@blueprint.response(200, {"type": "string"}, content_type="text/csv")
def export_decisions(query: dict[str, Any]) -> Response:
    """Download all decisions that match, as CSV."""
    export = services.export_decisions(db(), principal(), **query)
    return attachment(export.chunks, export.media_type, export.filename)
