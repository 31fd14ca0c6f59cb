"""What changed between two scans of a project."""

from dataclasses import dataclass
from uuid import UUID

from sqlalchemy import ColumnElement, and_, false, func, not_, select
from sqlalchemy.orm import Session, aliased

from sirius_tasks.core.access import Principal
from sirius_tasks.core.errors import Refused
from sirius_tasks.evidence.access import ScanName, find_scan, readable, require_published
from sirius_tasks.evidence.coverage import looked_for
from sirius_tasks.evidence.findings.counts import counts_of
from sirius_tasks.evidence.findings.listing import ROWS, FindingPage, page_of, read_cursor, read_in_order
from sirius_tasks.evidence.models import Finding, FindingChange, Scan
from sirius_tasks.schemas.evidence_enums import DiffPart


@dataclass(frozen=True)
class Diff:
    old_scan: UUID | None
    new_scan: UUID
    new: int
    remaining: int
    gone: int
    unverified: int  # absent from the new scan, which however did not look for them completely


def diff_scans(session: Session, principal: Principal, old_name: ScanName | None, new_name: ScanName) -> Diff:
    """Without `old_name`, against the previous published scan of the same ref. Where there is none, all is new."""
    old, new = _pair(session, principal, old_name, new_name)
    if old is None:
        return Diff(None, new.id, counts_of(new).total(), 0, 0, 0)
    absent = select(func.count(), func.count().filter(_looked_for(old, new)))
    missing, gone = session.execute(absent.where(old.holds(Finding.id), not_(_also_in(new)))).one()
    remaining = counts_of(old).total() - missing
    return Diff(old.id, new.id, counts_of(new).total() - remaining, remaining, gone, missing - gone)


def diff_findings(
    session: Session,
    principal: Principal,
    old_name: ScanName | None,
    new_name: ScanName,
    part: DiffPart,
    *,
    cursor: str | None = None,
    limit: int = 100,
) -> FindingPage:
    """`new` and `remaining` are findings of the new scan, the others of the old one."""
    old, new = _pair(session, principal, old_name, new_name)
    if part in (DiffPart.NEW, DiffPart.REMAINING):
        known = _also_in(old) if old else false()
        scan, condition = new, not_(known) if part == DiffPart.NEW else known
    elif old is None:
        return page_of(new, [], limit)
    else:
        scan, condition = (
            old,
            and_(not_(_also_in(new)), _looked_for(old, new) if part == DiffPart.GONE else not_(_looked_for(old, new))),
        )
    read_in_order(session)
    query = ROWS.where(scan.holds(Finding.id), Finding.id > read_cursor(scan, cursor), condition)
    return page_of(scan, list(session.execute(query.limit(limit + 1))), limit)


def _pair(
    session: Session, principal: Principal, old_name: ScanName | None, new_name: ScanName
) -> tuple[Scan | None, Scan]:
    new = require_published(find_scan(session, principal, new_name))
    if old_name is None:
        earlier = select(Scan).where(Scan.project == new.project, Scan.ref == new.ref, Scan.number < new.number)
        earlier = earlier.where(Scan.published_at.is_not(None), *readable(principal))
        return session.scalar(earlier.order_by(Scan.number.desc()).limit(1)), new
    old = require_published(find_scan(session, principal, old_name))
    if old.project != new.project:
        raise Refused(
            f"One scan is of {old.project} and the other of {new.project}, but fingerprints match only within a "
            "project. Scan both with the same --project."
        )
    return old, new


def _also_in(scan: Scan) -> ColumnElement[bool]:
    """One probe of the fingerprint's index per finding. A fingerprint covers its tool.

    Not EXISTS: the planner takes a scan that it has no statistics on for one row, and would compare all with all.
    """
    other = aliased(Finding)
    same = select(other.id).where(other.scan_number == scan.number, other.fingerprint == Finding.fingerprint)
    return same.correlate(Finding).scalar_subquery().is_not(None)


def _looked_for(old: Scan, new: Scan) -> ColumnElement[bool]:
    """Whether its absence from `new` shows that a finding is gone: its tool ran completely, and nobody deleted it."""
    deleted = select(FindingChange.detail["fingerprint"].astext).where(
        new.holds(FindingChange.finding_id), FindingChange.action == "delete"
    )
    return and_(looked_for(old, new), Finding.fingerprint.not_in(deleted))
