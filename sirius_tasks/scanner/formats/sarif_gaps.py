"""Finds what a SARIF run says that it did not examine."""

import re

from sirius_tasks.scanner.formats.sarif_paths import Paths
from sirius_tasks.scanner.formats.sarif_rules import Descriptors
from sirius_tasks.scanner.formats.sarif_shapes import Notification, Reference, SarifRun
from sirius_tasks.scanner.scan.results import ToolResult

# Tools report most failures to examine a file as mere warnings. Semgrep reports a rule that it can't run as a note.
_NOT_EXAMINED = re.compile(
    r"(?i)(?:syntax|lexical|pars(?:e|er|ing)|builder|matching|internal|fatal|extraction)[ _-]?(?:error|fail)"
    r"|partial ?pars|unparse?able|invalid (?:syntax|yaml)|extraction[ _-]warning"
    r"|time[ds]?[ _-]?out|out[ _-]?of[ _-]?memory|stack ?overflow|too (?:many matches|large|big)|crashed"
    r"|incompatible ?rule|missing ?plugin"
    r"|(?:(?:could|can|did|was|were)(?: ?not|n?'t)(?: be)?|unable to|fail(?:ed|ure|s)? to|error (?:while|when|in)?)"
    r" ?(?:fully )?(?:pars|read|open|analy[sz]|scan|process|extract|compil|examin)"
    r"|skipp(?:ed|ing) (?:the )?file|file\b.{0,200} (?:was|is) skipped"
)
# Semgrep names the file only in a notification's text. With the path, an exclusion can excuse the gap.
_AT_LINE = re.compile(r"([\w ]{1,50}) at line (.+):(\d+):")
_WHEN_RUNNING = re.compile(r"([\w ]{1,50} when running \S+) on (.+):")
_MAX_REASON = 2000


def add_gaps(run: SarifRun, paths: Paths, reading: ToolResult) -> None:
    if run.results is None:
        reading.add_gap("the run has no list of results, so the tool did not get that far")
    if (run.externalPropertyFileReferences or {}).get("results"):
        reading.add_gap("the run keeps results in other files")
    kinds = Descriptors(run, "notifications")
    for invocation in run.invocations or []:
        if invocation.executionSuccessful is False or invocation.processStartFailureMessage:
            reading.add_gap("the tool reports that its run failed")
        levels = kinds.levels(invocation.notificationConfigurationOverrides)
        for note in [
            *(invocation.toolExecutionNotifications or []),
            *(invocation.toolConfigurationNotifications or []),
        ]:
            kind = kinds.find(note.descriptor or Reference())
            level = (note.level or levels.get(kind.rule.id) or kind.level or "warning").lower()
            text = kind.message(note.message or (note.exception.message if note.exception else None))
            # Keep only the first line: the rest often quotes source code.
            reason = text.strip()[:_MAX_REASON].partition("\n")[0].strip()
            if _is_gap(note, level, kind.rule.id, reason):
                _add_gap(note, reason, paths, reading)


def _is_gap(note: Notification, level: str, kind: str, reason: str) -> bool:
    if level in ("note", "none"):
        # At these levels tools also log their progress and settings, so only the kind of notification counts.
        return bool(_NOT_EXAMINED.search(kind))
    return level == "error" or note.exception is not None or bool(_NOT_EXAMINED.search(f"{kind}\n{reason}"))


def _add_gap(note: Notification, reason: str, paths: Paths, reading: ToolResult) -> None:
    if note.locations:
        for location in note.locations:
            artifact = location.physicalLocation and location.physicalLocation.artifactLocation
            reading.add_gap(reason, paths.resolve(artifact) if artifact else None)
    elif named := _AT_LINE.fullmatch(reason):
        reading.add_gap(f"{named[1]} at line {named[3]}", paths.resolve_name(named[2]))
    elif named := _WHEN_RUNNING.fullmatch(reason):
        reading.add_gap(named[1], paths.resolve_name(named[2]))
    else:
        reading.add_gap(reason)
