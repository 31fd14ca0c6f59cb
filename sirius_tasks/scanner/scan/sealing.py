"""Turns what a scan found into its sealed result: redacted, cut to size, ordered, paged and hashed."""

import base64
from collections import Counter
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import count
from typing import Any

import msgspec
from msgspec.structs import replace

from sirius_tasks.core.ratings import web_link
from sirius_tasks.core.redaction import CUT_MARK, redact, redact_findings, redact_structure, rewrite_findings
from sirius_tasks.core.struct_texts import change_texts
from sirius_tasks.core.text import storable
from sirius_tasks.dependencies.sboms import halves
from sirius_tasks.scanner.formats.cyclonedx import sbom_too_large
from sirius_tasks.scanner.scan.examining import Examined
from sirius_tasks.scanner.scan.known_secrets import KnownSecrets
from sirius_tasks.scanner.service.spool import page_file
from sirius_tasks.schemas.evidence_enums import Severity
from sirius_tasks.schemas.reuse import Reusable, pack
from sirius_tasks.schemas.scanner_fields import MAX_NAME, MAX_PATH, digest_of, sha256
from sirius_tasks.schemas.scanner_finding import MAX_FINDING_BYTES, Finding, order_key
from sirius_tasks.schemas.scanner_manifest import (
    MAX_ARTIFACT_BYTES,
    MAX_PAGE_BYTES,
    Artifact,
    Coverage,
    GapStatus,
    Manifest,
    PageEntry,
    Summary,
    Unexamined,
    result_digest,
)
from sirius_tasks.schemas.scanner_request import Request
from sirius_tasks.schemas.traits import encode

MAX_HELP_BYTES = 2048
MAX_DETAIL_BYTES = 8192
_PAGE_BYTES = MAX_PAGE_BYTES // 2  # leaves room for the header, and keeps a worker's memory small
_BATCH = 2000
# These lose only the known secrets that look like keys, so that the password "admin" leaves admin/views.py alone.
_NAMES = ("tool", "rule", "severity_source", "path", "archive", "cwe", "cve", "package", "aliases", "host")

Write = Callable[[str, bytes], None]


def seal(request: Request, examined: Examined, write: Write) -> Manifest:
    """Writes the pages and artifacts, and returns their manifest. Empties the list of findings."""
    findings, secrets = examined.collection.findings, examined.collection.secrets
    summary = _summarize(examined)
    _redact(findings, secrets)
    findings.sort(key=order_key, reverse=True)
    pages = list(_write_pages(findings, write))
    artifacts = list(_write_artifacts(examined, write))
    coverage = examined.coverage
    gaps, unexamined = coverage.gaps, coverage.unexamined
    details = [text for tool in coverage.tools for text in (tool.detail, tool.version) if text]
    details += [*coverage.notes, *(each.reason for each in unexamined)]
    known = secrets.remove_from(map(storable, [*gaps, *details]))

    def clean(text: str) -> str:
        return _cut(redact(known.get(storable(text), storable(text))), MAX_DETAIL_BYTES)

    manifest = Manifest(
        run_id=request.run_id,
        request_digest=digest_of(request),
        result_digest="",
        artifacts_digest=digest_of(artifacts),
        complete=not gaps,
        gaps=[clean(gap) for gap in gaps],
        notes=[clean(note) for note in coverage.notes],
        unexamined=_clean_unexamined(unexamined, secrets, clean),
        outline=base64.b64encode(encode(examined.outline)).decode(),
        tools=[_clean_coverage(tool, clean) for tool in coverage.tools],
        summary=summary,
        pages=pages,
        artifacts=artifacts,
        history=examined.history,
        reusable=_reusable(examined.reuse.kept, secrets),
    )
    return replace(manifest, result_digest=result_digest(manifest))


def _summarize(examined: Examined) -> Summary:
    findings = [finding for finding in examined.collection.findings if not finding.marked]
    marked = Counter(finding.severity.value for finding in examined.collection.findings if finding.marked)
    skipped: Counter[str] = sum((result.skipped for result in examined.results), Counter())
    counts = Counter(finding.severity for finding in findings)
    return Summary(
        results=len(findings) + skipped.total(),
        findings=len(findings),
        secrets=sum(finding.secret for finding in findings),
        counts={severity: counts[severity] for severity in Severity},
        skipped=dict(skipped),
        marked=dict(marked),
        lowered=examined.lowered,
        files=examined.files,
        excluded_files=examined.excluded_files,
        spared_files=examined.reuse.spared_files,
    )


def _reusable(kept: Reusable, secrets: KnownSecrets) -> str | None:
    """Packs the kept results, without any file's that need redacting.

    A later scan may know other secrets, so they'd be of no use.
    """
    kept.drop_redacted(lambda findings: _redact(findings, secrets))
    return base64.b64encode(packed).decode() if (packed := pack(kept)) else None


def _redact(findings: list[Finding], secrets: KnownSecrets) -> None:
    if secrets:
        rewrite_findings(findings, secrets.remove_from, without=_NAMES)
        rewrite_findings(findings, lambda texts, code=False: secrets.remove_from(texts, names=True))
    for start in range(0, len(findings), _BATCH):
        redact_findings(findings[start : start + _BATCH])
    for each in findings:
        _bound_metadata(each)


