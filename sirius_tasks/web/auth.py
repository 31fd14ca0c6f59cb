"""Who may call a route. A route that does not say so stops the app from starting."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from flask import current_app, g, request

from sirius_tasks.core.access import SCOPES, Principal
from sirius_tasks.core.errors import Forbidden, Unauthorized, Unavailable
from sirius_tasks.core.schema_version import SchemaTooNew, check_schema
from sirius_tasks.core.tokens import Token, verify_token
from sirius_tasks.web.session import db

View = TypeVar("View", bound=Callable[..., Any])


@dataclass(frozen=True)
class Access:
    scopes: tuple[str, ...]  # any one of them; none means that the route is public
    project_bound: bool


def requires(*any_of: str, project_bound: bool = False) -> Callable[[View], View]:
    """Lets in a token with any of these scopes, or `admin`. Put it anywhere below the route's decorator.

    A token that is bound to a project is refused, unless `project_bound=True` promises that the view, or the service
    that it calls, keeps such a token inside its project.
    """
    if not any_of or not set(any_of) <= set(SCOPES):
        raise ValueError(f"requires() takes scopes out of {SCOPES}")
    return lambda view: _mark(view, Access(any_of, project_bound))


def public(view: View) -> View:
    """Lets in everyone, without touching the database."""
    return _mark(view, Access((), project_bound=True))


def _mark(view: View, access: Access) -> View:
    vars(view)["access"] = access
    return view


def access_of(view: Callable[..., Any]) -> Access:
    access = getattr(view, "access", None)
    if not isinstance(access, Access):
        raise TypeError(f"{view.__module__}.{view.__name__} needs @requires(...) or @public")
    return access


def principal() -> Principal:
    """The caller. Services get the same from `principal_of(session)`."""
    caller: Principal = g.caller
    return caller


def bearer_token() -> Token:
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise Unauthorized("This needs a token. Send it in the header Authorization: Bearer TOKEN")
    require_schema()
    return verify_token(db(), secret.strip())


def admit(token: Token, access: Access) -> None:
    if request.content_length or "Transfer-Encoding" in request.headers:
        db().commit()  # returns the connection to the pool before the body is read, which may take long
    g.token = token
    caller = g.caller = db().info["principal"] = token.principal
    caller.require(*access.scopes)
    if caller.project is not None and not access.project_bound:
        raise Forbidden(
            f"The token {caller.name} is bound to the project {caller.project}, and this lies outside it. "
            "Use a token that is not bound."
        )


def require_schema() -> None:
    """Checks the schema version on the first request, since the server may start before its database does."""
    if not current_app.config.get("SCHEMA_CHECKED"):
        try:
            check_schema(db().connection())
        except SchemaTooNew as error:
            raise Unavailable(error.detail, code=error.code) from None
        current_app.config["SCHEMA_CHECKED"] = True
