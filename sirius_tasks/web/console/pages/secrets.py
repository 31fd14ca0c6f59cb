"""The secrets that wait for a decision."""

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from marshmallow import EXCLUDE

from sirius_tasks.evidence import services as evidence
from sirius_tasks.schemas.leaks import SecretDecisionSchema, SecretQuerySchema
from sirius_tasks.web.auth import principal, requires
from sirius_tasks.web.console.formatting import words
from sirius_tasks.web.console.parameters import PAGE, parameters
from sirius_tasks.web.console.triage_form import confirm
from sirius_tasks.web.session import db

blueprint = Blueprint("secrets", __name__, url_prefix="/secrets")


@blueprint.get("")
@requires("read", project_bound=True)
def index() -> str:
    query = parameters(SecretQuerySchema(exclude=("limit",)))
    return render_template("secrets.html", page=evidence.list_secrets(db(), principal(), limit=PAGE, **query))


@blueprint.post("/<name>")
@requires("triage", project_bound=True)
def decide(name: str) -> ResponseReturnValue:
    choice = SecretDecisionSchema(unknown=EXCLUDE).load(request.form.to_dict())
    decided = evidence.decide_secret(db(), principal(), name, **choice, only_if_listed=True)
    confirm(f"The secret {decided.id} of {decided.project} is set to {words(decided.state)}.")
    return redirect(url_for(".index", project=request.args.get("project")), 303)
