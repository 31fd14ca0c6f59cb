"""Two tools that run inside the scan's process: `cyclonedx-bom` makes a tree's SBOM, and `advisories` checks it."""

import importlib.metadata
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from sirius_tasks.core.ratings import cves_in
from sirius_tasks.core.text import storable
from sirius_tasks.dependencies.inventory import WHOLE_MANIFEST, Inventory, is_lock_file
from sirius_tasks.dependencies.matching import Matcher, Vulnerability
from sirius_tasks.dependencies.packages import Dependency, Unchecked
from sirius_tasks.dependencies.sboms import Bom, components_of, write_bom
from sirius_tasks.scanner.config import ToolConfig
from sirius_tasks.scanner.scan.results import Place, Rule, Sbom, ToolResult
from sirius_tasks.scanner.scan.trees import Tree
from sirius_tasks.scanner.tools.tool import Tool
from sirius_tasks.schemas.scanner import MAX_ADVISORY_AGE_DAYS, DataPart, Package, sha256

SKIP = "dependencies"
MAX_LISTED = 5000

_SYNC = "Run: sirius-tasks advisories sync"
# Package URL types that have public advisories, which other scanners match and we do not.
_OTHER_ECOSYSTEMS = frozenset({"alpm", "apk", "deb", "rpm", "hex", "pub", "swift", "cran", "hackage", "conan"})


def _lock_files(tree: Tree) -> dict[str, str]:
    return {name: name for name in tree.files if is_lock_file(name)}


SBOM_TOOL = Tool("cyclonedx-bom", ToolConfig(), _lock_files, in_process=True)
ADVISORIES_TOOL = Tool("advisories", ToolConfig(), _lock_files, in_process=True)


class _Use(NamedTuple):
    dependency: Dependency
    path: str
    manifest: str  # what identifies the finding. Empty for an SBOM, whose name often changes from build to build
    purl: str | None = None


def make_sbom(result: ToolResult, inventory: Inventory) -> None:
    result.version = importlib.metadata.version("sirius-tasks")
    result.files = len(inventory.locked) + len(inventory.unreadable)
    if not result.files:
        result.outcome = "not_applicable"
        return
    for name, reason in inventory.unreadable.items():
        result.add_gap(reason, storable(name))
    locked = {storable(name): dependencies for name, dependencies in inventory.locked.items()}
    document = write_bom(locked, "sirius-tasks", result.version)
    raw = msgspec.json.encode(document)
    result.sbom = Sbom(document, len(raw), sha256(raw))


def lists_only_components(result: ToolResult) -> bool:
    """An SBOM with vulnerabilities of its own comes from a tool that has done the matching."""
    return result.sbom is not None and not result.sbom.document.get("vulnerabilities")


