"""Finds the scan that a baseline's name stands for."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from sirius_tasks.evidence.access import named
from sirius_tasks.evidence.models import Scan
from sirius_tasks.schemas.evidence_enums import ScanStatus


def find_baseline(session: Session, project: str, name: str) -> Scan | None:
    """A number means a ref if the project has such a ref. A UUID always means a scan: any pipeline can name a ref."""
    scans = select(Scan).where(Scan.project == project).order_by(Scan.number.desc()).limit(1)
    condition = named(name)
    if condition is None or (name.isdecimal() and session.scalar(scans.where(Scan.ref == name))):
        return session.scalar(scans.where(Scan.ref == name, Scan.status == ScanStatus.COMPLETE))
    return session.scalar(scans.where(condition, Scan.published_at.is_not(None)))


def pinned(session: Session, project: str, name: str) -> str:
    """Replaces a scan's number with its id, so that a later ref with that name (pull request 12) can't take over."""
    scan = find_baseline(session, project, name)
    return name if scan is None or scan.ref == name else str(scan.id)
