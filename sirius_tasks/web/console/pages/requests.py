"""Asking for a waiver, and the list from which someone else approves or declines it."""

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from sirius_tasks.core.errors import Conflict, NotFound, Refused
from sirius_tasks.core.text import some
from sirius_tasks.evidence import services as evidence
from sirius_tasks.evidence.requests import answering, asking, reading
from sirius_tasks.schemas.evidence_enums import WAIVING_STATES, TriageState
from sirius_tasks.schemas.finding_queries import FindingFilter
from sirius_tasks.schemas.requests import MAX_REQUESTED, RequestQuerySchema, RequestStatus
from sirius_tasks.web.auth import principal, requires
from sirius_tasks.web.console.formatting import exactly, same_page, words
from sirius_tasks.web.console.parameters import PAGE, parameters
from sirius_tasks.web.console.triage_form import confirm, refused, typed_reason
from sirius_tasks.web.session import db

blueprint = Blueprint("requests", __name__)


@blueprint.get("/scans/<scan_id>/request")
@requires("read", project_bound=True)
def form(scan_id: str, refusal: Refused | None = None) -> str:
    """Offers the findings that count, or the one in `finding`."""
    scan = evidence.get_scan(db(), principal(), scan_id)
    counting = evidence.list_findings(db(), principal(), scan.id, FindingFilter(counting=True), limit=MAX_REQUESTED)
    only = request.args.get("finding")
    return render_template(
        "request_form.html",
        scan=scan,
        findings=[evidence.get_finding(db(), principal(), only)] if only else counting.items,
        more=not only and counting.next_cursor,
        policy=evidence.get_policy(db(), principal(), scan.project).policy,
        may_ask=principal().has("request", project=scan.project, ref=scan.ref),
        waiving_states=WAIVING_STATES,
        refusal=refusal,
        source=same_page(url_for(".form", scan_id=scan_id)),
    )


@blueprint.post("/scans/<scan_id>/request")
@requires("request", project_bound=True)
def ask(scan_id: str) -> ResponseReturnValue:
    scan = evidence.get_scan(db(), principal(), scan_id)
    ids, state, until = request.form.getlist("id"), request.form.get("state"), request.form.get("until", "").strip()
    try:
        if not 1 <= len(ids) <= MAX_REQUESTED or state not in WAIVING_STATES:
            raise Refused(f"Choose a state, and from 1 to {MAX_REQUESTED} findings.")
        made = asking.request_waivers(db(), principal(), ids, TriageState(state), typed_reason(), until or None)
    except Refused as refusal:
        return refused(refusal, lambda it: form(scan_id, it))
    confirm(f"You have asked to waive {some(len(made), 'finding')}. Nothing changes until someone else approves.")
    return redirect(url_for(".index", project=scan.project), 303)


@blueprint.get("/requests")
@requires("read", project_bound=True)
def index(refusal: Refused | None = None) -> str:
    statuses = {"status": list(map(str, RequestStatus))} if request.args.get("status") == "all" else {}
    query = parameters(RequestQuerySchema(exclude=("limit",)), **statuses)
    page = reading.list_requests(db(), principal(), limit=PAGE, **query)
    return render_template("requests.html", page=page, refusal=refusal, source=same_page(url_for(".index")))


@blueprint.post("/requests/<int:number>")
@requires("triage", project_bound=True)
def answer(number: int) -> ResponseReturnValue:
    """Approves or declines a request. `seen` is the finding's revision, since a request itself never changes."""
    try:
        if "approve" in request.form:
            _approve(number, request.form.get("seen", 0, type=int))
        else:
            declined = answering.decline_request(db(), principal(), number, typed_reason())
            confirm(f"Declined the request of {declined.requested_by} for finding {declined.finding}.")
    except (Conflict, NotFound) as refusal:
        return refused(refusal, index)
    return redirect(same_page(url_for(".index")), 303)


def _approve(number: int, revision: int) -> None:
    approved = answering.approve_request(db(), principal(), number, revision)
    scan = evidence.get_scan(db(), principal(), approved.scan)
    end = f" until {exactly(approved.until)}" if approved.until else ""
    flash(
        f"Set finding {approved.finding} to {words(approved.state)}{end}, as {approved.requested_by} asked. "
        f"The gate of scan {scan.number}: {scan.gate.status}."
    )


@blueprint.app_template_global()
def requests_to_answer() -> int:
    return reading.count_to_answer(db(), principal()) if principal().has("triage") else 0


@blueprint.app_template_global()
def requests_for(finding: str) -> reading.RequestPage:
    return reading.list_requests(db(), principal(), finding=finding, status=list(RequestStatus), limit=10)
