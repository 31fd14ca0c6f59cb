"""Scans, gates and findings as a person reads them."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import cache
from typing import TYPE_CHECKING, Any

from sirius_tasks.cli.output import ExitCode, console, say, style_of
from sirius_tasks.core.text import printable, some
from sirius_tasks.schemas.evidence_enums import GateStatus, ScanStatus, Severity

if TYPE_CHECKING:
    from rich.console import Console

Document = Mapping[str, Any]
Cell = tuple[str, str]  # text and style

WORST = 10
_GATE_EXIT_CODES = {GateStatus.PASSED: ExitCode.DONE, GateStatus.FAILED: ExitCode.GATE_FAILED}
_WIDEST_COLUMN = 48
_PIPED_WIDTH = 200
_TOOL_OF_DATA = {"advisories": "advisories", "rules": "semgrep"}


def gate_exit_code(gate: Document) -> ExitCode:
    return _GATE_EXIT_CODES.get(gate["status"], ExitCode.INCOMPLETE)


def show_scan(scan: Document, worst: Sequence[Document], page: str) -> None:
    """Prints a scan's summary, with the gate last so that it stays on the screen. `worst` are groups by fix."""
    commit = scan["commit"] and f"({scan['commit'][:8]})"
    subject = " ".join(filter(None, (scan["project"], scan["ref"] and f"@ {scan['ref']}", commit)))
    _line((f"Scan {scan['number']}  ", "bold"), (f"{subject}  ", ""), _word(scan["status"]))
    if scan["published_at"]:
        _show_counts(scan)
        _show_worst(scan, worst)
        _show_coverage(scan)
    elif scan["status"] == ScanStatus.PENDING:
        say(f"Its job is {scan['job']['state']}. Follow it with: sirius-tasks jobs wait {scan['job']['id']}")
    say()
    show_verdict(scan, page)
    if scan["cleanup_pending"]:
        say("  The scanner has not yet confirmed that it dropped its copy. A job keeps asking.", "dim")


def show_verdict(scan: Document, page: str) -> None:
    show_gate(scan["gate"])
    say(f"  In the console: {page}", "dim")
    if scan["gate"]["status"] == GateStatus.FAILED:
        say(f"  To ask for a waiver: {page}/request", "dim")


def show_fixes(groups: Iterable[Document]) -> None:
    """One line for each thing to do."""
    columns(
        [
            (group["fix"], "dim"),
            _word(group["severity"]),
            (group["rules"][0] + (f" +{group['findings'] - 1:,}" if group["findings"] > 1 else ""), ""),
            (place(group), "bold"),
            ("secret: " * group["secret"] + (group["remedy"] if group["package"] else group["message"]), ""),
        ]
        for group in groups
    )


def show_gate(gate: Document) -> None:
    _line(("Gate ", "bold"), (gate["status"].upper(), f"bold {style_of(gate['status'])}"))
    if gate["status"] == GateStatus.PASSED:
        say("  The scan is complete, and the findings are within the policy.")
    for reason in gate["reasons"]:
        say("  " + reason.replace("\n", "\n    "))
    for remark in gate["notes"]:
        say(f"  {remark}", "dim")
    for change in gate["history"] if len(gate["history"]) > 1 else ():
        say(f"  {utc(change['at'])}  {change['status']}: {change['cause']}", "dim")


def show_findings(findings: Iterable[Document], *, states: bool = True) -> None:
    columns(
        [
            *([(finding["project"], "bold")] if "project" in finding else []),
            (finding["id"], "dim"),
            _word(finding["severity"]),
            *([(_state_label(finding), "" if finding["counting"] else "dim")] if states else []),
            (finding["rule"], ""),
            (place(finding), "bold"),
            (("secret: " if finding["secret"] else "") + finding["message"], ""),
        ]
        for finding in findings
    )


def place(finding: Document) -> str:
    return ":".join(str(part) for part in (finding["path"], finding["line"]) if part)


