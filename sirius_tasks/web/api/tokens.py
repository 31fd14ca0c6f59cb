"""Making, listing and revoking tokens."""

from typing import Any

from sirius_tasks.core import tokens
from sirius_tasks.schemas.api import CreatedTokenSchema, TokenSchema
from sirius_tasks.web.auth import requires
from sirius_tasks.web.routing import Blueprint
from sirius_tasks.web.session import db

blueprint = Blueprint("tokens", __name__, url_prefix="/v1")


@blueprint.post("/tokens")
@requires("admin")
@blueprint.arguments(TokenSchema)
@blueprint.response(201, CreatedTokenSchema)
def create_token(body: dict[str, Any]) -> dict[str, Any]:
    """Make a token. Only this answer holds its secret."""
    secret = tokens.create_token(db(), body["name"], body["scopes"], body["project"], body["refs"])
    return {**vars(tokens.verify_token(db(), secret)), "token": secret}


@blueprint.get("/tokens")
@requires("admin")
@blueprint.response(200, TokenSchema(many=True))
def list_tokens() -> list[tokens.Token]:
    """List the tokens that are not revoked."""
    return tokens.list_tokens(db())


@blueprint.delete("/tokens/<name>")
@requires("admin")
@blueprint.response(200, TokenSchema)
def revoke_token(name: str) -> tokens.Token:
    """Revoke a token, and end its console sessions."""
    return tokens.revoke_token(db(), name)
