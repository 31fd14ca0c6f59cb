"""findings list, groups, show, set, delete, advise and ask."""

from collections.abc import Mapping
from textwrap import dedent
from typing import Annotated, Any

import typer

from sirius_tasks.cli.commands import add_group
from sirius_tasks.cli.commands.requests import request
from sirius_tasks.cli.commands.scan import ScanId, fetch_scan, scan_path
from sirius_tasks.cli.connection import connect, read_pages
from sirius_tasks.cli.output import ago, details, emit, note, say, style_of
from sirius_tasks.cli.waiting import Key, NoWait, finish
from sirius_tasks.core.text import some
from sirius_tasks.schemas.evidence_enums import ScanStatus, TriageState

_STATES = " or ".join(", ".join(TriageState).rsplit(", ", 1))
_LISTING_TRIES = 3

FindingId = Annotated[str, typer.Argument(metavar="ID", help="A finding's id, such as 12-34.")]
Reason = Annotated[str | None, typer.Option(help="Why. It is kept on the record.")]
Severities = Annotated[list[str] | None, typer.Option("--severity", help="Only these, such as critical,high.")]
States = Annotated[list[str] | None, typer.Option("--state", help="Only in these states.")]
Tool = Annotated[str | None, typer.Option("--tool", help="Only this tool's.")]
Rule = Annotated[str | None, typer.Option("--rule", help="Only this rule's.")]
Place = Annotated[str | None, typer.Option("--path", help="Only in this file or folder. * stands for any text.")]
Search = Annotated[str | None, typer.Option("--search", help="Only with this in message, snippet, rule, path or CVE.")]
Secret = Annotated[bool | None, typer.Option("--secret/--no-secret", help="Only secrets, or none.")]
New = Annotated[bool | None, typer.Option("--new/--known", help="Only those that the baseline lacks, or has.")]
Counting = Annotated[bool | None, typer.Option("--counting/--not-counting", help="By whether the gate counts them.")]


def register(app: typer.Typer) -> None:
    about = "Look at and triage a scan's findings."
    add_group(
        app,
        "findings",
        about,
        list=list_findings,
        groups=groups,
        show=show,
        set=set_state,
        request=request,
        delete=delete,
        advise=advise,
        ask=ask,
    )


def list_findings(
    scan: Annotated[str | None, typer.Argument(metavar="[SCAN]", help="A scan's number or id.")] = None,
    all_projects: Annotated[
        bool, typer.Option("--all-projects", help="Instead of a scan: the newest one of every project's main ref.")
    ] = False,
    project: Annotated[str | None, typer.Option(help="Instead of a scan: the newest one of its main ref.")] = None,
    severity: Severities = None,
    state: States = None,
    tool: Tool = None,
    rule: Rule = None,
    path: Place = None,
    search: Search = None,
    secret: Secret = None,
    new: New = None,
    counting: Counting = None,
    limit: Annotated[int | None, typer.Option(min=1, help="How many at most. By default, all.")] = None,
) -> None:
    """List the findings of a scan, or of every project, worst first."""
    from sirius_tasks.cli.scan_views import show_findings

    where = _filter(
        severity, state, tool=tool, rule=rule, path=path, search=search, secret=secret, new=new, counting=counting
    )
    if (scan is None) != (all_projects or project is not None):
        raise typer.BadParameter("Give either a scan, or --all-projects or --project.")
    if scan is None:
        findings, notes = read_pages("/v1/findings", where | {"project": project}, limit)
        emit(findings, lambda: show_findings(findings))
        for line in ["No findings match."] * (not findings) + notes:
            note(line)
        return
    findings, notes = _read_all(scan, where, limit)
    emit(findings, lambda: show_findings(findings))
    if not findings:
        status = fetch_scan(scan)["status"]
        note("No findings match." if status == ScanStatus.COMPLETE else f"No findings match, but the scan is {status}.")
    for line in notes:
        note(line)