def utc(timestamp: str) -> str:
    return f"{datetime.fromisoformat(timestamp).astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def columns(rows: Iterable[Sequence[Cell]]) -> None:
    """Prints one line per row. Long cells are cut at the start, to keep file names; the last is cut at the end."""
    lines = [[(printable(" ".join(text[:2000].split())), style) for text, style in row] for row in rows]
    room = _terminal().width if sys.stdout.isatty() else _PIPED_WIDTH
    widest = max(16, min(_WIDEST_COLUMN, room // 3)) if sys.stdout.isatty() else room
    widths = [min(widest, max(len(text) for text, _ in column)) for column in zip(*lines, strict=True)]
    rest = max(12, room - sum(width + 2 for width in widths[:-1]) - 2)
    for *cells, (last, last_style) in lines:
        fitted = [
            ("  " + (text.ljust(width) if len(text) <= width else "…" + text[1 - width :]), style)
            for (text, style), width in zip(cells, widths, strict=False)
            if width
        ]
        _line(*fitted, ("  " + (last if len(last) <= rest else last[: rest - 1] + "…"), last_style))


def _show_counts(scan: Document) -> None:
    cells: list[Cell] = [(some(scan["findings"], "finding"), "bold")]
    cells += [(f"  {count:,} {name}", style_of(name)) for name in Severity if (count := scan["counts"][name])]
    if scan["secrets"]:
        cells.append((f"  ({some(scan['secrets'], 'secret')})", "bold red"))
    if scan["new"] is not None:
        cells.append((f"  ({scan['new']:,} new)", "bold"))
    _line(*cells)
    if scan["skipped"]:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in scan["skipped_by_reason"].items() if count)
        say(f"{some(scan['skipped'], 'result')} skipped: {reasons}", "dim")


def _show_worst(scan: Document, worst: Sequence[Document]) -> None:
    if worst:
        say()
        say("Worst findings, grouped by fix", "bold")
        show_fixes(worst)
    if (more := sum(scan["counting"].values()) - sum(group["counting"] for group in worst)) > 0:
        say(f"  and {more:,} more: sirius-tasks findings list {scan['number']} --counting", "dim")
    for group in worst:
        if group.get("lapse"):
            say(f"  {group['fix']}: {group['lapse']}")


def _show_coverage(scan: Document) -> None:
    if scan["tools"] or scan["exclusions"]:
        say()
        say(f"Coverage of {some(scan['files'], 'file')}" if scan["files"] else "Coverage", "bold")
    columns(
        [(tool["name"], ""), (tool["version"] or "", "dim"), _outcome(tool["outcome"]), (_covered(tool), "")]
        for tool in scan["tools"]
    )
    if (anew := scan["examined_anew"]) < scan["files"]:
        say(f"  {some(anew, 'file')} examined anew. The rest are unchanged, and keep the baseline's results.", "dim")
        say("  To examine every file, scan with --full.", "dim")
    ran = {tool["name"] for tool in scan["tools"] if tool["outcome"] != "not_applicable"}
    for used in (each for each in scan["data"] if _TOOL_OF_DATA[each["kind"]] in ran):
        age = some(used["age_seconds"] // 86400, "day")
        say(f"  Generation {used['generation']} of the {used['kind']}, synced {age} before the scan", "dim")
    for each in scan["exclusions"]:
        matched = [some(each["files"], "file")] * (not each["rule"] and scan["files"] > 0)
        matched.append(some(each["findings"], "finding"))
        say(f"  Excluded {excluded(each)}: {', '.join(matched)} ({each['reason']})", "dim")
    counts = scan["unexamined"].items()
    if unexamined := ", ".join(some(count, it) if it == "gap" else f"{count:,} {it}" for it, count in counts):
        say(f"  Not examined ({unexamined}): sirius-tasks scans coverage {scan['number']}", "dim")
    if scan["artifacts"]:
        say(f"  {some(len(scan['artifacts']), 'SBOM')}: sirius-tasks scans sbom {scan['number']}", "dim")


def excluded(exclusion: Document) -> str:
    return " in ".join(filter(None, (exclusion["rule"] and f"rule {exclusion['rule']}", ", ".join(exclusion["paths"]))))


def _covered(tool: Document) -> str:
    if tool["outcome"] not in ("complete", "incomplete"):
        return str(tool["detail"] or "")
    facts = (
        tool["source"],
        None if tool["files"] is None else some(tool["files"], "file"),
        some(tool["findings"], "finding"),
        tool["inline_suppressions"] and some(tool["inline_suppressions"], "inline suppression"),
    )
    return ", ".join(filter(None, facts))


def _outcome(outcome: str) -> Cell:
    return outcome.replace("_", " "), {"not_applicable": "dim", "missing": "red"}.get(outcome, style_of(outcome))


def _state_label(finding: Document) -> str:
    aside = "excluded" if finding["excluded"] else "in baseline" if finding["new"] is False else None
    return f"{finding['state']}, {aside}" if aside else str(finding["state"])


def _word(word: str) -> Cell:
    return word, style_of(word)


def _line(*cells: Cell) -> None:
    if sys.stdout.isatty():
        from rich.text import Text

        _terminal().print(Text.assemble(*((printable(text), style) for text, style in cells)), soft_wrap=True)
    else:
        say("".join(text for text, _ in cells).rstrip())


@cache
def _terminal() -> "Console":
    return console()
