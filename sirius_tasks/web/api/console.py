"""Signing a browser in from the command line."""

from flask import g, url_for

from sirius_tasks.schemas.api import SignInLinkSchema
from sirius_tasks.web.auth import requires
from sirius_tasks.web.console.sign_ins import TICKET_LIFE, issue_ticket
from sirius_tasks.web.routing import Blueprint
from sirius_tasks.web.session import db

blueprint = Blueprint("sign-in", __name__, url_prefix="/v1")


@blueprint.post("/sign-in-links")
@requires("read", project_bound=True)
@blueprint.response(201, SignInLinkSchema)
def create_link() -> dict[str, object]:
    """Make a link that signs one browser in to the console with the caller's token."""
    path = url_for("console.access.sign_in_form", ticket=issue_ticket(db(), g.token))
    return {"path": path, "expires_in": TICKET_LIFE.total_seconds()}
