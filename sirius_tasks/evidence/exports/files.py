"""A scan as a SARIF, JSON, CSV or Markdown file, streamed from one snapshot."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from operator import attrgetter
from uuid import UUID

import msgspec
from msgspec.structs import astuple
from sqlalchemy import ColumnElement, Engine
from sqlalchemy.orm import Session

from sirius_tasks.core.access import Principal
from sirius_tasks.evidence.access import ScanName, parse_tracked_id, require_published
from sirius_tasks.evidence.exports import github, markdown, sarif, spreadsheets
from sirius_tasks.evidence.findings.fix_groups import fix_groups
from sirius_tasks.evidence.findings.listing import ROWS, FindingView, read_in_order, views
from sirius_tasks.evidence.findings.marks import MARKED_ROWS
from sirius_tasks.evidence.findings.sightings import SightedFinding, first_sightings
from sirius_tasks.evidence.findings.tree_places import placed_in_tree
from sirius_tasks.evidence.lookups import find_scan
from sirius_tasks.evidence.models import Finding, MarkedResult, Scan
from sirius_tasks.evidence.scan_settings import settings_of
from sirius_tasks.evidence.scans import ScanSummary, summarize
from sirius_tasks.schemas.finding_queries import FindingFilter
from sirius_tasks.schemas.scans import ScanSchema

BATCH = 500
CSV_COLUMNS = (
    *("id", "severity", "state", "tool", "rule", "path", "line", "message", "snippet", "secret", "cwe", "cve"),
    *("help_url", "fingerprint", "reason", "triaged_by", "triaged_at", "excluded", "new", "counting", "revision"),
    *("mark", "until"),
)

Batches = Iterator[list[FindingView]]
SightedBatches = Iterator[list[SightedFinding]]
Writer = Callable[[Session, Scan, ScanSummary], Iterator[bytes]]


@dataclass(frozen=True)
class Export:
    filename: str
    media_type: str
    chunks: Iterator[bytes]  # reads through a connection of its own, so it outlives the session


def export_scan(
    session: Session, principal: Principal, scan_name: ScanName, format: str, origin: str | None = None
) -> Export:
    """Streams a scan in one of the export formats.

    Paths are from the repository's root. `origin` is the server's address as the caller knows it, for links.
    """
    scan = require_published(find_scan(session, principal, scan_name))
    formats: dict[str, tuple[str, str, Writer]] = {
        "sarif": ("sarif", "application/sarif+json", _sarif),
        "github": ("github.sarif", "application/sarif+json", _github),
        "json": ("json", "application/json", _json),
        "csv": ("csv", spreadsheets.MEDIA_TYPE, _csv),
        "markdown": ("md", "text/markdown; charset=utf-8", partial(_markdown, origin=origin)),
    }
    suffix, media_type, write = formats[format]
    return Export(f"scan-{scan.number}.{suffix}", media_type, _stream(session.get_bind().engine, scan.id, write))


def _stream(engine: Engine, scan_id: UUID, write: Writer) -> Iterator[bytes]:
    with Session(engine.execution_options(isolation_level="REPEATABLE READ")) as session:
        scan = session.get_one(Scan, scan_id)
        read_in_order(session)
        yield from write(session, scan, summarize(session, [scan])[0])


def _batches(session: Session, scan: Scan, *where: ColumnElement[bool]) -> Batches:
    query = ROWS.where(scan.holds(Finding.id), *where).execution_options(yield_per=BATCH)
    return (list(views(scan, rows, in_repository=True)) for rows in session.execute(query).partitions())


def _marks(session: Session, scan: Scan, *where: ColumnElement[bool]) -> Batches:
    query = MARKED_ROWS.where(scan.holds(MarkedResult.id), *where).execution_options(yield_per=BATCH)
    for rows in session.execute(query).partitions():
        yield list(views(scan, rows, in_repository=True))


def _sighted(session: Session, scan: Scan) -> Callable[[Batches], SightedBatches]:
    """Returns a function that adds each finding's first sighting."""
    look_up = first_sightings(session, scan)

    def add(batches: Batches) -> SightedBatches:
        for batch in batches:
            tracked = [parse_tracked_id(finding.tracked) for finding in batch]
            first = look_up(tracked)
            yield [SightedFinding(*astuple(it), first_seen=first[id]) for it, id in zip(batch, tracked, strict=True)]

    return add


def _json(session: Session, scan: Scan, summary: ScanSummary) -> Iterator[bytes]:
    yield b'{"scan":%b' % msgspec.json.encode(ScanSchema().dump(summary))
    sighted = _sighted(session, scan)
    for name, read in ((b"findings", _batches), (b"marks", _marks)):
        yield b',"%b":[' % name
        for index, batch in enumerate(sighted(read(session, scan))):
            yield b"," * bool(index) + msgspec.json.encode(batch)[1:-1]
        yield b"]"
    yield b"}\n"


def _sarif(session: Session, scan: Scan, summary: ScanSummary) -> Iterator[bytes]:
    sighted = _sighted(session, scan)

    def results_of(tool: str) -> SightedBatches:
        findings = _batches(session, scan, Finding.tool == tool)
        batches = sighted(chain(findings, _marks(session, scan, MarkedResult.tool == tool)))
        return (list(map(placed_in_tree, batch)) for batch in batches)

    return sarif.write(summary, results_of)


def _github(session: Session, scan: Scan, summary: ScanSummary) -> Iterator[bytes]:
    findings = map(placed_in_tree, chain.from_iterable(_sighted(session, scan)(_batches(session, scan))))
    return github.write(summary, findings, list(settings_of(scan).roots.values()) or scan.sources)


def _markdown(session: Session, scan: Scan, summary: ScanSummary, origin: str | None) -> Iterator[bytes]:
    return markdown.write(summary, fix_groups(session, scan, FindingFilter(counting=True), markdown.MAX_GROUPS), origin)


def _csv(session: Session, scan: Scan, _summary: ScanSummary) -> Iterator[bytes]:
    about = {"project": scan.project, "ref": scan.ref, "commit": scan.commit, "scan": scan.id}
    about |= {"scan_status": scan.status, "gate": scan.gate}
    yield spreadsheets.heading((*CSV_COLUMNS, "first_seen", "first_seen_commit", *about, "lapse"))
    own = attrgetter(*CSV_COLUMNS, "first_seen.at", "first_seen.commit")
    for batch in _sighted(session, scan)(chain(_batches(session, scan), _marks(session, scan))):
        yield spreadsheets.rows((*own(finding), *about.values(), finding.lapse) for finding in batch)
