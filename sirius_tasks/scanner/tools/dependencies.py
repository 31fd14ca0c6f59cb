"""Two tools that run inside the scan's process: `cyclonedx-bom` makes a tree's SBOM, and `advisories` checks it."""

import importlib.metadata
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from sirius_tasks.core.ratings import cves_in
from sirius_tasks.core.text import storable
from sirius_tasks.dependencies.inventory import Inventory, declaring_files, take_inventory
from sirius_tasks.dependencies.locking import Usage, usage_of
from sirius_tasks.dependencies.matching import IndexFile, Matcher, Vulnerability
from sirius_tasks.dependencies.packages import Dependency, Unchecked
from sirius_tasks.dependencies.sboms import Bom, Component, components_of, write_bom
from sirius_tasks.scanner.config import ToolConfig
from sirius_tasks.scanner.scan.results import Place, Rule, Sbom, ToolResult
from sirius_tasks.scanner.scan.trees import Tree
from sirius_tasks.scanner.tools.tool import Tool
from sirius_tasks.schemas.coverage import DEPENDENCIES
from sirius_tasks.schemas.scanner_fields import sha256
from sirius_tasks.schemas.scanner_finding import Package
from sirius_tasks.schemas.scanner_request import MAX_ADVISORY_AGE_DAYS, DataPart

MAX_LISTED = 5000

_REPAIR = "Fix the files"
_SYNC = "Run: sirius-tasks advisories sync"
# Package URL types that have public advisories, which other scanners match and we do not.
_OTHER_ECOSYSTEMS = frozenset({"alpm", "apk", "deb", "rpm", "hex", "pub", "swift", "cran", "hackage", "conan"})
# The reasons for which an unchecked dependency is no gap. A folder is the project's own code.
_NOTES = (Unchecked.PATH, Unchecked.NO_TOOLCHAIN, Unchecked.UNKNOWN_ECOSYSTEM, Unchecked.ODD_ADVISORY)
_NO_RELEASE = (Unchecked.REMOTE, Unchecked.ARCHIVE, Unchecked.BRANCH, Unchecked.ODD_VERSION)
_WITH_SBOM = "and give that SBOM with the folder: sirius-tasks scan ."
_FIXES = {
    "pypi": "Commit a lock file, from `uv lock` or your own package manager",
    "npm": "Commit a lock file, from `npm install --package-lock-only` or your own package manager",
    "golang": "Run `go mod tidy -go=1.17`, and commit go.mod",
    "cargo": "Commit a lock file, from `cargo generate-lockfile`",
    "gem": "Commit a lock file, from `bundle lock`",
    "composer": "Commit a lock file, from `composer update --no-install`",
    "maven": "Run `mvn org.cyclonedx:cyclonedx-maven-plugin:makeAggregateBom -DincludeTestScope=true`, "
    f"{_WITH_SBOM} target/bom.json",
    "nuget": "Commit lock files, from `dotnet restore --use-lock-file`",
}
_OTHER_FIX = f"Run a scanner that checks them, as `grype dir:. -o cyclonedx-json > bom.json`, {_WITH_SBOM} bom.json"


def _lock_files(tree: Tree) -> dict[str, str]:
    return {name: name for name in declaring_files(tree.files)}


SBOM_TOOL = Tool("cyclonedx-bom", ToolConfig(), _lock_files, in_process=True)
ADVISORIES_TOOL = Tool("advisories", ToolConfig(), _lock_files, in_process=True)


class _Listing(NamedTuple):
    sbom: Sbom
    components: list[Component] | msgspec.ValidationError


class _Use(NamedTuple):
    dependency: Dependency
    path: str
    manifest: str  # what identifies the finding. Empty for an SBOM, whose name often changes from build to build
    purl: str | None = None
    stated: frozenset[str] = frozenset()  # the vulnerabilities that its SBOM rates or rules out for it
    is_matched: bool = False  # by the tool that made its SBOM. What we can't check of it is then no gap

    def package(self, fixed: str | None = None) -> Package:
        it = self.dependency
        return Package(purl=self.purl or it.purl, name=it.name, version=it.version, fixed=fixed)


class _Unchecked(NamedTuple):
    path: str
    subject: str  # empty for a whole file
    why: str
    is_gap: bool  # unless it belongs to examples, docs or tests


