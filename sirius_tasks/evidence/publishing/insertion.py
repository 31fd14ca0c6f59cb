"""Writes a scan's findings with COPY, a page at a time, and counts them on the way."""

import io
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
from psycopg2.errors import UniqueViolation
from sqlalchemy import text
from sqlalchemy.orm import Session

from sirius_tasks.evidence.findings.counts import CountKey, Tally
from sirius_tasks.evidence.models import Scan
from sirius_tasks.evidence.policy.exclusions import Exclusions
from sirius_tasks.evidence.publishing.scanner_client import BadResult
from sirius_tasks.schemas.evidence import Exclusion
from sirius_tasks.schemas.scanner import RANK, Finding

_NULL = "\\N"
_FLAGS = {True: "t", False: "f", None: _NULL}
_COPY = """
    COPY sirius_tasks.findings (
        id, scan_number, line, end_line, start_column, exclusion, secret, truncated, severity, fingerprint,
        tool, rule, path, severity_source, message, snippet, cwe, cve, help, help_url, new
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
        self._session, self._baseline = session, baseline
        self._first_id, self._number = scan.first_id, scan.number
        self.exclusions = Exclusions(exclusions)
        self.tally: Tally = Counter()

    def prepare(self, findings: list[Finding]) -> Batch:
        """Takes findings that are verified and redacted. It leaves the session alone, so any thread may call it."""
        first_id, number, match = self._first_id, self._number, self.exclusions.match
        excluded = [match(f.rule, f.path) for f in findings] if self.exclusions.matched else [None] * len(findings)
        lines = [
            f"{first_id + f.ordinal}\t{number}\t{f.line or _NULL}\t{f.end_line or _NULL}\t{f.column or _NULL}\t"
            f"{_NULL if exclusion is None else exclusion}\t{_FLAGS[f.secret]}\t{_FLAGS[f.truncated]}\t"
            f"{f.severity}\t{f.fingerprint}\t{_text(f.tool)}\t{_text(f.rule)}\t{_text(f.path)}\t"
            f"{_text(f.severity_source)}\t{_text(f.message)}\t{_text(f.snippet)}\t{_json(f.cwe)}\t{_json(f.cve)}\t"
            f"{_text(f.help)}\t{_text(f.help_url)}"
            for f, exclusion in zip(findings, excluded, strict=True)
        ]
        return Batch(findings, excluded, lines)

    def add(self, batch: Batch) -> None:
        flags = self._new(batch.findings, self._baseline) if self._baseline else [None] * len(batch.lines)
        rows = zip(batch.findings, batch.exclusions, flags, strict=True)
        standings = Counter([(f.severity, "open", f.secret, exclusion is not None, new) for f, exclusion, new in rows])
        self.tally.update({CountKey(*standing): count for standing, count in standings.items()})
        data = "".join([f"{line}\t{_FLAGS[new]}\n" for line, new in zip(batch.lines, flags, strict=True)]).encode()
        try:
            # In one piece: between two pieces, this thread would wait for the interpreter lock.
            self._session.connection().connection.cursor().copy_expert(_COPY, io.BytesIO(data), size=len(data))
        except UniqueViolation:
            raise BadResult("a fingerprint comes twice") from None

    def _new(self, findings: list[Finding], baseline: Scan) -> list[bool]:
        """A finding that has become more severe, or a secret, is not the one that the baseline let through."""
        wanted = {"number": baseline.number, "fingerprints": [each.fingerprint for each in findings]}
        known = {fingerprint: rest for fingerprint, *rest in self._session.execute(_IN_BASELINE, wanted)}

        def is_new(finding: Finding) -> bool:
            if finding.fingerprint not in known:
                return True
            severity, secret = known[finding.fingerprint]
            return bool(RANK[finding.severity] < RANK[severity] or finding.secret > secret)

        return list(map(is_new, findings))


def _text(value: str | None) -> str:
    if value is None:
        return _NULL
    return value.replace("\\", "\\\\").replace("\n", "\\n").replace("\r", "\\r").replace("\t", "\\t")


def _json(values: list[str]) -> str:
    return msgspec.json.encode(values).decode().replace("\\", "\\\\") if values else "[]"
