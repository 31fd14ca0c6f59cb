"""Finds the vulnerabilities of a release: one for each group of advisories that are aliases of each other."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

from sirius_tasks.core.disjoint_sets import DisjointSets
from sirius_tasks.core.ratings import highest
from sirius_tasks.dependencies.ecosystems import Ecosystem
from sirius_tasks.dependencies.index import Index
from sirius_tasks.dependencies.osv import Advisory, Affected, is_malicious
from sirius_tasks.dependencies.packages import Dependency, Unchecked
from sirius_tasks.dependencies.ranges import Verdict, first_fix, judge
from sirius_tasks.schemas.evidence_enums import Severity
from sirius_tasks.schemas.scanner_finding import RANK


@dataclass(frozen=True)
class Vulnerability:
    id: str
    aliases: list[str]  # its other ids
    severity: Severity
    severity_source: str
    fixed: str | None
    summary: str
    details: str
    url: str | None
    cwe: list[str]

    @property
    def ids(self) -> tuple[str, ...]:
        return self.id, *self.aliases

    @property
    def cve(self) -> str | None:
        return next((id for id in self.ids if id.startswith("CVE-")), None)


class Assessment(NamedTuple):
    vulnerabilities: list[Vulnerability]  # worst first
    unchecked: Unchecked | None  # why there may be more


class IndexFile(NamedTuple):
    ecosystem: str
    file: Path
    is_complete: bool  # whether its source covers the ecosystem. Any other only adds findings


class _Judged(NamedTuple):
    advisory: Advisory
    entries: list[Affected]
    verdict: Verdict
    source: Index


class Matcher:
    """Matches against one generation of advisories. Close it, or use it in a `with` block."""

    def __init__(self, files: Iterable[IndexFile]) -> None:
        """The most recently synced comes first."""
        self._indexes: dict[str, list[Index]] = {}
        self._complete: set[Index] = set()
        self._known: dict[tuple[Ecosystem, str, str], Assessment] = {}
        self.files = tuple(files)
        for ecosystem, file, is_complete in self.files:
            self._indexes.setdefault(ecosystem, []).append(index := Index(file))
            if is_complete:
                self._complete.add(index)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        for indexes in self._indexes.values():
            for index in indexes:
                index.close()

    def assess(self, dependency: Dependency) -> Assessment:
        ecosystem, version = dependency.ecosystem, dependency.version
        if ecosystem is None or version is None:
            return Assessment([], dependency.unchecked)
        release = ecosystem, dependency.normalized_name, version
        if release not in self._known:
            self._known[release] = self._assess(*release)
        return self._known[release]

    def fix_for_all(self, dependency: Dependency) -> str | None:
        """The lowest version that fixes all of the release's vulnerabilities, and brings no other that has a fix."""
        ecosystem, found = dependency.ecosystem, self.assess(dependency).vulnerabilities
        own = {id for each in found for id in each.ids}
        version = None
        while ecosystem and (fixes := [each.fixed for each in found if each.fixed]):
            version = max(fixes, key=lambda fix: ecosystem.key(fix) or ())
            found = self.assess(Dependency(ecosystem, dependency.name, version)).vulnerabilities
        return None if any(own.intersection(each.ids) for each in found) else version

    def has_advisories(self, dependency: Dependency) -> bool:
        """Whether any version of the package has."""
        indexes = self._indexes.get(dependency.ecosystem.name, []) if dependency.ecosystem else []
        return any(not it.withdrawn for index in indexes for it, _ in index.of_package(dependency.normalized_name))

    def ecosystems_with(self, advisory_id: str) -> set[str]:
        """The ecosystems in which a record has this id or alias."""
        return {name for name, indexes in self._indexes.items() if any(it.knows(advisory_id) for it in indexes)}

    def _assess(self, ecosystem: Ecosystem, name: str, version: str) -> Assessment:
        indexes = self._indexes.get(ecosystem.name, [])
        records = [
            _Judged(advisory, entries, judge(ecosystem, version, entries), index)
            for index in indexes
            for advisory, entries in index.of_package(name)
            if not advisory.withdrawn and (len(indexes) == 1 or self._counts(index, advisory.id, indexes))
        ]
        found, unchecked = [], None
        for group in _alias_groups(records) if any(each.verdict is not Verdict.CLEAN for each in records) else ():
            verdicts = {each.verdict for each in group}
            if Verdict.AFFECTED in verdicts:
                found.append(self._never_lowered(ecosystem, version, group, indexes))
            elif Verdict.UNKNOWN in verdicts:
                unchecked = Unchecked.ODD_ADVISORY
        found.sort(key=lambda each: (RANK[each.severity], each.id))
        return Assessment(found, unchecked if ecosystem.can_compare(version) else Unchecked.ODD_VERSION)

    def _never_lowered(
        self, ecosystem: Ecosystem, version: str, group: list[_Judged], indexes: Sequence[Index]
    ) -> Vulnerability:
        """The group's vulnerability, at least as severe as the complete sources alone make it."""
        found = _vulnerability(ecosystem, version, group, indexes)
        complete = [each for each in indexes if each in self._complete]
        records = [each for each in group if each.source in complete]
        if len(complete) < len(indexes) and any(each.verdict is Verdict.AFFECTED for each in records):
            least = _vulnerability(ecosystem, version, records, complete)
            if RANK[least.severity] < RANK[found.severity]:
                return replace(found, severity=least.severity, severity_source=least.severity_source)
        return found

    def _counts(self, index: Index, advisory_id: str, indexes: Sequence[Index]) -> bool:
        """Whether no newer copy replaces this one. Only a complete source replaces the record of a complete source."""
        rivals = [each for each in indexes if each in self._complete or index not in self._complete]
        return _newest(rivals, advisory_id)[0] is index


