"""A scan as a SARIF, JSON or CSV file, streamed from one snapshot."""

import csv
import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from uuid import UUID

import msgspec
from sqlalchemy import ColumnElement, Engine
from sqlalchemy.orm import Session

from sirius_tasks.core.access import Principal
from sirius_tasks.core.text import printable
from sirius_tasks.evidence.access import ScanName, find_scan, require_published
from sirius_tasks.evidence.exports import github, sarif
from sirius_tasks.evidence.findings.listing import ROWS, FindingView, read_in_order, views
from sirius_tasks.evidence.findings.marks import MARKED_ROWS
from sirius_tasks.evidence.models import Finding, MarkedResult, Scan
from sirius_tasks.evidence.scans import ScanSummary, summarize
from sirius_tasks.schemas.evidence import ScanSchema

BATCH = 500
CSV_COLUMNS = (
    *("id", "severity", "state", "tool", "rule", "path", "line", "message", "snippet", "secret", "cwe", "cve"),
    *("help_url", "fingerprint", "reason", "triaged_by", "triaged_at", "excluded", "new", "counting", "revision"),
    "mark",
)

Batches = Iterator[list[FindingView]]


@dataclass(frozen=True)
class Export:
    filename: str
    media_type: str
    chunks: Iterator[bytes]  # reads through a connection of its own, so it outlives the session


def export_scan(session: Session, principal: Principal, scan_name: ScanName, format: str) -> Export:
    scan = require_published(find_scan(session, principal, scan_name))
    media_type, write = _FORMATS[format]
    suffix = "github.sarif" if format == "github" else format
    return Export(f"scan-{scan.number}.{suffix}", media_type, _stream(session.get_bind().engine, scan.id, write))


def _stream(
    engine: Engine, scan_id: UUID, write: Callable[[Session, Scan, ScanSummary], Iterator[bytes]]
) -> Iterator[bytes]:
    with Session(engine.execution_options(isolation_level="REPEATABLE READ")) as session:
        scan = session.get_one(Scan, scan_id)
        read_in_order(session)
        yield from write(session, scan, summarize(session, [scan])[0])


def _batches(session: Session, scan: Scan, *where: ColumnElement[bool]) -> Batches:
    query = ROWS.where(scan.holds(Finding.id), *where).execution_options(yield_per=BATCH)
    return (list(views(scan, rows)) for rows in session.execute(query).partitions())


def _marks(session: Session, scan: Scan, *where: ColumnElement[bool]) -> Batches:
    query = MARKED_ROWS.where(scan.holds(MarkedResult.id), *where).execution_options(yield_per=BATCH)
    for rows in session.execute(query).partitions():
        yield list(views(scan, rows))


def _json(session: Session, scan: Scan, summary: ScanSummary) -> Iterator[bytes]:
    yield b'{"scan":%b' % msgspec.json.encode(ScanSchema().dump(summary))
    for name, read in ((b"findings", _batches), (b"marks", _marks)):
        yield b',"%b":[' % name
        for index, batch in enumerate(read(session, scan)):
            yield b"," * bool(index) + msgspec.json.encode(batch)[1:-1]
        yield b"]"
    yield b"}\n"


def _sarif(session: Session, scan: Scan, summary: ScanSummary) -> Iterator[bytes]:
    def results_of(tool: str) -> Batches:
        return chain(_batches(session, scan, Finding.tool == tool), _marks(session, scan, MarkedResult.tool == tool))

    return sarif.write(summary, results_of)


def _github(session: Session, scan: Scan, summary: ScanSummary) -> Iterator[bytes]:
    return github.write(summary, (finding for batch in _batches(session, scan) for finding in batch))


def _csv(session: Session, scan: Scan, _summary: ScanSummary) -> Iterator[bytes]:
    # Without the byte order mark, Excel reads UTF-8 in the system's code page.
    yield ",".join(CSV_COLUMNS).encode("utf-8-sig") + b"\r\n"
    for batch in chain(_batches(session, scan), _marks(session, scan)):
        buffer = io.StringIO()
        rows = ([_cell(getattr(finding, name)) for name in CSV_COLUMNS] for finding in batch)
        csv.writer(buffer, quoting=csv.QUOTE_ALL).writerows(rows)
        yield buffer.getvalue().encode()


def _cell(value: object) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = printable(" ".join(value) if isinstance(value, list) else "" if value is None else str(value))
    return f"'{text}" if text.startswith(("\t", "\n")) or text.lstrip().startswith(_FORMULA_STARTS) else text


_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")
_FORMATS = {
    "sarif": ("application/sarif+json", _sarif),
    "github": ("application/sarif+json", _github),
    "json": ("application/json", _json),
    "csv": ("text/csv; charset=utf-8", _csv),
}
