"""One finding: its snippet, help and history, and its triage."""

from functools import partial
from uuid import UUID

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from sirius_tasks.core.errors import Refused
from sirius_tasks.evidence import services as evidence
from sirius_tasks.web.auth import principal, requires
from sirius_tasks.web.console.formatting import here, words
from sirius_tasks.web.console.selection import current_filter
from sirius_tasks.web.console.triage_form import change_of, deletion_of, refused
from sirius_tasks.web.session import db

blueprint = Blueprint("findings", __name__, url_prefix="/findings/<name>")


@blueprint.get("")
@requires("read", project_bound=True)
def show(name: str, refusal: Refused | None = None) -> str:
    finding = evidence.get_finding(db(), principal(), name)
    return render_template(
        "finding.html",
        finding=finding,
        scan=evidence.get_scan(db(), principal(), finding.scan),
        next_page=_next(finding.scan, name),
        refusal=refusal,
    )


@blueprint.post("")
@requires("triage", project_bound=True)
def triage(name: str) -> ResponseReturnValue:
    try:
        finding = evidence.set_state(db(), principal(), name, **change_of())
    except Refused as refusal:
        return refused(refusal, partial(show, name))
    flash(f"Set finding {finding.id} to {words(finding.state)}.")
    if "next" in request.form:
        return redirect(_next(finding.scan, name) or _list(finding.scan), 303)
    return redirect(here(), 303)


@blueprint.post("/delete")
@requires("triage", project_bound=True)
def delete(name: str) -> ResponseReturnValue:
    try:
        outcome = evidence.delete_finding(db(), principal(), name, **deletion_of())
    except Refused as refusal:
        return refused(refusal, partial(show, name))
    flash(f"Deleted finding {name}.")
    return redirect(_list(outcome.scan.id), 303)


def _next(scan_id: UUID, name: str) -> str | None:
    """The following finding in the list that led here."""
    following = evidence.list_findings(db(), principal(), scan_id, current_filter(), after=name, limit=1).items
    return here(url_for(".show", name=following[0].id)) if following else None


def _list(scan_id: UUID) -> str:
    return here(url_for("console.scans.show", scan_id=scan_id))
