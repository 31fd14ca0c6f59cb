"""Reads SARIF 2.1.0. Every result either becomes a finding or is counted as skipped."""

import re

import msgspec

from sirius_tasks.core import ratings
from sirius_tasks.scanner.formats.documents import Report, misshapen, unreadable
from sirius_tasks.scanner.formats.sarif_paths import Paths
from sirius_tasks.scanner.formats.sarif_rules import (
    Described,
    Descriptors,
    is_tagged_secret,
    labels_of,
    stated_severity,
    text_of,
)
from sirius_tasks.scanner.formats.sarif_shapes import (
    Location,
    Log,
    Number,
    PhysicalLocation,
    Reference,
    Region,
    Result,
    ResultStatus,
    SarifRun,
)
from sirius_tasks.scanner.scan.fingerprints import stable_message
from sirius_tasks.scanner.scan.results import Begin, Place, Rule, ToolResult, too_many_findings
from sirius_tasks.schemas.evidence_enums import Severity
from sirius_tasks.schemas.scanner import MAX_FINDINGS, MAX_POSITION

# strict=False accepts an index that is written as 0.0 or "0".
_RESULT = msgspec.json.Decoder(Result, strict=False)
_STANDING = msgspec.json.Decoder(ResultStatus)
_NO_PROBLEM = frozenset({"pass", "notApplicable", "informational"})
_NOWHERE = PhysicalLocation()
_NO_REGION = Region()
_UNPARSED = re.compile(r"(?i)syntax|pars(e|ing)|time(d )?out")
# Semgrep names the file only in a notification's text. We need the path, so that an exclusion can excuse the error.
_NAMES_ITS_FILE = re.compile(r"([\w ]{1,40} error) at line (.+):(\d+):")
# What Semgrep writes in place of every snippet for a user who has not signed in.
_WITHHELD = "requires login"


def is_sarif(report: Report) -> bool:
    return "runs" in report.members or "sarif" in report.text_member("$schema").lower()


def read_sarif(report: Report, begin: Begin) -> None:
    log = msgspec.json.decode(report.data, type=Log, strict=False)
    if not str(log.version).startswith("2.1.0"):
        raise unreadable('at $.version: only SARIF of version "2.1.0" is read. Have the tool write that.')
    if not log.runs:
        begin("sarif", None).add_gap("the report has no runs")
        return
    for number, run in enumerate(log.runs):
        driver = run.tool.driver
        version = driver.semanticVersion or driver.version
        if not driver.name or driver.name.isspace():
            raise unreadable(f"at $.runs[{number}].tool.driver.name: the run does not name its tool.")
        reading = begin(driver.name.strip(), None if version is None else str(version))
        _RunReader(run, reading).read(f"$.runs[{number}]")


def _skip_reason(result: ResultStatus) -> str | None:
    if result.kind in _NO_PROBLEM:
        return result.kind
    if result.baselineState == "absent":
        return "absent"
    if result.suppressions and all((each.status or each.state) in (None, "accepted") for each in result.suppressions):
        return "suppressed"
    return None


