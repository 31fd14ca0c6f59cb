"""Reads CycloneDX JSON. The document becomes the scan's SBOM, with a finding per vulnerability and component."""

from collections.abc import Iterator
from urllib.parse import unquote

import msgspec
from msgspec import Struct

from sirius_tasks.core import ratings
from sirius_tasks.core.errors import Refused
from sirius_tasks.scanner.formats.documents import Report, check_depth
from sirius_tasks.scanner.scan.results import Begin, Place, Rule, Sbom
from sirius_tasks.schemas.evidence_enums import Severity
from sirius_tasks.schemas.scanner import MAX_ARTIFACT_BYTES, RANK

_SETTLED = frozenset({"not_affected", "resolved", "resolved_with_pedigree", "false_positive"})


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


class _Rating(Struct):
    severity: str | None = None
    score: float | str | None = None


class _Link(Struct):
    url: str | None = None
    id: str | None = None
    ref: str | None = None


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
    affects: list[_Link] | None = None


class _Bom(_Component):
    metadata: _Metadata | None = None
    vulnerabilities: list[_Vulnerability] | None = None


def sbom_too_large(name: str = "an SBOM") -> Refused:
    return Refused(f"{name} is over the limit of {MAX_ARTIFACT_BYTES >> 20} MiB for an artifact.", code="too_large")


def is_cyclonedx(report: Report) -> bool:
    return report.text_member("bomFormat") == "CycloneDX"


def read_cyclonedx(report: Report, begin: Begin) -> None:
    if report.raw_digest is None:
        raise sbom_too_large()
    # Decode the whole document, not only the parts read below: it is stored as the scan's SBOM.
    document = msgspec.json.decode(report.data)
    check_depth(report.data)
    bom = msgspec.convert(document, _Bom)
    metadata = bom.metadata or _Metadata()
    tools = list(_nested(metadata.tools))[1:] if isinstance(metadata.tools, _Component) else metadata.tools
    tool = tools[0] if tools else _Component()
    reading = begin(tool.name or "cyclonedx", None if tool.version is None else str(tool.version))
    reading.sbom = Sbom(document, report.raw_size, report.raw_digest)
    components = {each.ref: each for top in (bom, metadata.component) if top for each in _nested(top) if each.ref}
    for vulnerability in bom.vulnerabilities or []:
        rule, severity = _rule(vulnerability), _severity(vulnerability)
        state = vulnerability.analysis.state if vulnerability.analysis else None
        summary = vulnerability.description or vulnerability.detail
        for ref in dict.fromkeys(each.ref for each in vulnerability.affects or [_Link()]):
            # A BOM-Link, "urn:cdx:SERIAL/VERSION#REF", has the component's bom-ref as its fragment.
            local = unquote(ref.partition("#")[2]) if ref and ref.startswith("urn:cdx:") else None
            name = _name(components.get(ref or "") or components.get(local or "") or _Component(name=local or ref))
            message = rule.id + (f" in {name}" if name else "") + (f": {summary}" if summary else "")
            reading.add(rule, severity, Place(name), message, code=rule.id, skip=state if state in _SETTLED else None)


def _nested(component: _Component) -> Iterator[_Component]:
    yield component
    for inner in [*(component.components or []), *(component.services or [])]:
        yield from _nested(inner)


def _name(component: _Component) -> str | None:
    """The purl without qualifiers, else name and version. Qualifiers and bom-refs often differ between runs."""
    name = "/".join(filter(None, (component.group, component.name)))
    if name and component.version is not None:
        name += f"@{component.version}"
    return (component.purl or name).partition("?")[0] or None


def _rule(vulnerability: _Vulnerability) -> Rule:
    ids = [each for each in (vulnerability.id, *(link.id for link in vulnerability.references or [])) if each]
    links = [link.url for link in (vulnerability.source, *(vulnerability.advisories or [])) if link]
    return Rule(
        ids[0] if ids else "unknown",
        ratings.cwes_in(f"CWE-{number}" for number in vulnerability.cwes or []),
        ratings.cves_in(ids),
        vulnerability.recommendation or None,
        next(filter(None, map(ratings.web_link, links)), None),
    )


def _severity(vulnerability: _Vulnerability) -> tuple[Severity, str]:
    stated: list[Severity] = []
    for rating in vulnerability.ratings or []:
        if word := ratings.from_word(rating.severity):
            stated.append(word)
        elif (score := ratings.score_of(rating.score)) is not None:
            stated.append(ratings.from_score(score))
    return (min(stated, key=RANK.__getitem__), "highest rating") if stated else (Severity.MEDIUM, "no rating")
