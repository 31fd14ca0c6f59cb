"""findings request, and requests list, approve and decline."""

from collections.abc import Mapping
from typing import Annotated, Any

import typer

from sirius_tasks.cli.commands import add_group
from sirius_tasks.cli.commands.scan import fetch_scan, scan_path
from sirius_tasks.cli.connection import connect, read_pages
from sirius_tasks.cli.output import ago, details, emit, note, say

Document = Mapping[str, Any]
Number = Annotated[int, typer.Argument(metavar="REQUEST", min=1, help="A request's number.")]

_STATUSES = ("pending", "approved", "declined", "replaced")


def register(app: typer.Typer) -> None:
    about = "Approve or decline the waivers that `findings request` asks for."
    add_group(app, "requests", about, list=list_requests, approve=approve, decline=decline)


def request(
    state: Annotated[str, typer.Option(help="Such as accepted_risk or false_positive.")],
    reason: Annotated[str, typer.Option(help="Why. It is kept on the record.")],
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID...]", help="Findings of one scan.")] = None,
    until: Annotated[
        str | None, typer.Option(metavar="DURATION-or-DATE", help="When it counts again, such as 30d or 2030-01-31.")
    ] = None,
    scan: Annotated[str | None, typer.Option(help="Instead of ids: its findings that match the filters.")] = None,
    fix: Annotated[str | None, typer.Option(help="Only those that this one change would fix.")] = None,
    rule: Annotated[str | None, typer.Option(help="Only this rule's.")] = None,
    counting: Annotated[bool, typer.Option("--counting", help="Only those that count for the gate.")] = False,
) -> None:
    """Ask for a waiver. The findings go on counting until someone else approves it."""
    from sirius_tasks.core.redaction import redaction_notice
    from sirius_tasks.schemas.requests import MAX_REQUESTED

    where = {"fix": fix, "rule": rule, "counting": counting or None}
    if bool(ids) == (scan is not None) or (ids and any(where.values())):
        raise typer.BadParameter("Give either the ids of findings, or --scan with filters.")
    if scan is not None:
        # Read one more than the limit, so that the server refuses a selection that is too large.
        ids = [each["id"] for each in read_pages(f"{scan_path(scan)}/findings", where, MAX_REQUESTED + 1)[0]]
    body = {"ids": ids, "state": state.lower(), "reason": reason, "until": until}
    made = connect().request("POST", "/v1/requests", json=body)
    if notice := redaction_notice(reason):
        note(notice)

    def show() -> None:
        for each in made:
            say(f"Request {each['id']} asks to set {each['finding']} to {_wish(each)}.")
        note(f"Until someone else approves, nothing changes. They run: sirius-tasks requests approve {made[0]['id']}")

    emit(made, show)


def list_requests(
    project: Annotated[str | None, typer.Option(help="Only this project's.")] = None,
    status: Annotated[str, typer.Option(metavar="|".join([*_STATUSES, "all"]), help="Only these.")] = "pending",
    limit: Annotated[int | None, typer.Option(min=1, help="How many at most. By default, all.")] = None,
) -> None:
    """List the requests of all projects, newest first."""
    statuses = _STATUSES if status.lower() == "all" else status.lower().split(",")
    found, _ = read_pages("/v1/requests", {"project": project, "status": statuses}, limit)

    def show() -> None:
        for each in found:
            _show(each)
        if not found:
            note("No requests match.")

    emit(found, show)


def approve(
    number: Number,
    revision: Annotated[
        int | None, typer.Option(help="The finding's revision that you saw. By default, the one that was asked about.")
    ] = None,
) -> None:
    """Make someone else's request your decision."""
    from sirius_tasks.cli.scan_views import show_gate

    body = {} if revision is None else {"revision": revision}
    approved = connect().request("POST", f"/v1/requests/{number}/approve", json=body)
    scan = fetch_scan(approved["scan"])

    def show() -> None:
        say(f"Set {approved['finding']} to {_wish(approved)}, as {approved['requested_by']} asked.")
        show_gate(scan["gate"])

    emit(approved | {"gate": scan["gate"]}, show)


def decline(number: Number, reason: Annotated[str | None, typer.Option(help="Why, for its author.")] = None) -> None:
    """Decline someone else's request."""
    declined = connect().request("POST", f"/v1/requests/{number}/decline", json={"reason": reason})
    emit(declined, lambda: say(f"Declined the request {number} of {declined['requested_by']}."))


def _wish(request: Document) -> str:
    from sirius_tasks.cli.scan_views import utc

    return f"{request['state']} until {utc(request['until'])}" if request["until"] else str(request["state"])


def _show(request: Document) -> None:
    from sirius_tasks.cli.scan_views import place

    finding, is_pending = request["current"], request["status"] == "pending"
    changed = f"it is {finding['state']} now. To approve all the same, give --revision {finding['revision']}"
    later = f"{request['later_scan']}, which an approval does not change. The next scan will have it"
    details(
        {
            "Request": f"{request['id']}, by {request['requested_by']}, {ago(request['requested_at'])}",
            "Finding": f"{finding['id']} in {request['project']}{(request['ref'] and ' @ ' + request['ref']) or ''}",
            "Rule": f"{finding['rule']} ({finding['severity']}) at {place(finding)}: {finding['message']}",
            "Asks for": _wish(request),
            "At most": (is_pending and request["max_acceptance"]) or None,
            "Reason": request["reason"],
            "Changed": changed if is_pending and finding["revision"] != request["revision"] else None,
            "Later scan": later if is_pending and request["later_scan"] else None,
            "Status": " by ".join(filter(None, (request["status"], request["answered_by"]))),
            "Answer": request["answer"],
        }
    )
    say()
