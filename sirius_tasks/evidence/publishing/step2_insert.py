"""Step 2 of a publication: locks the scan, and inserts its verified findings with COPY, without committing."""

import io
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import msgspec
from psycopg2.errors import UniqueViolation
from sqlalchemy import exists, or_, select, text
from sqlalchemy.orm import Session

from sirius_tasks.core.errors import Conflict
from sirius_tasks.evidence.access import lock_scan
from sirius_tasks.evidence.findings.counts import CountKey, Counts
from sirius_tasks.evidence.models import Artifact, Scan
from sirius_tasks.evidence.models import Finding as FindingRow
from sirius_tasks.evidence.policy.exclusions import Exclusions
from sirius_tasks.evidence.publishing.scanner_client import BadResult, RemoteRun
from sirius_tasks.evidence.publishing.step1_bind import SealedResult
from sirius_tasks.evidence.publishing.verification import verified_pages
from sirius_tasks.evidence.scan_settings import ScanSettings, settings_of
from sirius_tasks.jobs import Run
from sirius_tasks.schemas.evidence import Exclusion
from sirius_tasks.schemas.evidence_enums import TriageState
from sirius_tasks.schemas.scanner import RANK, Finding

Item = TypeVar("Item")

_NULL = "\\N"
_FLAGS = {True: "t", False: "f", None: _NULL}
_COPY = """
    COPY sirius_tasks.findings (
        id, scan_number, line, end_line, start_column, exclusion, secret, truncated, severity, fingerprint,
        tool, rule, path, severity_source, message, snippet, cwe, cve, help, help_url, extras, new
    ) FROM STDIN
"""
# The limit keeps this one probe per fingerprint, whatever the planner believes of the baseline's size.
_IN_BASELINE = text("""
    SELECT known.* FROM unnest(:fingerprints) AS wanted, LATERAL (
        SELECT fingerprint, severity, secret FROM sirius_tasks.findings
        WHERE scan_number = :number AND fingerprint = wanted LIMIT 1
    ) known
""")


@dataclass(frozen=True)
class Batch:
    findings: list[Finding]
    exclusions: Sequence[int | None]
    lines: list[str]  # for COPY, all but the last column


class Insertion:
    def __init__(self, session: Session, scan: Scan, exclusions: Sequence[Exclusion], baseline: Scan | None) -> None:
        self._session, self.scan, self.baseline = session, scan, baseline
        self._first_id, self._number = scan.first_id, scan.number
        self.exclusions = Exclusions(exclusions)
        self.counts: Counts = Counter()

    def prepare(self, findings: list[Finding]) -> Batch:
        """Takes findings that are verified and redacted. It leaves the session alone, so any thread may call it."""
        first_id, number, match = self._first_id, self._number, self.exclusions.match
        excluded = [match(f.rule, f.path) for f in findings] if self.exclusions.matched else [None] * len(findings)
        lines = [
            f"{first_id + f.ordinal}\t{number}\t{f.line or _NULL}\t{f.end_line or _NULL}\t{f.column or _NULL}\t"
            f"{_NULL if exclusion is None else exclusion}\t{_FLAGS[f.secret]}\t{_FLAGS[f.truncated]}\t"
            f"{f.severity}\t{f.fingerprint}\t{_text(f.tool)}\t{_text(f.rule)}\t{_text(f.path)}\t"
            f"{_text(f.severity_source)}\t{_text(f.message)}\t{_text(f.snippet)}\t{_json(f.cwe)}\t{_json(f.cve)}\t"
            f"{_text(f.help)}\t{_text(f.help_url)}\t{_json(f.extras) if f.extras else _NULL}"
            for f, exclusion in zip(findings, excluded, strict=True)
        ]
        return Batch(findings, excluded, lines)

    def add(self, batch: Batch) -> None:
        flags = self._new(batch.findings, self.baseline) if self.baseline else [None] * len(batch.lines)
        rows = zip(batch.findings, batch.exclusions, flags, strict=True)
        keys = Counter(
            [(f.severity, TriageState.OPEN, f.secret, exclusion is not None, new) for f, exclusion, new in rows]
        )
        self.counts.update({CountKey(*key): count for key, count in keys.items()})
        data = "".join([f"{line}\t{_FLAGS[new]}\n" for line, new in zip(batch.lines, flags, strict=True)]).encode()
        try:
            # Send it as one block. Between blocks, this thread would have to wait for the GIL.
            self._session.connection().connection.cursor().copy_expert(_COPY, io.BytesIO(data), size=len(data))
        except UniqueViolation:
            raise BadResult("a fingerprint comes twice") from None

    def _new(self, findings: list[Finding], baseline: Scan) -> list[bool]:
        """A finding is new if the baseline lacks it, or if it has since become more severe or a secret."""
        wanted = {"number": baseline.number, "fingerprints": [each.fingerprint for each in findings]}
        known = {fingerprint: rest for fingerprint, *rest in self._session.execute(_IN_BASELINE, wanted)}

        def is_new(finding: Finding) -> bool:
            if finding.fingerprint not in known:
                return True
            severity, secret = known[finding.fingerprint]
            return bool(RANK[finding.severity] < RANK[severity] or finding.secret > secret)

        return list(map(is_new, findings))


def insert_findings(run: Run, remote: RemoteRun, result: SealedResult) -> Insertion:
    scan = _lock_empty_scan(run)
    scan.ref, scan.commit = scan.ref or result.binding.ref, result.binding.commit or scan.commit
    settings = settings_of(scan)
    insertion = Insertion(run.session, scan, settings.exclusions, _baseline(run.session, scan, settings))
    for batch in _one_ahead(map(insertion.prepare, verified_pages(remote, result.manifest, result.cursor))):
        insertion.add(batch)
        run.progress(insertion.counts.total(), result.manifest.summary.findings, "storing findings")
    return insertion


def _lock_empty_scan(run: Run) -> Scan:
    scan = lock_scan(run.session, run.run_id)
    has_evidence = or_(exists().where(scan.holds(FindingRow.id)), exists().where(Artifact.scan_id == scan.id))
    if scan.published_at or run.session.scalar(select(has_evidence)):
        raise Conflict(
            f"The scan {scan.id} already has evidence, which is never replaced. Submit a new scan.",
            code="scan_evidence_conflict",
        )
    return scan


def _baseline(session: Session, scan: Scan, settings: ScanSettings) -> Scan | None:
    if settings.baseline is None or settings.is_own_baseline(scan.ref):
        return None
    return session.get(Scan, settings.baseline)


def _one_ahead(items: Iterator[Item]) -> Iterator[Item]:
    """Fetches, checks and encodes the next page while PostgreSQL stores this one."""
    pool = ThreadPoolExecutor(1)
    try:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item
    finally:
        pool.shutdown(wait=False)


def _text(value: str | None) -> str:
    if value is None:
        return _NULL
    return value.replace("\\", "\\\\").replace("\n", "\\n").replace("\r", "\\r").replace("\t", "\\t")


def _json(values: object) -> str:
    return msgspec.json.encode(values).decode().replace("\\", "\\\\") if values else "[]"
