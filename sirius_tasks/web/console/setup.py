"""Adds the console to the app."""

import hmac
import importlib
import pkgutil
import shlex

from flask import Blueprint, Flask
from flask_wtf.csrf import generate_csrf
from jinja2 import StrictUndefined

from sirius_tasks.core.settings import get_settings
from sirius_tasks.core.text import some
from sirius_tasks.schemas.evidence_enums import COUNTING_STATES, SUPPRESSED_STATES, Severity, TriageState
from sirius_tasks.web.console import formatting, forms, guard, job_status, pages
from sirius_tasks.web.console.parameters import PAGING, is_renewal


def add_console(app: Flask) -> None:
    key = get_settings().require("secret_key").encode()
    app.session_interface = guard.Cookies()
    app.config.update(
        SECRET_KEY=hmac.digest(key, b"console cookies", "sha256"),
        # Cookies ignore ports, so two stacks on one host would sign each other's users out.
        SESSION_COOKIE_NAME="sirius_tasks_" + hmac.digest(key, b"cookie name", "sha256").hex()[:8],
        SESSION_COOKIE_SAMESITE="Lax",
        WTF_CSRF_TIME_LIMIT=None,
    )
    _configure_templates(app)
    console = Blueprint("console", __name__, template_folder="templates")
    for module in pkgutil.iter_modules(pages.__path__, f"{pages.__name__}."):
        console.register_blueprint(importlib.import_module(module.name).blueprint)
    app.register_blueprint(console)


def _configure_templates(app: Flask) -> None:
    app.jinja_options = {
        **app.jinja_options,
        "finalize": formatting.shown,
        "undefined": StrictUndefined,
        "trim_blocks": True,
        "lstrip_blocks": True,
    }
    for each in (*formatting.FILTERS, forms.digest):
        app.add_template_filter(each)
    app.add_template_filter(some, "counted")
    app.add_template_filter(shlex.quote, "shell_word")
    app.add_template_test(formatting.is_web_address, "web_address")
    app.add_template_test(job_status.has_lost_its_worker, "workerless")
    app.add_template_test(job_status.has_lost_its_input, "without_its_input")
    for function in (
        formatting.here,
        formatting.same_page,
        formatting.may,
        formatting.asset,
        formatting.now,
        is_renewal,
    ):
        app.add_template_global(function)
    app.jinja_env.globals.update(
        kinds_under=job_status.kinds_under,
        rate_frees_at=job_status.rate_frees_at,
        HOLDING=job_status.HOLDING,
        csrf_token=generate_csrf,
        PAGING=PAGING,
        SEVERITIES=tuple(Severity),
        STATES=tuple(TriageState),
        STATE_LABELS={state: formatting.words(state).capitalize() for state in TriageState},
        COUNTING_STATES=COUNTING_STATES,
        SUPPRESSED_STATES=SUPPRESSED_STATES,
    )
