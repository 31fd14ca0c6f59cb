"""Reads CycloneDX JSON. The document becomes the scan's SBOM, with a finding per vulnerability and component."""

import re
from collections.abc import Collection, Iterable, Iterator
from urllib.parse import unquote

import msgspec
from msgspec import Struct

from sirius_tasks.core import ratings
from sirius_tasks.core.errors import Refused
from sirius_tasks.core.redaction import MAX_TEXT, clip
from sirius_tasks.scanner.formats.documents import MAX_SHARED_TEXT, Report, check_depth
from sirius_tasks.scanner.formats.oddities import TolerantDecoder
from sirius_tasks.scanner.formats.packages import advisory_ids, package_of
from sirius_tasks.scanner.scan.results import Begin, Place, Rule, Sbom
from sirius_tasks.schemas.evidence_enums import Severity
from sirius_tasks.schemas.scanner_fields import MAX_NAME, MAX_PATH
from sirius_tasks.schemas.scanner_finding import Package
from sirius_tasks.schemas.scanner_manifest import MAX_ARTIFACT_BYTES

_SETTLED = frozenset({"not_affected", "resolved", "resolved_with_pedigree", "false_positive"})
# These rate how likely or how urgent an attack is, not how severe.
_NO_SEVERITY = re.compile(r"(?i)epss|\bkev\b|known exploited|ssvc")
_NO_RATING = "no rating"
_SHORTEST_DESCRIPTION = 200
_DECODER = TolerantDecoder(decisive=frozenset({"vulnerabilities", "ratings", "severity", "score", "affects"}))


class _Component(Struct):
    ref: str | None = msgspec.field(default=None, name="bom-ref")
    group: str | None = None
    name: str | None = None
    version: str | int | float | None = None
    purl: str | None = None
    components: "list[_Component] | None" = None
    services: "list[_Component] | None" = None


class _Metadata(Struct):
    component: _Component | None = None
    tools: list[_Component] | _Component | None = None  # a list until version 1.4


class _Link(Struct):
    url: str | None = None
    id: str | None = None
    name: str | None = None


class _Rating(Struct):
    severity: str | None = None
    score: float | str | None = None
    vector: str | None = None
    method: str | None = None
    source: _Link | None = None


class _Version(Struct):
    version: str | int | float | None = None
    status: str | None = None


class _Affected(Struct):
    ref: str | None = None
    versions: list[_Version] | None = None


class _Analysis(Struct):
    state: str | None = None


class _Vulnerability(Struct):
    id: str | None = None
    source: _Link | None = None
    references: list[_Link] | None = None
    advisories: list[_Link] | None = None
    ratings: list[_Rating] | None = None
    cwes: list[int | str] | None = None
    description: str | None = None
    detail: str | None = None
    recommendation: str | None = None
    analysis: _Analysis | None = None
    affects: list[_Affected] | None = None


class _Bom(_Component):
    metadata: _Metadata | None = None
    vulnerabilities: list[_Vulnerability] | None = None


def sbom_too_large(name: str = "an SBOM") -> Refused:
    return Refused(f"{name} is over the limit of {MAX_ARTIFACT_BYTES >> 20} MiB for an artifact.", code="too_large")


def is_cyclonedx(report: Report) -> bool:
    return report.text_member("bomFormat").strip().lower() == "cyclonedx"


