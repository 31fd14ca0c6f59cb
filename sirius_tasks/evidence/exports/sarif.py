"""Writes a scan as SARIF 2.1.0. Read back, it gives the findings that are undecided, and the same gaps."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from urllib.parse import quote

from msgspec.json import encode

from sirius_tasks.evidence.findings.listing import FindingView
from sirius_tasks.evidence.scans import ScanSummary
from sirius_tasks.schemas.evidence_enums import GateStatus, Severity, TriageState

SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
# Levels can't tell critical from high, so each finding also has a score.
_GRADES = {
    Severity.CRITICAL: ("error", "9.5"),
    Severity.HIGH: ("error", "8.0"),
    Severity.MEDIUM: ("warning", "5.5"),
    Severity.LOW: ("note", "2.0"),
    Severity.INFO: ("none", "0.0"),
}
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
_URL_CHARACTERS = "%/:?#@!$&'()*+,;="

Document = dict[str, Any]


def write(scan: ScanSummary, findings_of: Callable[[str], Iterable[list[FindingView]]]) -> Iterator[bytes]:
    """Writes one run per tool. A run's rules come after its results, because they are collected from the results."""
    versions = {tool.name: tool.version for tool in scan.tools if tool.outcome != "not_applicable"}
    yield b'{"$schema":%b,"version":"2.1.0","runs":[' % encode(SCHEMA)
    for index, (tool, version) in enumerate((versions or {"sirius-tasks": None}).items()):
        rules: dict[str, Document] = {}
        yield b"," * bool(index) + b'{"results":['
        for number, batch in enumerate(findings_of(tool)):
            for finding in batch:
                if finding.rule not in rules:
                    rules[finding.rule] = _rule(finding)
            yield b"," * bool(number) + encode(list(map(_result, batch)))[1:-1]
        driver = _present({"name": tool, "version": version, "rules": list(rules.values())})
        yield b"]," + encode({"tool": {"driver": driver}, **_about(scan)})[1:]
    yield b"]}\n"


def _about(scan: ScanSummary) -> Document:
    gaps = scan.gate.reasons if scan.gate.status == GateStatus.INCOMPLETE else []
    notifications = [{"level": "error", "message": {"text": gap}} for gap in gaps]
    return {
        "invocations": [{"executionSuccessful": not gaps, "toolExecutionNotifications": notifications}],
        "properties": _present({"scan": scan.id, "project": scan.project, "ref": scan.ref, "commit": scan.commit}),
    }


def _rule(finding: FindingView) -> Document:
    return _present(
        {
            "id": finding.rule,
            "help": {"text": finding.help} if finding.help else None,
            "helpUri": finding.help_url and quote(finding.help_url, safe=_URL_CHARACTERS),
            "properties": _grading(finding, []),
        }
    )


def _result(finding: FindingView) -> Document:
    triage = {"severity": finding.severity, "id": finding.id, "state": finding.state, "excluded": finding.excluded}
    return _present(
        {
            "ruleId": finding.rule,
            "kind": "review" if finding.severity == Severity.INFO else "fail",  # a failure can't have the level "none"
            "level": _GRADES[finding.severity][0],
            "message": {"text": finding.message},
            "locations": _locations(finding),
            "partialFingerprints": {"siriusTasks/v1": finding.fingerprint},
            "baselineState": {True: "new", False: "unchanged", None: None}[finding.new],
            "suppressions": [] if finding.state == TriageState.OPEN else [_suppression(finding)],
            "properties": _grading(finding, ["secret"] * finding.secret) | _present(triage),
        }
    )


def _grading(finding: FindingView, marks: list[str]) -> Document:
    tags = [*(f"external/cwe/{cwe.lower()}" for cwe in finding.cwe), *finding.cve, *marks]
    return {"security-severity": _GRADES[finding.severity][1], "tags": list(dict.fromkeys(tags))}


def _locations(finding: FindingView) -> list[Document] | None:
    if finding.path is None:
        return None
    region: Document = {"startLine": finding.line, "endLine": finding.end_line, "startColumn": finding.column}
    if finding.snippet is not None:
        # A region must start somewhere. -1 is the standard's "unknown".
        region |= {"snippet": {"text": finding.snippet}, "charOffset": None if finding.line else -1}
    place = {
        "artifactLocation": {"uri": quote(finding.path, safe=_URL_CHARACTERS if _URL.match(finding.path) else "/")},
        "region": _present(region) if finding.line or finding.snippet is not None else None,
    }
    return [{"physicalLocation": _present(place)}]


def _suppression(finding: FindingView) -> Document:
    status = "underReview" if finding.state == TriageState.NEEDS_REVIEW else "accepted"
    return _present({"kind": "external", "status": status, "justification": finding.reason})


def _present(document: Document) -> Document:
    return {name: value for name, value in document.items() if value is not None}
