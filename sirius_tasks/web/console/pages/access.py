"""Signing in and out, and the files that the sign-in page needs too."""

from flask import Blueprint, g, redirect, render_template, request, send_from_directory, session, url_for
from flask.typing import ResponseReturnValue

from sirius_tasks.core.access import Principal
from sirius_tasks.core.errors import NotFound, Unauthorized
from sirius_tasks.core.links import console_link
from sirius_tasks.core.people import remember_person
from sirius_tasks.core.settings import PREFIX, BadSetting, get_settings
from sirius_tasks.core.tokens import Token, verify_token
from sirius_tasks.web.auth import public, require_schema, requires
from sirius_tasks.web.console import sign_ins
from sirius_tasks.web.console.drafts import current_draft, page_to_return_to
from sirius_tasks.web.console.formatting import STATIC
from sirius_tasks.web.session import db

_YEAR = 365 * 86400

_CALLBACK = "/sign-in/oidc/callback"

blueprint = Blueprint("access", __name__)


@blueprint.get("/sign-in")
@public
def sign_in_form() -> ResponseReturnValue:
    if ticket := request.args.get("ticket"):
        require_schema()
        return _enter(sign_ins.redeem_ticket(db(), ticket))
    return render_template("sign_in.html", problem=None, draft=None, return_to=page_to_return_to())


@blueprint.post("/sign-in")
@public
def sign_in() -> ResponseReturnValue:
    require_schema()
    if "go_on" in request.form:  # after signing in in another tab, while this one kept an unsent form
        return _go_on(sign_ins.signed_in(db(), session.get("sign_in", "")))
    return _enter(verify_token(db(), request.form.get("token", "").strip()))


@blueprint.get("/sign-in/oidc")
@public
def to_provider() -> ResponseReturnValue:
    _require_provider()
    from sirius_tasks.web.console import single_sign_on  # Authlib is slow to import, and few servers need it

    return redirect(single_sign_on.start(_CALLBACK, page_to_return_to()), 303)


@blueprint.get(_CALLBACK)
@public
def from_provider() -> ResponseReturnValue:
    _require_provider()
    from sirius_tasks.web.console import single_sign_on

    identity, return_to = single_sign_on.finish()
    require_schema()
    sign_ins.grants_to_enter(db(), identity.groups)
    person = remember_person(db(), identity.issuer, identity.subject, identity.label)
    _replace_session(sign_ins.open_session_of_person(db(), person, identity.groups))
    return redirect(return_to or url_for("console.overview.show"), 303)


@blueprint.app_template_global()
def provider_link(return_to: str) -> str | None:
    """The link that starts single sign-on.

    It uses the public address, since the provider sends the browser back there, and the cookie must be there too.
    """
    return get_settings().oidc_issuer and console_link(url_for("console.access.to_provider"), {"next": return_to})


@blueprint.record_once
def _check_settings(_: object) -> None:
    if get_settings().oidc_issuer:
        for name in ("oidc_client_id", "oidc_client_secret", "public_url"):
            if not getattr(get_settings(), name):
                raise BadSetting(f"{PREFIX}OIDC_ISSUER needs {PREFIX}{name.upper()}. Set it too.")


@blueprint.post("/sign-out")
@requires("read", project_bound=True)
def sign_out() -> ResponseReturnValue:
    sign_ins.close_session(db(), session.get("sign_in", ""))
    session.pop("sign_in", None)
    return redirect(url_for(".sign_in_form"), 303)


@blueprint.get("/static/<name>")
@public
def static(name: str) -> ResponseReturnValue:
    return send_from_directory(STATIC, name, max_age=_YEAR)


def _enter(token: Token) -> ResponseReturnValue:
    if not token.principal.has("read"):
        raise Unauthorized(f"The console needs the scope read, which the token {token.name} lacks. Use another token.")
    _replace_session(sign_ins.open_session(db(), token))
    return _go_on(token.principal)


def _replace_session(secret: str) -> None:
    # The cookie keeps its CSRF token through signing in and out, so that forms in other tabs go on working.
    sign_ins.close_session(db(), session.get("sign_in", ""))
    session["sign_in"] = secret


def _go_on(caller: Principal) -> ResponseReturnValue:
    return_to = page_to_return_to() or url_for("console.overview.show")
    if draft := current_draft():
        g.caller = caller
        return render_template("unsent.html", draft=draft, return_to=return_to)
    return redirect(return_to, 303)


def _require_provider() -> None:
    if not get_settings().oidc_issuer:
        raise NotFound("This server has no single sign-on. Sign in with a token.")