def _newest(indexes: Sequence[Index], advisory_id: str) -> tuple[Index | None, Advisory | None]:
    """The record's latest revision among all sources, so that an old copy does not undo a withdrawal."""
    copies = [(index, advisory) for index in indexes if (advisory := index.by_id(advisory_id))]
    return max(copies, key=lambda copy: copy[1].modified) if copies else (None, None)


def _ids(advisory: Advisory) -> set[str]:
    return {advisory.id, *advisory.aliases}


def _alias_groups(records: list[_Judged]) -> list[list[_Judged]]:
    """Groups the records by vulnerability.

    Aliases are symmetric and transitive, so two that name one CVE are in one group.
    """
    names = DisjointSets[str]()
    for record in records:
        for alias in record.advisory.aliases:
            names.join(alias, record.advisory.id)
    groups: dict[str, list[_Judged]] = {}
    for record in sorted(records, key=lambda each: each.advisory.id):
        groups.setdefault(names.root(record.advisory.id), []).append(record)
    return list(groups.values())


def _vulnerability(ecosystem: Ecosystem, version: str, group: list[_Judged], indexes: Sequence[Index]) -> Vulnerability:
    matches = [each for each in group if each.verdict is Verdict.AFFECTED]
    advisories = [each.advisory for each in (*matches, *group)]
    ids = {name for advisory in advisories for name in _ids(advisory)}
    # An alias may be filed under another package's name, and still has a rating.
    others = (_newest(indexes, name)[1] for name in sorted(ids - {each.id for each in advisories}))
    advisories += [other for other in others if other and not other.withdrawn]
    fixes = [fix for each in matches if (fix := first_fix(ecosystem, version, each.entries))]
    severity, severity_source = _severity(ids, advisories, matches)
    first = advisories[0]
    return Vulnerability(
        id=first.id,
        aliases=sorted(ids - {first.id}),
        severity=severity,
        severity_source=severity_source,
        fixed=max(fixes, key=lambda fix: ecosystem.key(fix) or (), default=None),
        summary=next((each.summary for each in advisories if each.summary), ""),
        details=next((each.details for each in advisories if each.details), ""),
        url=next((each.url for each in advisories if each.url), None),
        cwe=sorted({cwe for each in advisories for cwe in each.cwe}),
    )


def _severity(ids: set[str], advisories: list[Advisory], matches: list[_Judged]) -> tuple[Severity, str]:
    if any(map(is_malicious, ids)):
        return Severity.CRITICAL, "malicious package"
    of_package = {each.advisory.id: highest(entry.rating for entry in each.entries) for each in matches}
    rated: dict[Severity, str] = {}
    for advisory in advisories:
        if advisory.informational:
            rated.setdefault(Severity.LOW, f"{advisory.id} is informational")
        elif rating := of_package.get(advisory.id) or advisory.rating:
            rated.setdefault(rating, f"rating of {advisory.id}")
    worst = highest(rated)
    return (worst, rated[worst]) if worst else (Severity.HIGH, "no rating")
