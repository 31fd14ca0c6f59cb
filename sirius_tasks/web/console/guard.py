"""Authenticates console requests: the session cookie, the CSRF check, and the error pages."""

from flask import Flask, Response, make_response, render_template, request, session
from flask.sessions import SecureCookieSessionInterface
from flask_wtf.csrf import validate_csrf
from wtforms import ValidationError

from sirius_tasks.core.errors import Forbidden, Unauthorized
from sirius_tasks.web import auth, screening
from sirius_tasks.web.console.sign_ins import token_of_session
from sirius_tasks.web.problems import Problem
from sirius_tasks.web.session import db

CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


class Cookies(SecureCookieSessionInterface):
    def get_cookie_secure(self, app: Flask) -> bool:
        # Whoever forges this header only gets a stricter cookie, so no proxy needs to be trusted for it.
        return request.is_secure or request.headers.get("X-Forwarded-Proto") == "https"


def admit(access: auth.Access) -> None:
    """Every page shows data, so the console needs `read` beside the scope of an action."""
    by_header = bool(access.scopes) and request.headers.get("Authorization", "").lower().startswith("bearer")
    if by_header:
        auth.admit(auth.bearer_token(), access)
    elif access.scopes:
        if "sign_in" not in session:
            raise Unauthorized
        auth.require_schema()
        auth.admit(token_of_session(db(), session["sign_in"]), access)
    if access.scopes:
        auth.principal().require("read")
    if request.method == "POST":
        screening.screen(request.form.to_dict(flat=False), "")
        if not by_header:
            _check_csrf()


def _check_csrf() -> None:
    try:
        validate_csrf(request.form.get("csrf_token"))
    except ValidationError:
        raise Forbidden(
            "This form is from an earlier session or another site. Go back, reload the page and send it again.",
            code="csrf_failed",
        ) from None


def error_page(problem: Problem) -> Response:
    if problem.status == 401:
        here = request.full_path.rstrip("?") if request.method == "GET" else ""
        page = render_template("sign_in.html", error=problem.detail, next=request.values.get("next", here))
    else:
        page = render_template("error.html", problem=problem)
    return make_response(page, problem.status, problem.headers)
