"""Which scan a baseline's name stands for."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from sirius_tasks.evidence.access import named
from sirius_tasks.evidence.models import Scan


def find_baseline(session: Session, project: str, name: str) -> Scan | None:
    """A number that is one of the project's refs is that ref. An id is never a ref, since any pipeline can make one."""
    scans = select(Scan).where(Scan.project == project).order_by(Scan.number.desc()).limit(1)
    condition = named(name)
    if condition is None or (name.isdecimal() and session.scalar(scans.where(Scan.ref == name))):
        return session.scalar(scans.where(Scan.ref == name, Scan.status == "complete"))
    return session.scalar(scans.where(condition, Scan.published_at.is_not(None)))


def pinned(session: Session, project: str, name: str) -> str:
    """A scan's number becomes its id, so that a later ref of that name, a pull request's say, can't take its place."""
    scan = find_baseline(session, project, name)
    return name if scan is None or scan.ref == name else str(scan.id)