def groups(
    scan: ScanId,
    by: Annotated[str, typer.Option(metavar="fix|rule|path|tool", help="What a group's findings share.")] = "rule",
    severity: Severities = None,
    state: States = None,
    tool: Tool = None,
    rule: Rule = None,
    path: Place = None,
    search: Search = None,
    secret: Secret = None,
    new: New = None,
    counting: Counting = None,
    limit: Annotated[int, typer.Option(min=1, help="How many groups at most.")] = 100,
) -> None:
    """Count a scan's findings by what one edit would fix, or by rule, path or tool, to triage them in bulk."""
    from sirius_tasks.cli.scan_views import columns

    where = _filter(
        severity, state, tool=tool, rule=rule, path=path, search=search, secret=secret, new=new, counting=counting
    )
    found = connect().request("GET", f"{scan_path(scan)}/groups", params={**where, "by": by, "limit": limit})
    titles = ("FIX", "WORST", "FINDINGS", "COUNTING", "PLACE", "TO DO")
    headings = [(name, "bold dim") for name in (titles if by == "fix" else (*titles[1:4], by.upper(), "EXAMPLE"))]
    rows = [
        [
            *([(group["fix"], "dim")] if by == "fix" else []),
            (group["severity"], style_of(group["severity"])),
            *((f"{group[name]:,}", "") for name in ("findings", "counting")),
            (group["name"] or "(none)", "bold"),
            (group.get("remedy") or group["message"], ""),
        ]
        for group in found
    ]
    emit(found, lambda: columns([headings, *rows]) if rows else note("No findings match."))


def show(finding: FindingId) -> None:
    """Show a finding with its snippet, help, history and advice."""
    detail = connect().get(_finding_path(finding))
    emit(detail, lambda: _show_detail(detail))


def set_state(
    state: Annotated[str, typer.Option(help=f"The new state: {_STATES}.")],
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID...]", help="Findings of one scan.")] = None,
    reason: Reason = None,
    until: Annotated[
        str | None, typer.Option(metavar="DURATION-or-DATE", help="When it counts again, such as 30d or 2030-01-31.")
    ] = None,
    revision: Annotated[
        int | None, typer.Option(help="The revision that you expect: one finding's, or the scan's for several.")
    ] = None,
    scan: Annotated[str | None, typer.Option(help="Instead of ids: all its findings that match the filters.")] = None,
    fix: Annotated[
        str | None, typer.Option(metavar="ID", help="Instead of ids: all that the edit for this finding would fix.")
    ] = None,
    severity: Severities = None,
    from_state: Annotated[list[str] | None, typer.Option(help="Only those now in these states.")] = None,
    tool: Tool = None,
    rule: Rule = None,
    path: Place = None,
    search: Search = None,
    secret: Secret = None,
    new: New = None,
    counting: Counting = None,
) -> None:
    """Triage findings, all or none."""
    where = _filter(
        severity, from_state, tool=tool, rule=rule, path=path, search=search, secret=secret, new=new, counting=counting
    )
    if fix is not None:
        where["fix"], scan = fix, scan or connect().get(_finding_path(fix))["scan"]
    if (ids and where) or (not ids and scan is None):
        raise typer.BadParameter("Give either the ids of findings, or --fix or --scan with filters.")
    change = {"state": state.lower(), "reason": reason} | ({} if until is None else {"until": until})
    if ids and len(ids) == 1 and scan is None:
        expected = connect().get(_finding_path(ids[0]))["revision"] if revision is None else revision
        changed = connect().request("PATCH", _finding_path(ids[0]), json=change | {"revision": expected})
        _note_redaction(changed)
        summary = fetch_scan(changed["scan"])
        emit(
            changed | {"changed": 1, "gate": summary["gate"]},
            lambda: _show_outcome(1, _set_to(state, changed["until"]), summary),
        )
        return
    summary = fetch_scan(connect().get(_finding_path(ids[0]))["scan"] if ids and scan is None else str(scan))
    choice = {"revision": summary["revision"] if revision is None else revision} | (
        {"ids": ids} if ids else {"filter": where}
    )
    outcome = connect().request("POST", f"{scan_path(summary['id'])}/triage", json=change | choice)
    _note_redaction(outcome)
    emit(outcome, lambda: _show_outcome(outcome["changed"], _set_to(state, outcome["until"]), outcome["scan"]))


