"""The register of decisions."""

from typing import Any

from flask import Blueprint, Response, render_template, request
from marshmallow import Schema

from sirius_tasks.evidence import services as evidence
from sirius_tasks.schemas.evidence_enums import DecisionStatus
from sirius_tasks.schemas.follow_up import DecisionFilterSchema, DecisionQuerySchema
from sirius_tasks.web.auth import principal, requires
from sirius_tasks.web.console.parameters import PAGE, parameters
from sirius_tasks.web.downloads import attachment
from sirius_tasks.web.session import db

blueprint = Blueprint("decisions", __name__, url_prefix="/decisions")


@blueprint.get("")
@requires("read", project_bound=True)
def index() -> str:
    query = _query(DecisionQuerySchema(exclude=("limit",)))
    return render_template("decisions.html", page=evidence.list_decisions(db(), principal(), limit=PAGE, **query))


@blueprint.get("/export")
@requires("read", project_bound=True)
def export() -> Response:
    file = evidence.export_decisions(db(), principal(), **_query(DecisionFilterSchema()))
    return attachment(file.chunks, file.media_type, file.filename)


def _query(schema: Schema) -> Any:
    if request.args.get("status") == "all":
        return parameters(schema, status=list(DecisionStatus))
    return parameters(schema)
