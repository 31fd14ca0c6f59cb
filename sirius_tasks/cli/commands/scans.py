"""scans list, show, coverage, diff, export, sbom, schedules and delete."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any

import typer

from sirius_tasks.cli.commands import add_group
from sirius_tasks.cli.commands.scan import ScanId, fetch_scan, scan_path, show_summary
from sirius_tasks.cli.connection import connect, read_pages
from sirius_tasks.cli.downloads import Output, download, refuse_csv_as_json
from sirius_tasks.cli.output import ago, emit, json_mode, note, say, table

_PAGE = 200
_SHOWN_PER_PART = 20


def register(app: typer.Typer) -> None:
    about = "Look at, compare, export and delete scans."
    views: dict[str, Callable[..., None]] = {"list": list_scans, "show": show, "coverage": coverage, "diff": diff}
    add_group(app, "scans", about, **views, marks=marks, export=export, sbom=sbom, schedules=schedules, delete=delete)


def list_scans(
    project: Annotated[str | None, typer.Option(help="Only this project's.")] = None,
    ref: Annotated[str | None, typer.Option(help="Only this branch's or tag's.")] = None,
    status: Annotated[str | None, typer.Option(help="pending, complete or incomplete.")] = None,
    gate: Annotated[str | None, typer.Option(help="pending, passed, failed or incomplete.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="How many at most.")] = 100,
) -> None:
    """List scans, newest first."""
    scans: list[dict[str, Any]] = []
    while len(scans) <= limit:
        where = {"project": project, "ref": ref, "status": status, "gate": gate}
        page = connect().get("/v1/scans", **where, before=scans[-1]["id"] if scans else None, limit=_PAGE)
        scans += page
        if len(page) < _PAGE:
            break
    rows = [scan | {"scan": scan["number"], "gate": _verdict(scan["gate"])} for scan in scans[:limit]]
    columns = ("scan", "project", "ref", "status", "gate", "findings")
    emit(scans[:limit], lambda: table(rows, *columns, empty="No scans.", started=lambda scan: ago(scan["created_at"])))
    if len(scans) > limit:
        note("There are older scans. Raise --limit to see them.")


def show(scan: ScanId) -> None:
    """Show a scan's counts, worst findings, coverage and gate."""
    summary = fetch_scan(scan)
    emit(summary, lambda: show_summary(summary))


def coverage(
    scan: ScanId,
    status: Annotated[str | None, typer.Option(help="Only gap, skipped, noted or excluded.")] = None,
) -> None:
    """List every file that a scan did not examine, with the reason."""
    entries, _ = read_pages(f"{scan_path(scan)}/coverage", {"status": status}, None)
    emit(entries, lambda: _show_coverage(scan, entries))


def diff(
    first: Annotated[str, typer.Argument(metavar="[OLD] NEW", help="Two scans of one project, or only the later one.")],
    second: Annotated[str | None, typer.Argument(hidden=True, metavar="")] = None,
) -> None:
    """Count the findings that are new, remain and are gone. Without OLD, since the ref's last complete scan."""
    old, new = (None, first) if second is None else (first, second)
    counts = connect().get(f"{scan_path(new)}/diff", old=old)
    emit(counts, lambda: _show_diff(counts))


def marks(scan: ScanId) -> None:
    """List the results that an inline mark such as # nosec keeps from being findings."""
    from sirius_tasks.cli.scan_views import show_findings

    found, _ = read_pages(f"{scan_path(scan)}/marks", {}, None)
    emit(found, lambda: show_findings(found, states=False) if found else note("No result has an inline mark."))


def export(
    scan: ScanId,
    format: Annotated[
        str, typer.Option(metavar="sarif|github|json|csv|markdown", help="github is for code scanning.")
    ] = "sarif",
    output: Output = None,
) -> None:
    """Write a scan's findings, with their triage, as a file."""
    if format.lower() == "csv":
        refuse_csv_as_json(output)
    if format.lower() == "markdown" and json_mode() and output is None:
        raise typer.BadParameter("Markdown is not JSON. Leave out --json, or name a file with --output.")
    download(f"{scan_path(scan)}/export", {"format": format.lower()}, output)


def sbom(
    scan: ScanId,
    name: Annotated[str | None, typer.Option(help="Which one, where the scan has several.")] = None,
    output: Output = None,
) -> None:
    """Write a scan's SBOM as CycloneDX JSON."""
    download(f"{scan_path(scan)}/sbom", {"name": name}, output)


def schedules() -> None:
    """List the git URLs that `scan --every` scans again."""
    from sirius_tasks.cli.catalog_changes import duration

    found = connect().get("/v1/scan-schedules")
    times = {"every": lambda each: duration(each["every"]), "next": lambda each: ago(each["next_at"])}
    emit(found, lambda: table(found, "project", "url", "ref", "client", empty="No scan has a schedule.", **times))


def delete(scan: ScanId) -> None:
    """Delete a scan with its findings and SBOMs."""
    outcome = connect().request("DELETE", scan_path(scan))
    emit(outcome, lambda: say(f"Deleted the scan {outcome['deleted']}."))


def _verdict(gate: Mapping[str, Any]) -> str:
    return f"{gate['status']} (at first {gate['first']})" if gate["first"] else str(gate["status"])


def _show_coverage(scan: str, entries: list[dict[str, Any]]) -> None:
    table(entries, "status", "tool", "path", "reason", "skip", empty="No file is listed as unexamined.")
    for gap in fetch_scan(scan)["gaps"]:
        say(f"\n{gap}")


def _show_diff(counts: Mapping[str, Any]) -> None:
    from sirius_tasks.cli.scan_views import show_findings

    say(f"{counts['new']:,} new, {counts['remaining']:,} remaining, {counts['gone']:,} gone", "bold")
    old, hidden = counts["old_number"], " You may not read it, so what is gone is left out." * counts["old_hidden"]
    say(f"Compared with scan {old}.{hidden}" if old else "It has no baseline, and its ref no scan before it.", "dim")
    titles = {"new": "New", "gone": "Gone", "unverified": "Absent, but not shown to be gone"}
    for part, title in titles.items():
        if counts[part]:
            query = {"old": None if hidden else counts["old_scan"], "part": part, "limit": _SHOWN_PER_PART}
            findings = connect().get(f"{scan_path(counts['new_scan'])}/diff/findings", **query)["items"]
            say(f"\n{title}", "bold")
            show_findings(findings, states=False)
            if more := counts[part] - len(findings):
                say(f"  and {more:,} more", "dim")