def read_cyclonedx(report: Report, begin: Begin) -> None:
    if report.raw_digest is None:
        raise sbom_too_large()
    check_depth(report.data)
    bom = _DECODER.decode(report.data, _Bom)
    metadata = bom.metadata or _Metadata()
    tools = list(_nested(metadata.tools))[1:] if isinstance(metadata.tools, _Component) else metadata.tools
    tool = tools[0] if tools else _Component()
    reading = begin(clip(tool.name or "cyclonedx", MAX_NAME), None if tool.version is None else str(tool.version))
    is_matched, stated = False, dict[str, set[str]]()
    components = _Components(each for top in (bom, metadata.component) if top for each in _nested(top))
    for vulnerability in bom.vulnerabilities or []:
        rule, severity = _rule(vulnerability), _severity(vulnerability)
        state = vulnerability.analysis.state if vulnerability.analysis else None
        affects: dict[str | None, list[_Version]] = {}
        for each in vulnerability.affects or [_Affected()]:
            affects.setdefault(each.ref, []).extend(each.versions or [_Version()])
        # Each finding gets a copy of the description, so the more findings, the shorter. The SBOM keeps it whole.
        room = max(_SHORTEST_DESCRIPTION, MAX_TEXT // len(affects))
        summary = clip(vulnerability.description or vulnerability.detail or "", room)
        aliases = advisory_ids([link.id or "" for link in vulnerability.references or []])
        absent = components.absent(affects.keys())
        for ref, versions in affects.items():
            component = components.find(ref)
            name = _name(component)
            message = rule.id + (f" in {name}" if name else "") + (f": {summary}" if summary else "")
            skip = state if state in _SETTLED else None
            if not skip and (ref in absent or _is_unaffected(component, versions)):
                skip = "unaffected"
            is_matched |= not skip
            if name and (skip or severity[1] != _NO_RATING):  # our advisories may have the rating that it lacks
                stated.setdefault(name.partition("#")[0], set()).update((rule.id, *aliases))
            package = _package(component)
            reading.add(
                rule,
                severity,
                Place(name),
                message,
                code=rule.id,
                skip=skip,
                package=package,
                aliases=aliases,
                manifest="",
            )
    document = msgspec.json.decode(report.data)
    reading.sbom = Sbom(document, report.raw_size, report.raw_digest, is_matched, stated)


class _Components:
    def __init__(self, components: Iterable[_Component]) -> None:
        self._by_ref = {each.ref: each for each in components if each.ref}
        self._unversioned = {(each.purl or "").rpartition("@")[0] for each in self._by_ref.values()} - {""}

    def find(self, ref: str | None) -> _Component:
        # A BOM-Link, "urn:cdx:SERIAL/VERSION#REF", has the component's bom-ref as its fragment.
        local = unquote(ref.partition("#")[2]) if ref and ref.startswith("urn:cdx:") else None
        return self._by_ref.get(ref or "") or self._by_ref.get(local or "") or _Component(name=local or ref)

    def absent(self, refs: Collection[str | None]) -> set[str]:
        """The refs to packages that the document does not have.

        osv-scanner lists every package of an advisory by its purl without a version, installed or not.
        """
        if self._unversioned.isdisjoint(refs):
            return set()
        purls = (ref for ref in refs if ref and ref.startswith("pkg:") and "@" not in ref.rpartition("/")[2])
        return {ref for ref in purls if ref not in self._unversioned and ref not in self._by_ref}


def _package(component: _Component) -> Package | None:
    if package := package_of(component.purl or component.name or ""):
        return package
    name = "/".join(part[:MAX_NAME] for part in (component.group, component.name) if part)
    return Package(name=name, version=str(component.version or "")[:MAX_NAME] or None) if name else None


def _is_unaffected(component: _Component, versions: list[_Version]) -> bool:
    """Whether the component's own version is listed as unaffected. Tools also list the version with the fix so."""
    own = str(component.version or unquote((_name(component) or "").rpartition("/")[2].partition("@")[2]))
    statuses = {each.status for each in versions if not own or str(each.version) == own}
    return statuses == {"unaffected"}


def _nested(component: _Component) -> Iterator[_Component]:
    yield component
    for inner in [*(component.components or []), *(component.services or [])]:
        yield from _nested(inner)


def _name(component: _Component) -> str | None:
    """The purl without qualifiers, else name and version. Qualifiers and bom-refs often differ between runs."""
    name = "/".join(part[:MAX_PATH] for part in (component.group, component.name) if part)
    if name and component.version is not None:
        name += f"@{str(component.version)[:MAX_PATH]}"
    return clip(component.purl or name, MAX_PATH).partition("?")[0] or None


def _rule(vulnerability: _Vulnerability) -> Rule:
    ids = [each for each in (vulnerability.id, *(link.id for link in vulnerability.references or [])) if each]
    links = [link.url for link in (vulnerability.source, *(vulnerability.advisories or [])) if link]
    return Rule(
        clip(ids[0], MAX_NAME) if ids else "unknown",
        ratings.cwes_in(f"CWE-{number}" for number in vulnerability.cwes or []),
        ratings.cves_in(ids),
        clip(vulnerability.recommendation or "", MAX_SHARED_TEXT) or None,
        next((link for link in map(ratings.web_link, links) if link and len(link) <= MAX_PATH), None),
    )


def _severity(vulnerability: _Vulnerability) -> tuple[Severity, str]:
    highest = ratings.highest(map(_rated, vulnerability.ratings or []))
    return (highest, "highest rating") if highest else (Severity.MEDIUM, _NO_RATING)


def _rated(rating: _Rating) -> Severity | None:
    if _NO_SEVERITY.search(f"{rating.method} {rating.source and rating.source.name}"):
        return None
    if word := ratings.from_word(rating.severity):
        return word
    method, score = (rating.method or "").upper(), ratings.cvss_score(rating.score)
    # OWASP's scale is not that of CVSS. Without a named method, a number up to 1 is a probability or a flag.
    if score and not method.startswith("CVSS") and (method == "OWASP" or score <= 1):
        score = None
    score = score or ratings.score_of_vector(rating.vector)
    return None if score is None else ratings.from_score(score)