def _bound_metadata(finding: Finding) -> None:
    # A character has at most four bytes, so most texts need no closer look.
    if len(finding.tool) * 4 > MAX_NAME:
        finding.tool = _cut(finding.tool, MAX_NAME)
    if len(finding.rule) * 4 > MAX_NAME:
        finding.rule = _cut(finding.rule, MAX_NAME)
    if finding.path and len(finding.path) * 4 > MAX_PATH:
        finding.path = _cut(finding.path, MAX_PATH)
    if finding.help and len(finding.help) * 4 > MAX_HELP_BYTES:
        finding.help = _cut(finding.help, MAX_HELP_BYTES)
    # Redaction can break a link: if a known password is "https", the scheme is gone. Drop such a link.
    if finding.help_url and (len(finding.help_url) > MAX_PATH or not web_link(finding.help_url)):
        finding.help_url = None
    finding.path = finding.path or None
    if finding.extras:
        change_texts([finding.extras], lambda text, limit: storable(text)[:limit] or None)


@lru_cache(maxsize=256)  # findings share their rule's help
def _cut(text: str, size: int) -> str:
    data = text[: size + 1].encode()
    if len(data) <= size:
        return text
    return data[: max(0, size - len(CUT_MARK))].decode(errors="ignore") + CUT_MARK


def _fitted(finding: Finding) -> bytes:
    """Encodes a finding, after cutting the longer of message and snippet until it fits."""
    # Keep 64 bytes free: the worker redacts again, and may replace text at the cut with a longer marker.
    limit = MAX_FINDING_BYTES - 64
    while len(data := msgspec.json.encode(finding)) > limit:
        finding.truncated = True
        if (extras := finding.extras) and len(msgspec.json.encode(extras)) > (
            limit - len(finding.traits or "")
        ) * 3 // 4:
            places = extras.other_locations
            finding.extras = replace(extras, other_locations=places[: len(places) * 3 // 4]) if places else None
            continue
        sizes = {name: len((getattr(finding, name) or "").encode()) for name in ("message", "snippet", "help")}
        name = max(sizes, key=sizes.__getitem__)
        size = min(limit, max(sizes[name] // 2, sizes[name] - (len(data) - limit)))
        setattr(finding, name, _cut(getattr(finding, name), size))
    return data


def _write_pages(last_first: list[Finding], write: Write) -> Iterator[PageEntry]:
    """Frees each finding as it is written, so that memory and spool do not both hold the whole scan."""
    ordinal = number = 0
    while last_first:
        first, size = ordinal, 0
        encoded: list[bytes] = []
        while last_first and size < _PAGE_BYTES:
            finding = last_first.pop()
            finding.ordinal = ordinal
            encoded.append(_fitted(finding))
            size += len(encoded[-1])
            ordinal += 1
        body = b"[%s]" % b",".join(encoded)
        write(page_file(number), body)
        number += 1
        yield PageEntry(first=first, count=len(encoded), size=len(body), digest=sha256(body))


def _write_artifacts(examined: Examined, write: Write) -> Iterator[Artifact]:
    sboms = [(result, result.sbom) for result in examined.results if result.sbom]
    numbers = count(1)
    for result, (document, raw_size, raw_digest, *_) in sboms:
        source = _cut(redact(result.source or "the tree"), MAX_PATH)
        known = examined.collection.secrets.remove_from(_texts(document), names=True)
        redacted = redact_structure(_replaced(document, known) if known else document)
        for clean in _encoded_sbom(redacted, result.source and source):
            name = "sbom.cdx.json" if (number := next(numbers)) == 1 else f"sbom-{number}.cdx.json"
            write(name, clean)
            yield Artifact(
                name=name,
                size=len(clean),
                digest=sha256(clean),
                tool=_cut(redact(result.tool), MAX_NAME),
                source=source,
                raw_size=raw_size,
                raw_digest=raw_digest,
            )


def _encoded_sbom(document: dict[str, Any], report: str | None) -> Iterator[bytes]:
    """The tree's own SBOM is split until each part is within the limit. A report's is refused."""
    if len(encoded := msgspec.json.encode(document)) <= MAX_ARTIFACT_BYTES:
        yield encoded
    elif report:
        raise sbom_too_large(f"The redacted SBOM of {report}")
    else:
        for half in halves(document):
            yield from _encoded_sbom(half, None)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)


def _replaced(value: Any, changed: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _replaced(inner, changed) for key, inner in value.items()}
    if isinstance(value, list):
        return [_replaced(inner, changed) for inner in value]
    return changed.get(value, value) if isinstance(value, str) else value


def _clean_coverage(tool: Coverage, clean: Callable[[str], str]) -> Coverage:
    return replace(
        tool,
        name=_cut(redact(tool.name), MAX_NAME),
        version=tool.version and _cut(clean(tool.version), MAX_NAME),
        source=tool.source and redact(tool.source),
        detail=tool.detail and clean(tool.detail),
    )


def _clean_unexamined(groups: list[Unexamined], secrets: KnownSecrets, clean: Callable[[str], str]) -> list[Unexamined]:
    known = secrets.remove_from((name for group in groups for name in (*group.paths, group.skip) if name), names=True)

    def path_of(name: str | None) -> str | None:
        return _cut(redact(known.get(name, name)), MAX_PATH) if name else None

    return [
        replace(
            group,
            tool=group.tool and _cut(redact(group.tool), MAX_NAME),
            reason=_cut(clean(group.reason), MAX_PATH),
            # A suggested skip holds a path. One of the policy must keep its name.
            skip=path_of(group.skip) if group.status is GapStatus.GAP else group.skip,
            paths=list(map(path_of, group.paths)),
        )
        for group in groups
    ]
