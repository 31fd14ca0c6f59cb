"""Reads what others have decided since someone looked at a list, so that a bulk change need not overwrite it."""

from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from sirius_tasks.core.access import Principal
from sirius_tasks.evidence.access import ScanName, find_scan, lock_scan, parse_finding_id, require_published
from sirius_tasks.evidence.findings.filters import matches
from sirius_tasks.evidence.findings.listing import ROWS, FindingView, views
from sirius_tasks.evidence.models import Finding
from sirius_tasks.schemas.evidence import FindingFilter


def hold_findings(session: Session, principal: Principal, scan_name: ScanName) -> int:
    """Keeps others from changing the scan's findings until the transaction ends. Returns the collection's revision."""
    scan = require_published(find_scan(session, principal, scan_name, "triage"))
    return lock_scan(session, scan.id).revision


def findings_with_ids(
    session: Session, principal: Principal, scan_name: ScanName, names: Iterable[str]
) -> list[FindingView]:
    """Those of these findings that the scan has."""
    scan = find_scan(session, principal, scan_name)
    query = ROWS.where(Finding.id.in_(set(map(parse_finding_id, names))), scan.holds(Finding.id))
    return list(views(scan, session.execute(query)))


def decided_since(
    session: Session, principal: Principal, scan_name: ScanName, where: FindingFilter, moment: datetime, limit: int
) -> list[FindingView]:
    scan = find_scan(session, principal, scan_name)
    found = matches(session, scan, where, Finding.id, Finding.triaged_at).c
    recent = select(found.id).where(found.triaged_at > moment).order_by(found.id).limit(limit)
    return list(views(scan, session.execute(ROWS.where(Finding.id.in_(recent)))))
