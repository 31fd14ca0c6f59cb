"""Signing in and out, and the files that the sign-in page needs too."""

from flask import Blueprint, g, redirect, render_template, request, send_from_directory, session, url_for
from flask.typing import ResponseReturnValue

from sirius_tasks.core.errors import Unauthorized
from sirius_tasks.core.tokens import Token, verify_token
from sirius_tasks.web.auth import public, require_schema, requires
from sirius_tasks.web.console import sign_ins
from sirius_tasks.web.console.drafts import current_draft, page_to_return_to
from sirius_tasks.web.console.formatting import STATIC
from sirius_tasks.web.session import db

_YEAR = 365 * 86400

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
    return _enter(verify_token(db(), request.form.get("token", "").strip()))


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
    # The cookie keeps its CSRF token through signing in and out, so that forms in other tabs go on working.
    sign_ins.close_session(db(), session.get("sign_in", ""))
    session["sign_in"] = sign_ins.open_session(db(), token)
    return_to = page_to_return_to() or url_for("console.overview.show")
    if draft := current_draft():
        g.caller = token.principal
        return render_template("unsent.html", draft=draft, return_to=return_to)
    return redirect(return_to, 303)
