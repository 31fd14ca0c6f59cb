"""When a tracked finding was seen. Sightings are counted among the scans of one ref, in the order of its history."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from sqlalchemy import select, text
from sqlalchemy.orm import Session

from sirius_tasks.evidence.findings.listing import FindingView
from sirius_tasks.evidence.models import Finding, Scan
from sirius_tasks.evidence.policy.refs import scans_of

_FIRST = """
    SELECT wanted, seen.scan_number FROM unnest(CAST(:ids AS bigint[])) AS wanted, LATERAL (
        SELECT f.scan_number FROM (
            (SELECT id, scan_number FROM sirius_tasks.findings WHERE id = wanted)
            UNION ALL (SELECT id, scan_number FROM sirius_tasks.findings WHERE tracked_id = wanted ORDER BY id)
        ) f, LATERAL (
            SELECT history_at FROM sirius_tasks.scans
            WHERE number = f.scan_number AND ref IS NOT DISTINCT FROM :ref LIMIT 1
        ) s
        ORDER BY {order} LIMIT 1
    ) seen
"""
_FIRST_BY_ID = text(_FIRST.format(order="f.id"))
_FIRST_BY_HISTORY = text(_FIRST.format(order="s.history_at, f.id"))


@dataclass(frozen=True)
class Sighting:
    scan: UUID
    number: int
    commit: str | None
    at: datetime


class SightedFinding(FindingView, frozen=True, kw_only=True):
    first_seen: Sighting


_COLUMNS = (Scan.id, Scan.number, Scan.commit, Scan.created_at)


def sightings(session: Session, scan: Scan, tracked: int) -> list[Sighting]:
    # A union of two index scans, since `read_in_order` may have turned off the bitmap scan that OR needs.
    first, later = (select(Finding.scan_number).where(column == tracked) for column in (Finding.id, Finding.tracked_id))
    query = select(*_COLUMNS).where(Scan.ref == scan.ref, Scan.number.in_(first.union_all(later)))
    return [Sighting(*row) for row in session.execute(query.order_by(Scan.history_at, Scan.number))] or [own(scan)]


def own(scan: Scan) -> Sighting:
    return Sighting(scan.id, scan.number, scan.commit, scan.created_at)


def first_sightings(session: Session, scan: Scan) -> Callable[[Collection[int]], dict[int, Sighting]]:
    """Returns a function that looks up the first of `sightings` for many tracked findings at once."""
    rows = session.execute(scans_of(scan.project, scan.ref).with_only_columns(*_COLUMNS))
    scans = {row.number: Sighting(*row) for row in rows}
    # Where scans were submitted in the order of history, the index gives the first without reading the others.
    query = _FIRST_BY_ID if list(scans) == sorted(scans, reverse=True) else _FIRST_BY_HISTORY

    def look_up(tracked: Collection[int]) -> dict[int, Sighting]:
        found = session.execute(query, {"ids": list(tracked), "ref": scan.ref}) if len(scans) > 1 else ()
        return dict.fromkeys(tracked, own(scan)) | {each: scans[number] for each, number in found}

    return look_up
