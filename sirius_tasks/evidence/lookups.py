"""Finds the scan that a caller names, checks the caller's access, and applies the scan's expiries that are due.

Every service that is about one scan or finding starts here.
"""

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from sirius_tasks.core.access import Principal
from sirius_tasks.core.errors import NotFound
from sirius_tasks.evidence.access import (
    READ_ALL,
    READ_SCOPES,
    ScanName,
    named,
    no_such_finding,
    parse_finding_id,
    readable,
    shown_name,
)
from sirius_tasks.evidence.follow_up.expiry import apply_expiries
from sirius_tasks.evidence.models import IDS_PER_SCAN, Scan


def find_scan(session: Session, principal: Principal, name: ScanName, scope: str | None = None) -> Scan:
    """The scan, if the caller has `scope` for it, or else may read it."""
    principal.require(*([scope] if scope else READ_SCOPES))
    condition = named(name)
    scan = None if condition is None else _load(session, principal, scope, condition)
    if scan is None:
        raise NotFound(f"There is no scan {shown_name(name)}. See: sirius-tasks scans list")
    return _permitted(principal, scan, scope)


def locate_finding(session: Session, principal: Principal, name: str, scope: str | None = None) -> tuple[Scan, int]:
    """The scan that a finding's id belongs to, and the finding's row id. The row itself may have been deleted."""
    principal.require(*([scope] if scope else READ_SCOPES))
    row_id = parse_finding_id(name)
    scan = _load(session, principal, scope, Scan.number == row_id // IDS_PER_SCAN)
    if scan is None or scan.published_at is None:
        raise no_such_finding(name)
    return _permitted(principal, scan, scope), row_id


def _permitted(principal: Principal, scan: Scan, scope: str | None) -> Scan:
    to_read = READ_SCOPES if scan.client == principal.name else READ_ALL
    principal.require(*([scope] if scope else to_read), project=scan.project, ref=scan.ref)
    return scan


def _load(session: Session, principal: Principal, scope: str | None, condition: ColumnElement[bool]) -> Scan | None:
    """A caller who is about to be refused changes and locks nothing."""
    permitted = [principal.reaches([scope], Scan.project, Scan.ref)] if scope else readable(principal)
    apply_expiries(session, condition, *permitted)
    return session.scalar(select(Scan).where(condition).execution_options(populate_existing=True))