class Declared(NamedTuple):
    """What a scan's tree and SBOMs say that the project uses."""

    inventory: Inventory
    usage: Usage
    to_check: dict[str, _Listing]  # SBOMs, by name


def read_dependencies(tree: Tree, reports: Iterable[ToolResult], *, has_advisories: bool) -> Declared:
    """An SBOM that another tool has matched is checked too, if we have advisories: it may be old, or list only some."""
    listed: list[Component] = []
    to_check: dict[str, _Listing] = {}
    for name, sbom in ((each.source or each.tool, each.sbom) for each in reports if each.sbom):
        components: list[Component] | msgspec.ValidationError
        try:
            components = list(components_of(msgspec.convert(sbom.document, Bom)))
            # What is neither checked nor a gap can't stand in for a file of the tree.
            known = (it for it in components if it.dependency.ecosystem or it.purl_type in _OTHER_ECOSYSTEMS)
            listed += components if sbom.is_matched else known
        except msgspec.ValidationError as error:
            components = error
        if has_advisories or not sbom.is_matched:
            to_check[name] = _Listing(sbom, components)
    inventory = take_inventory(tree.files)
    return Declared(inventory, usage_of(inventory, listed), to_check)


def make_sbom(result: ToolResult, declared: Declared) -> None:
    inventory, usage = declared.inventory, declared.usage
    result.version = importlib.metadata.version("sirius-tasks")
    result.files = len(usage.used) + len(inventory.unreadable)
    if not result.files:
        result.outcome = "not_applicable"
        return
    for name, reason in inventory.unreadable.items():
        result.add_gap(reason, storable(name), skip=DEPENDENCIES, fix=_REPAIR, blocking=not inventory.is_aside(name))
    document = write_bom({storable(name): each for name, each in usage.used.items()}, "sirius-tasks", result.version)
    raw = msgspec.json.encode(document)
    result.sbom = Sbom(document, len(raw), sha256(raw))


def lists_only_components(result: ToolResult) -> bool:
    """Whether the report is an SBOM that no tool has matched against advisories."""
    return result.sbom is not None and not result.sbom.is_matched