class _RunReader:
    def __init__(self, run: SarifRun, reading: ToolResult) -> None:
        self._run = run
        self._reading = reading
        self._paths = Paths(run)
        self._rules = Descriptors(run, "rules")
        self._overrides = [self._rules.levels(each.ruleConfigurationOverrides) for each in run.invocations or []]

    def read(self, where: str) -> None:
        self._check_execution()
        results = self._run.results or []
        number = 0
        try:
            if len(results) > MAX_FINDINGS:
                kept = 0
                for number in range(len(results)):
                    if (kept := kept + (_skip_reason(_STANDING.decode(results[number])) is None)) > MAX_FINDINGS:
                        raise too_many_findings()
            for number in range(len(results)):
                self._add(_RESULT.decode(results[number]))
        except msgspec.ValidationError as error:
            raise misshapen(error, f"{where}.results[{number}]") from None

    def _check_execution(self) -> None:
        reading = self._reading
        if self._run.results is None:
            reading.add_gap("the run has no list of results, so the tool did not get that far")
        if (self._run.externalPropertyFileReferences or {}).get("results"):
            reading.add_gap("the run keeps results in other files")
        kinds = Descriptors(self._run, "notifications")
        for invocation in self._run.invocations or []:
            if invocation.executionSuccessful is False:
                reading.add_gap("the tool reports that its run failed")
            levels = kinds.levels(invocation.notificationConfigurationOverrides)
            for note in [
                *(invocation.toolExecutionNotifications or []),
                *(invocation.toolConfigurationNotifications or []),
            ]:
                kind = kinds.find(note.descriptor or Reference())
                level = (note.level or levels.get(kind.rule.id) or kind.level or "warning").lower()
                text = kind.message(note.message or (note.exception.message if note.exception else None))
                # For a tool that the scanner ran, a warning about parsing or a timeout is a gap too.
                if level == "error" or (reading.workdir and level == "warning" and _UNPARSED.search(text)):
                    # Keep only the first line: the rest often quotes source code.
                    reason = text.strip().partition("\n")[0]
                    named = _NAMES_ITS_FILE.fullmatch(reason)
                    if named and not note.locations:
                        reading.add_gap(f"{named[1]} at line {named[3]}", named[2])
                        continue
                    for location in note.locations or [Location()]:
                        found = (location.physicalLocation or _NOWHERE).artifactLocation
                        reading.add_gap(reason, self._paths.resolve(found) if found else None)

    def _add(self, result: Result) -> None:
        reference = Reference(result.ruleId, result.ruleIndex)
        if given := result.rule:
            index = result.ruleIndex if given.index in (None, -1) else given.index
            reference = Reference(given.id or result.ruleId, index, given.guid, given.toolComponent)
        described = self._rules.find(reference)
        message = described.message(result.message)
        rule = described.rule
        if result.properties or result.taxa:
            rule = self._with_labels(rule, result)
        if not rule.cwe and "CWE" in message:
            rule = rule._replace(cwe=ratings.cwes_in([message]))
        location = result.locations[0] if result.locations else None
        physical = (location and location.physicalLocation) or _NOWHERE
        artifact = physical.artifactLocation or result.analysisTarget
        path = self._paths.resolve(artifact) if artifact else None
        region = physical.region or _NO_REGION
        place = Place(path, _position(region.startLine), _position(region.endLine), _position(region.startColumn))
        snippet = text_of(region.snippet)
        if snippet == _WITHHELD:
            snippet = None
        if physical.contextRegion and (not snippet or (place.end_line or 0) > (place.line or 0) + snippet.count("\n")):
            snippet = _flagged_lines(physical.contextRegion, place, snippet)
        hidden = self._reading.collection.secrets.take_properties(result.properties) if result.properties else []
        code = None
        if not snippet and not (self._reading.workdir and place.line):
            line_hash = str((result.partialFingerprints or {}).get("primaryLocationLineHash", "")).partition(":")[0]
            code = f"{stable_message(message, path)} {line_hash} {self._logical_name(location)} {sorted(hidden)}"
        severity = self._severity(result, described, rule)
        self._reading.add(rule, severity, place, message, snippet, code=code, skip=_skip_reason(result))

    def _with_labels(self, rule: Rule, result: Result) -> Rule:
        labels = labels_of(result.properties)
        if result.taxa:
            labels += self._rules.cwes(result.taxa)
        if not labels:
            return rule
        return rule._replace(
            cwe=ratings.cwes_in([*rule.cwe, *labels]),
            cve=ratings.cves_in([*rule.cve, *labels]),
            secret=rule.secret or is_tagged_secret(labels),
        )

    def _severity(self, result: Result, described: Described, rule: Rule) -> tuple[Severity, str]:
        if stated := stated_severity(result.properties, "result") or described.severity:
            return stated
        level, source = result.level, "result level"
        if not level:
            level, source = self._configured_level(result, described), "rule level"
        if level:
            if severity := ratings.from_word(level):
                return severity, source
            raise msgspec.ValidationError(f"the {source} is not one of error, warning, note, none")
        if rule.secret or self._reading.finds_secrets:
            return Severity.HIGH, "secret"
        return (Severity.INFO if result.kind in ("review", "open") else Severity.MEDIUM), "default level"

    def _configured_level(self, result: Result, described: Described) -> str | None:
        number = result.provenance.invocationIndex if result.provenance else None
        if number is None and len(self._overrides) == 1:
            number = 0
        if number is not None and 0 <= number < len(self._overrides):
            return self._overrides[number].get(str(described.descriptor.id or described.rule.id), described.level)
        return described.level

    def _logical_name(self, location: Location | None) -> str:
        if not location or not location.logicalLocations:
            return ""
        logical, listed = location.logicalLocations[0], self._run.logicalLocations or []
        if logical.index is not None and 0 <= logical.index < len(listed):
            logical = listed[logical.index]
        return logical.fullyQualifiedName or logical.name or ""


def _position(value: Number) -> int | None:
    if isinstance(value, str):
        value = int(value) if value.isdecimal() and len(value) < 11 else None
    return int(value) if value and 1 <= value <= MAX_POSITION else None


def _flagged_lines(context: Region, place: Place, snippet: str | None) -> str | None:
    """Cuts the flagged lines out of a context region, so that edits to the lines around them do not count."""
    text, first = text_of(context.snippet), _position(context.startLine)
    if not text or not first or not place.line or place.line < first:
        return snippet or text
    lines = text.split("\n")[place.line - first : max(place.line, place.end_line or 0) - first + 1]
    flagged = "\n".join(lines).rstrip("\r")
    return flagged if flagged and (not snippet or snippet.strip() in flagged) else snippet
