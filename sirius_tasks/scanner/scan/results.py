"""What the readers of one scan collect, whatever the format."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from msgspec import Struct

from sirius_tasks.core.errors import Refused
from sirius_tasks.core.redaction import clip
from sirius_tasks.scanner.identity.fingerprints import Fingerprinter, stable_message
from sirius_tasks.scanner.identity.resources import Reading
from sirius_tasks.scanner.scan.known_secrets import KnownSecrets
from sirius_tasks.scanner.tools.tool_workdir import ToolWorkdir
from sirius_tasks.schemas.evidence_enums import Severity
from sirius_tasks.schemas.scanner_finding import (
    MARKED,
    MAX_LOCATIONS,
    MAX_REFERENCES,
    Extras,
    Finding,
    Location,
    Package,
)
from sirius_tasks.schemas.scanner_manifest import MAX_FINDINGS, Outcome
from sirius_tasks.schemas.traits import ProbedPorts

CREDENTIAL_CWES = frozenset({"CWE-259", "CWE-321", "CWE-798"})


class Rule(NamedTuple):
    id: str
    cwe: list[str]
    cve: list[str]
    help: str | None = None
    help_url: str | None = None
    secret: bool = False


class Place(NamedTuple):
    path: str | None = None
    line: int | None = None
    end_line: int | None = None
    column: int | None = None


class UnparsedLine(NamedTuple):
    number: int
    digest: int  # of its text without white space


class Gap(NamedTuple):
    """Something that a tool did not examine. The policy waives it by excluding `path`, or with a skip."""

    reason: str
    path: str | None = None
    skip: str | None = None  # the skip that waives it, such as "dependencies". By default TOOL:PATTERN, for `path`
    fix: str | None = None  # a sentence on how to close it
    blocking: bool = True  # if False it is only listed, and the scan stays complete
    unparsed: tuple[UnparsedLine, ...] = ()  # if the tool examined all of the file but these lines


class Sbom(NamedTuple):
    document: dict[str, Any]
    raw_size: int
    raw_digest: str
    # Whether a tool has matched it against advisories. Entries that only rule a vulnerability out don't show that.
    is_matched: bool = False
    stated: Mapping[str, set[str]] = {}  # by a component's purl, the vulnerabilities that it rates or rules out


class Flagged(Struct, gc=False):
    """A finding with what identifies it, before any of that is redacted."""

    finding: Finding
    code: str  # what its fingerprint was made from
    message: str
    snippet: str | None
    others: Sequence[tuple[Place, str | None]]
    manifest: str | None
    from_tree: bool  # the scanner ran its tool, so its place is certain to be in the tree
    secret: int = 0  # these two are as in Traits
    only_in_history: bool = False
    reading: Reading | None = None


@dataclass
class Collection:
    fingerprinter: Fingerprinter
    findings: list[Finding] = field(default_factory=list)
    flagged: list[Flagged] = field(default_factory=list)  # one for each finding
    secrets: KnownSecrets = field(default_factory=KnownSecrets)


@dataclass
class ToolResult:
    """One tool's output, or one tool's part of a report."""

    collection: Collection
    tool: str
    finds_secrets: bool = False
    version: str | None = None
    source: str | None = None
    workdir: ToolWorkdir | None = None  # set if the scanner ran the tool, None for a report
    outcome: Outcome | None = None  # if None, it is "incomplete" with gaps and "complete" without
    files: int | None = None
    inline_suppressions: int = 0
    findings: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    skipped_in: defaultdict[str | None, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))  # by file
    with_secrets: set[str | None] = field(default_factory=set)  # the files in which it reported one, even if skipped
    gaps: list[Gap] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # sentences for the gate's notes
    given_files: list[str] = field(default_factory=list)  # the files of the tree that the tool was to examine
    analysed_files: list[str] = field(default_factory=list)  # those of them whose language it covers
    code_files: set[str] = field(default_factory=set)  # those of these that need an analyser, so not the glue
    # These two say which languages a report covers. `languages` replaces those that its tool is known to analyse.
    named_files: set[str] = field(default_factory=set)
    languages: frozenset[str] | None = None
    sbom: Sbom | None = None
    probed: list[ProbedPorts] = field(default_factory=list)
    rules: set[str] = field(default_factory=set)  # the ids that a report lists, with or without results
    checked: list[tuple[str, Package]] = field(default_factory=list)  # against advisories, each with its lock file

    def add(
        self,
        rule: Rule,
        severity: tuple[Severity, str],
        place: Place,
        message: str,
        snippet: str | None = None,
        *,
        code: str | None = None,
        skip: str | None = None,
        marked: bool = False,
        others: Sequence[tuple[Place, str | None]] = (),
        package: Package | None = None,
        aliases: Sequence[str] = (),
        manifest: str | None = None,
        host: str | None = None,
        reading: Reading | None = None,
    ) -> None:
        """Adds a finding.

        `code` is the flagged text, where that differs from the snippet. If `skip` gives a reason, the result is only
        counted as skipped. `marked` says that an inline mark such as `# nosec` suppresses it. `others` are its further
        places, each with its snippet.

        A finding about a `package` is identified by its rule and `aliases`, the package without its version, and the
        `manifest`: the lock file or the image, without a tag. `host` is the name under which a host was scanned.
        `reading` is what a decision rests on, if the tool tells what its check read.
        """
        path, line, end_line, column = place
        if self.workdir and path:
            given, path = path, self.workdir.real_name(path)
            message = message.replace(f"./{given}", path).replace(given, path) if given != path else message
            snippet = snippet or self.workdir.lines(path, line, end_line)
        code = code or snippet or stable_message(message, path)
        quoted = code, message, snippet
        message, snippet = clip(message), snippet and clip(snippet)
        secret = self.finds_secrets or rule.secret
        if secret or (rule.cwe and not CREDENTIAL_CWES.isdisjoint(rule.cwe)):
            # Record the secret even if this result is skipped, because another finding may quote it.
            self.with_secrets.add(path)
            around = self.workdir.lines(path, line, end_line) if self.workdir and path else None
            message, snippet = self.collection.secrets.take(message, snippet, around, f"{path} {rule.id}")
            for _, text in others:
                self.collection.secrets.take("", text and clip(text), None, f"{path} {rule.id}")
        if path and self.source and not secret and not package:
            self.named_files.add(path)
        if skip:
            self.skipped[skip] += 1
            if self.workdir:
                self.skipped_in[path][skip] += 1
            return
        others = others and [(self._real(other), text) for other, text in others]
        extras = None
        if others or package or aliases or host:
            extras = Extras(
                other_locations=[Location(*other) for other, _ in others[:MAX_LOCATIONS]],
                package=package if package and package.name else None,
                aliases=[alias for alias in dict.fromkeys(aliases) if alias and alias != rule.id][:MAX_REFERENCES],
                host=host,
            )
        finding = Finding(
            ordinal=0,
            fingerprint=self.collection.fingerprinter.identity(self.tool, rule.id, path, code),
            tool=self.tool,
            rule=rule.id,
            severity=severity[0],
            severity_source=severity[1],
            secret=secret,
            path=path,
            line=line,
            end_line=end_line,
            column=column,
            message=message,
            snippet=snippet,
            cwe=rule.cwe,
            cve=rule.cve,
            help=rule.help,
            help_url=rule.help_url,
            truncated=len(others) > MAX_LOCATIONS,
            extras=extras,
            marked=marked,
        )
        self.keep(Flagged(finding, *quoted, others, manifest, self.workdir is not None, reading=reading))

    def keep(self, flagged: Flagged) -> None:
        if len(self.collection.findings) >= MAX_FINDINGS:
            raise too_many_findings()
        if flagged.finding.marked:
            self.skipped[MARKED] += 1
        else:
            self.findings += 1
        self.collection.findings.append(flagged.finding)
        self.collection.flagged.append(flagged)

    def take_back(self) -> list[Flagged]:
        """Removes and returns the findings of a tool that the scanner ran, so that `keep` can add some again."""
        collection, taken, others = self.collection, list[Flagged](), list[Flagged]()
        for each in collection.flagged:
            (taken if each.from_tree and each.finding.tool == self.tool else others).append(each)
        collection.flagged[:], collection.findings[:] = others, [each.finding for each in others]
        self.findings = 0
        self.skipped -= Counter({MARKED: sum(each.finding.marked for each in taken)})
        return taken

    def _real(self, place: Place) -> Place:
        return place._replace(path=self.workdir.real_name(place.path)) if self.workdir and place.path else place

    def add_gap(
        self,
        reason: str,
        path: str | None = None,
        *,
        skip: str | None = None,
        fix: str | None = None,
        blocking: bool = True,
    ) -> None:
        path = self.workdir.real_name(path) if self.workdir and path else path
        self.gaps.append(Gap(reason, path, skip, fix, blocking))


# A reader calls this with the name and version of each tool that it meets.
Begin = Callable[[str, str | None], ToolResult]


def too_many_findings() -> Refused:
    return Refused(f"the scan has more than the limit of {MAX_FINDINGS:,} findings. Split it.", code="too_large")