class AdvisoryCheck:
    """Fills the result of `advisories`: a finding for each match, and a gap for all that could not be checked."""

    def __init__(self, result: ToolResult, parts: list[tuple[DataPart, Path]], excluded: Callable[[str], bool]) -> None:
        self._result, self._parts, self._excluded = result, parts, excluded

    def run(self, declared: Declared, *, unreadable_is_reported: bool) -> None:
        result, (inventory, usage, sboms) = self._result, declared
        result.files = len({*usage.used, *usage.unread, *inventory.unreadable}) + len(sboms)
        if not result.files:
            result.outcome = "not_applicable"
        for name, reason in inventory.unreadable.items():
            blocking = not unreadable_is_reported and not inventory.is_aside(name)
            result.add_gap(reason, storable(name), skip=DEPENDENCIES, fix=_REPAIR, blocking=blocking)
        unchecked = [_Unchecked(name, "", reason, True) for name, reason in usage.unread.items()]
        checked: dict[tuple[str, str, bool], None] = {}
        reported: set[tuple[object, str]] = set()  # a release that several SBOMs list gives one finding
        with Matcher(IndexFile(part.name, file, bool(part.covers)) for part, file in self._parts) as matcher:
            for use in self._uses(declared):
                dependency, assessment = use.dependency, matcher.assess(use.dependency)
                for found in assessment.vulnerabilities:
                    key = _release(dependency), found.id
                    if use.manifest or (key not in reported and use.stated.isdisjoint(found.ids)):
                        reported.add(key)
                        self._add_finding(use, found)
                if (why := assessment.unchecked) and not use.is_matched:
                    is_gap = matcher.has_advisories(dependency) if why is Unchecked.ODD_VERSION else why not in _NOTES
                    unchecked.append(_Unchecked(use.path, dependency.name, why, is_gap))
                # What its SBOM has a statement on was looked at, so it is no gap if we lack its ecosystem's advisories.
                if dependency.ecosystem and dependency.version and not use.stated:
                    checked[use.path, dependency.ecosystem.name, use.is_matched] = None
                    result.checked += [(storable(use.manifest), use.package())] if use.manifest else []
        for name, exact in usage.unlocked.items():
            subjects = (f"what gets installed with {each.name} {each.version}" for each in exact)
            unchecked += [_Unchecked(name, subject, Unchecked.NOT_LOCKED, True) for subject in subjects]
        for path, ecosystem, is_matched in checked:
            if uncovered := self._why_not_covered(ecosystem):
                blocking = not is_matched and (path not in inventory.manifests or not inventory.is_aside(path))
                result.add_gap(uncovered, storable(path), skip=DEPENDENCIES, fix=_SYNC, blocking=blocking)
        self._list_unchecked(unchecked, inventory)

    def _uses(self, declared: Declared) -> Iterator[_Use]:
        in_tree = [_Use(each, name, name) for name, listed in declared.usage.used.items() for each in listed]
        yield from in_tree
        listed = [use for source, listing in declared.to_check.items() for use in self._in_sbom(source, listing)]
        if not listed:
            return
        known = {_release(use.dependency) for use in in_tree}
        # A package without a version is settled where another entry has one.
        known |= {(*_release(use.dependency)[:2], None) for use in (*in_tree, *listed) if use.dependency.version}
        yield from (use for use in dict.fromkeys(listed) if _release(use.dependency) not in known)

    def _in_sbom(self, source: str, listing: _Listing) -> Iterator[_Use]:
        sbom, components = listing
        if isinstance(components, msgspec.ValidationError):
            reason = f"has components that can't be read: {components}"
            self._result.add_gap(reason, source, blocking=not sbom.is_matched)
            return
        for it in components:
            if it.purl_type not in _OTHER_ECOSYSTEMS:
                stated = frozenset(sbom.stated.get(it.purl or "", ()))
                yield _Use(it.dependency, source, "", it.purl, stated, sbom.is_matched)
            elif not sbom.is_matched:
                reason = f"no advisories cover its {it.purl_type} packages"
                self._result.add_gap(
                    reason, source, skip=DEPENDENCIES, fix="Give an SBOM that lists its vulnerabilities"
                )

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
            Place(storable(use.path), dependency.line),
            f"{dependency.name} {dependency.version} ({remedy}): {found.summary or found.id}",
            code=dependency.normalized_name,
            package=use.package(found.fixed),
            aliases=found.aliases,
            manifest=storable(use.manifest),
        )

    def _list_unchecked(self, unchecked: list[_Unchecked], inventory: Inventory) -> None:
        """Records each unchecked dependency as a gap or a note. Only so many are listed by name, but every file is."""
        aside = set(filter(inventory.is_aside, {each.path for each in unchecked}))
        noted = []
        for number, (path, subject, why, is_gap) in enumerate(sorted(unchecked, key=lambda it: not it.is_gap)):
            reason = f"{subject[:200] if number < MAX_LISTED or not subject else 'a further dependency'} {why}".strip()
            if is_gap and path not in aside:
                self._result.add_gap(reason, storable(path), skip=DEPENDENCIES, fix=_fix(inventory, path, why))
                continue
            self._result.add_gap(reason, storable(path), blocking=False)
            if not self._excluded(path):
                noted.append(f"In {path}, {reason}" if subject else f"{path} {reason}")
        if noted:
            count = "1 dependency is" if len(noted) == 1 else f"{len(noted):,} dependencies are"
            self._result.notes.append(
                f"{count} unchecked against advisories. {noted[0]}. `sirius-tasks scans coverage` lists each."
            )


def _release(dependency: Dependency) -> tuple[object, str, str | None]:
    return dependency.ecosystem, dependency.normalized_name, dependency.version


def _fix(inventory: Inventory, path: str, why: str) -> str:
    kind = inventory.kinds.get(path)
    if why in _NO_RELEASE:
        return "Depend on a numbered release, or give an SBOM that says which release it is"
    if kind is None:
        return "Make the SBOM from a resolved build, so that it has each version"
    if path in inventory.manifests and inventory.manifests[path].fault:
        return _REPAIR
    if why == Unchecked.OUTSIDE_TREE:
        return "Scan a folder that has the included file too"
    if why == Unchecked.CONDA or not (kind.lock or kind.manifest or kind.fix):
        return _OTHER_FIX
    return kind.fix or _FIXES[kind.ecosystem]
