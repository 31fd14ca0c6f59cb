"""Builds the Flask app, and sets the order in which each request is handled."""

import importlib
import pkgutil
from functools import cache
from importlib.metadata import version
from typing import Any

import flask_smorest
from flask import Flask, Response, g, jsonify, request
from flask.typing import ResponseReturnValue

from sirius_tasks.core import tracing
from sirius_tasks.core.access import SCOPES
from sirius_tasks.core.settings import get_settings
from sirius_tasks.jobs import import_kinds
from sirius_tasks.schemas.api import ProblemSchema
from sirius_tasks.web import api, auth, downloads, screening, session
from sirius_tasks.web.console import guard
from sirius_tasks.web.console.error_pages import error_page
from sirius_tasks.web.console.setup import add_console
from sirius_tasks.web.problems import problem_of

_FAMILIES = (
    "sirius_tasks.advisor.tasks",
    "sirius_tasks.catalog.tasks",
    "sirius_tasks.evidence.tasks",
    "sirius_tasks.scanner_data.tasks",
    "sirius_tasks.webhooks.tasks",
)


class _App(Flask):
    def dispatch_request(self) -> ResponseReturnValue:
        if request.routing_exception is not None:
            raise request.routing_exception
        access = auth.access_of(self.view_functions[str(request.endpoint)])
        if not access.scopes:
            request.max_content_length = screening.MAX_PUBLIC_BODY_BYTES
        if "console" in request.blueprints:
            guard.admit(access)
        elif access.scopes:
            auth.admit(auth.bearer(), access)
        screening.screen_address()
        if request.is_json:
            screening.json_body()
        with tracing.continuing(tracing.from_headers(request.headers)):
            response = self.make_response(super().dispatch_request())
        if response.status_code < 400:
            session.commit()
        session.close()
        downloads.spool(response, g.caller.name if "caller" in g else "")
        return response


class _Api(flask_smorest.Api):  # type: ignore[misc]
    ERROR_SCHEMA = ProblemSchema


def create_app() -> Flask:
    get_settings().require("database_url")
    import_kinds([*_FAMILIES, *get_settings().imports])
    app = _App("sirius_tasks.web", static_folder=None)
    app.config.update(MAX_CONTENT_LENGTH=screening.MAX_BODY_BYTES, PROVIDE_AUTOMATIC_OPTIONS=False)
    app.json.sort_keys = False  # type: ignore[attr-defined]
    app.register_error_handler(Exception, _answer_error)
    app.after_request(_protect)
    app.teardown_appcontext(session.close)
    add_console(app)
    _add_api(app)
    for view in app.view_functions.values():
        auth.access_of(view)
    return app


def _add_api(app: Flask) -> None:
    for blueprint in _api_blueprints():
        app.register_blueprint(blueprint)

    @app.get("/openapi.json")
    @auth.requires(*SCOPES, project_bound=True)
    def openapi() -> Response:
        return jsonify(_describe_api())


def _api_blueprints() -> list[flask_smorest.Blueprint]:
    modules = pkgutil.iter_modules(api.__path__, f"{api.__name__}.")
    return [importlib.import_module(module.name).blueprint for module in modules]


@cache
def _describe_api() -> dict[str, Any]:
    """The OpenAPI document. It is slow to make, so that waits for the first request, and needs an app of its own."""
    about = {"title": "sirius-tasks", "version": version("sirius-tasks"), "openapi_version": "3.1.0"}
    routes = _Api(Flask(__name__, static_folder=None), spec_kwargs={**about, "security": [{"token": []}]})
    routes.spec.components.security_scheme("token", {"type": "http", "scheme": "bearer"})
    for blueprint in _api_blueprints():
        routes.register_blueprint(blueprint)
    return dict(routes.spec.to_dict())


def _answer_error(error: Exception) -> Response:
    session.close()
    if "caller" in g:
        screening.skip_body()
    problem = problem_of(error)
    lost_browser = request.endpoint is None and "text/html" in request.headers.get("Accept", "")
    return error_page(problem) if "console" in request.blueprints or lost_browser else problem.response()


def _protect(response: Response) -> Response:
    response.headers["Content-Security-Policy"] = guard.CONTENT_SECURITY_POLICY
    response.headers.setdefault("Cache-Control", "no-store")
    response.headers["X-Content-Type-Options"] = "nosniff"
    response.headers["Referrer-Policy"] = "same-origin"
    return response