class AdvisoryCheck:
    """Fills the result of `advisories`: a finding for each match, and a gap for all that could not be checked."""

    def __init__(self, result: ToolResult, parts: list[tuple[DataPart, Path]], excluded: Callable[[str], bool]) -> None:
        self._result, self._parts, self._excluded = result, parts, excluded

    def run(self, inventory: Inventory, sboms: list[ToolResult], *, unreadable_is_reported: bool) -> None:
        result = self._result
        result.files = len(inventory.locked) + len(inventory.unlocked) + len(inventory.unreadable) + len(sboms)
        if not result.files:
            result.outcome = "not_applicable"
        for name, reason in inventory.unreadable.items():
            result.add_gap(reason, storable(name), blocking=not unreadable_is_reported)
        unchecked: list[tuple[_Use, Unchecked]] = []
        checked: dict[tuple[str, str], None] = {}
        with Matcher((part.name, file) for part, file in self._parts) as matcher:
            for use in self._uses(inventory, sboms):
                assessment = matcher.assess(use.dependency)
                for vulnerability in assessment.vulnerabilities:
                    self._add_finding(use, vulnerability)
                if assessment.unchecked:
                    unchecked.append((use, assessment.unchecked))
                if use.dependency.ecosystem and use.dependency.version:
                    checked[use.path, use.dependency.ecosystem.name] = None
        for path, ecosystem in checked:
            if uncovered := self._why_not_covered(ecosystem):
                result.add_gap(uncovered, path, skip=SKIP, fix=_SYNC)
        self._list_unchecked(unchecked)

    def _uses(self, inventory: Inventory, sboms: list[ToolResult]) -> Iterator[_Use]:
        locked = list(_in_files(inventory.locked))
        yield from locked
        known = {(it.dependency.ecosystem, it.dependency.normalized_name, it.dependency.version) for it in locked}
        listed = [use for sbom in sboms for use in self._in_sbom(sbom)]
        for use in listed:
            release = use.dependency.ecosystem, use.dependency.normalized_name, use.dependency.version
            if release not in known:
                known.add(release)
                yield use
        # An SBOM is the lock file of a build that only its own tool can evaluate.
        resolved = {use.dependency.ecosystem for use in listed} - {None}
        for use in _in_files(inventory.unlocked):
            if not (use.dependency.name == WHOLE_MANIFEST and use.dependency.ecosystem in resolved):
                yield use

    def _in_sbom(self, sbom: ToolResult) -> Iterator[_Use]:
        source = sbom.source or sbom.tool
        try:
            bom = msgspec.convert(sbom.sbom and sbom.sbom.document, Bom)
        except msgspec.ValidationError as error:
            self._result.add_gap(f"has components that can't be read: {error}", source)
            return
        for component in components_of(bom):
            if component.purl_type in _OTHER_ECOSYSTEMS:
                reason = f"no advisories cover its {component.purl_type} packages"
                self._result.add_gap(reason, source, skip=SKIP, fix="Give an SBOM that lists its vulnerabilities")
            else:
                yield _Use(component.dependency, source, "", component.purl)

    def _why_not_covered(self, ecosystem: str) -> str | None:
        ages = [part.age_days for part, _ in self._parts if ecosystem in part.covers]
        if not ages:
            return f"no advisories cover its {ecosystem} packages"
        if min(ages) > MAX_ADVISORY_AGE_DAYS:
            return f"the advisories of {ecosystem} were last synced more than {MAX_ADVISORY_AGE_DAYS} days ago"
        return None

    def _add_finding(self, use: _Use, found: Vulnerability) -> None:
        dependency = use.dependency
        remedy = f"fixed in {found.fixed}" if found.fixed else "no fix is known"
        self._result.add(
            Rule(found.id, found.cwe[:20], cves_in([found.id, *found.aliases]), found.details or None, found.url),
            (found.severity, found.severity_source),
            Place(use.path, dependency.line),
            f"{dependency.name} {dependency.version} ({remedy}): {found.summary or found.id}",
            code=dependency.normalized_name,
            package=Package(
                purl=use.purl or dependency.purl, name=dependency.name, version=dependency.version, fixed=found.fixed
            ),
            aliases=found.aliases,
            manifest=use.manifest,
        )

    def _list_unchecked(self, unchecked: list[tuple[_Use, Unchecked]]) -> None:
        for number, (use, why) in enumerate(unchecked):
            name = use.dependency.name[:200] if number < MAX_LISTED else "a further dependency"
            self._result.add_gap(f"{name} {why}", use.path, blocking=False)
        if counted := [(use, why) for use, why in unchecked if not self._excluded(use.path)]:
            use, why = counted[0]
            count = "1 dependency is" if len(counted) == 1 else f"{len(counted):,} dependencies are"
            self._result.notes.append(
                f"{count} unchecked against advisories. In {use.path}, {use.dependency.name[:200]} {why}. "
                "`sirius-tasks scans coverage` lists each."
            )


def _in_files(files: dict[str, list[Dependency]]) -> Iterable[_Use]:
    return (_Use(each, storable(name), storable(name)) for name, listed in files.items() for each in listed)