def _set_to(state: str, until: str | None) -> str:
    from sirius_tasks.cli.scan_views import utc

    return f"set to {state} until {utc(until)}" if until else f"set to {state}"


def delete(
    finding: FindingId,
    reason: Reason = None,
    revision: Annotated[int | None, typer.Option(help="The finding's revision that you expect.")] = None,
) -> None:
    """Delete a finding, and log that. One that counts needs a reason. To dismiss one, set its state instead."""
    expected = connect().get(_finding_path(finding))["revision"] if revision is None else revision
    outcome = connect().request("DELETE", _finding_path(finding), params={"revision": expected, "reason": reason})
    _note_redaction(outcome)
    emit(outcome, lambda: _show_outcome(1, "deleted", outcome["scan"]))


def _note_redaction(answer: Mapping[str, Any]) -> None:
    if notice := answer["notice"]:
        note(notice)


def advise(
    finding: FindingId,
    summary: Annotated[str, typer.Option(help="The advice in a sentence or two.")],
    remediation: Annotated[str | None, typer.Option(help="How to fix it.")] = None,
    suggest: Annotated[str | None, typer.Option(metavar="STATE", help="The state that you would choose.")] = None,
    confidence: Annotated[float | None, typer.Option(help="From 0 to 1.")] = None,
) -> None:
    """Store advice on a finding. It changes no state and no gate."""
    body = {"summary": summary, "remediation": remediation, "suggested_state": suggest, "confidence": confidence}
    advice = connect().request("PUT", f"{_finding_path(finding)}/advice", json=body)
    emit(advice, lambda: say(f"Stored the advice on {finding}."))


def ask(
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID...]", help="Findings of one project.")] = None,
    scan: Annotated[str | None, typer.Option(help="Instead of ids: all its findings that match the filters.")] = None,
    severity: Severities = None,
    state: States = None,
    tool: Tool = None,
    rule: Rule = None,
    path: Place = None,
    search: Search = None,
    new: New = None,
    counting: Counting = None,
    key: Key = None,
    no_wait: NoWait = False,
) -> None:
    """Send findings to the advisor, a language model, and store its answers as advice. Secrets are never sent."""
    from sirius_tasks.client import RemoteJob, key_header

    where = _filter(severity, state, tool=tool, rule=rule, path=path, search=search, new=new, counting=counting)
    if bool(ids) == (scan is not None) or (ids and where):
        raise typer.BadParameter("Give either the ids of findings, or --scan with filters.")
    body = {"ids": ids} if ids else {"scan": scan, "filter": where}
    accepted = connect().request("POST", "/v1/advice-requests", json=body, headers=key_header(key), repeatable=True)
    job = finish(RemoteJob(connect(), accepted), no_wait)
    emit({"job": job, **job.result}, lambda: _show_asked(job.result))


def _show_asked(result: Mapping[str, Any]) -> None:
    say(f"Stored advice from {result['model']} on {some(result['advised'], 'finding')}.")
    for cause in result.get("causes", ()):
        say(f"No advice on {some(cause['count'], 'finding')}: {cause['detail']}")
    if result["secrets"]:
        say(f"Did not send {some(result['secrets'], 'secret')}.")
    if result["deleted"]:
        say(f"Left out {some(result['deleted'], 'deleted finding')}.")


def _finding_path(finding: str) -> str:
    from sirius_tasks.client import segment

    return f"/v1/findings/{segment(finding)}"


def _filter(severity: list[str] | None, state: list[str] | None, **others: str | bool | None) -> dict[str, Any]:
    lists = {"severity": severity, "state": state}
    words = {name: [word.strip() for word in ",".join(each).lower().split(",")] for name, each in lists.items() if each}
    return words | {name: value for name, value in others.items() if value is not None}


def _read_all(
    scan: str, where: Mapping[str, Any], limit: int | None, tries: int = _LISTING_TRIES
) -> tuple[list[Any], list[str]]:
    """Starts again if somebody triages in between, so that the list is of one revision."""
    from sirius_tasks.core.errors import Conflict

    try:
        return read_pages(f"{scan_path(scan)}/findings", where, limit)
    except Conflict:
        if tries == 1:
            raise
        return _read_all(scan, where, limit, tries - 1)


def _show_outcome(count: int, what: str, scan: Mapping[str, Any]) -> None:
    from sirius_tasks.cli.scan_views import show_gate

    say(f"{some(count, 'finding')} {what}." if count else "No findings match. Nothing was changed.")
    show_gate(scan["gate"])


def _show_detail(finding: Mapping[str, Any]) -> None:
    from sirius_tasks.cli.scan_views import place, utc

    seen = {
        name: f"{ago(finding[name]['at'])}, in scan {finding[name]['number']}" for name in ("first_seen", "last_seen")
    }
    advice = finding["advice"] or {}
    details(
        {
            "Finding": f"{finding['id']} in {finding['project']}, revision {finding['revision']}",
            "Rule": f"{finding['rule']} ({finding['tool']})",
            "Severity": f"{finding['severity']}{', secret' * finding['secret']} (from {finding['severity_source']})",
            "Place": "\n".join(map(place, [finding, *finding["other_locations"]])),
            "Host": finding["host"],
            "Commit": finding.get("commit"),
            "Package": finding["package"] and _package_line(finding["package"]),
            "Message": finding["message"],
            "Snippet": dedent(finding["snippet"] or "").rstrip(),
            "References": [
                *finding["cwe"],
                *dict.fromkeys([*finding["cve"], *finding["aliases"]]),
                *filter(None, [finding["help_url"]]),
            ],
            "Help": finding["help"],
            "State": ": ".join(filter(None, (finding["state"], finding["reason"]))),
            "Until": finding["until"] and f"{utc(finding['until'])} ({ago(finding['until'])})",
            "Inline mark": finding["mark"],
            "Excluded": finding["excluded"],
            "Gate": "counts" if finding["counting"] else "does not count",
            "First seen": seen["first_seen"],
            "Last seen": f"{seen['last_seen']} ({some(finding['times_seen'], 'scan')} in all)",
            "Changes": "\n".join(map(_change_line, finding["changes"])),
            "Advice": advice and f"{advice['summary']} ({advice['advisor']}, {ago(advice['at'])})",
            "Suggested": advice.get("suggested_state"),
            "Remedy": advice.get("remediation"),
            "Fingerprint": finding["fingerprint"],
        }
    )


def _package_line(package: Mapping[str, Any]) -> str:
    fixed = package["fixed"] and f"(fixed in {package['fixed']})"
    return " ".join(filter(None, (package["name"], package["version"], fixed)))


def _change_line(change: Mapping[str, Any]) -> str:
    from sirius_tasks.cli.scan_views import utc

    origin = change["detail"] or {}
    who = f"carried over, decided by {origin['decided_by']}" if "decided_by" in origin else change["actor"]
    if "ended_by" in origin:
        who = f"ended by {origin['ended_by']}: {origin['decided_by']} had set it to {origin['decided_state']}"
    elif change["action"] == "expire":
        who = f"lapsed: {origin['decided_by']} had set it to {origin['decided_state']}"
    elif "cause" in origin:
        who = f"since {origin['decided_by']} set it to {origin['decided_state']}, code was {origin['cause']}"
    elif origin.get("decided_state", change["state"]) != change["state"]:
        who = f"the code or its path has changed since {origin['decided_by']} set it to {origin['decided_state']}"
    who += f", requested by {origin['requested_by']}" if "requested_by" in origin else ""
    who += f", until {utc(change['until'])}" if change["until"] else ""
    step = f"{ago(change['at'])}: {change['old_state']} → {change['state']} ({who})"
    return f"{step}: {change['reason']}" if change["reason"] else step
