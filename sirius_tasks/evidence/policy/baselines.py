"""Chooses the scan that another scan is compared with."""

from collections.abc import Sequence

from msgspec.structs import replace
from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from sirius_tasks.evidence.access import named
from sirius_tasks.evidence.models import Scan
from sirius_tasks.evidence.policy.narrower_scans import HAS_A_WIDER_SCAN
from sirius_tasks.evidence.policy.refs import NEWEST_FIRST, of_commits, scans_of, was_scanned_on
from sirius_tasks.evidence.scan_settings import ScanSettings, report_of
from sirius_tasks.schemas.evidence_enums import ScanStatus


def with_baseline(session: Session, scan: Scan, settings: ScanSettings, ancestors: Sequence[str]) -> ScanSettings:
    """The settings with the baseline that they name, and the reason if it excludes no finding of this scan."""
    settings = replace(settings, baseline=None, baseline_origin=None, baseline_withheld=None)
    name = settings.baseline_name
    if name is None or settings.is_own_baseline(scan.ref):
        return settings
    if settings.baseline_by_policy:
        settings = replace(settings, baseline_withheld=_why_withheld(session, scan, name, settings.modified))
    baseline = find_baseline(session, scan.project, name, [*filter(None, [scan.commit]), *ancestors])
    if baseline is None:
        return settings
    tools = {tool.name for tool in report_of(baseline).tools if tool.outcome in ("complete", "incomplete")}
    of_ref = f" of {baseline.ref}" if baseline.ref else ""
    return replace(
        settings,
        baseline=baseline.id,
        baseline_origin=f"scan {baseline.number}{of_ref}, by {baseline.client}",
        required_tools=tuple(sorted({*settings.required_tools, *tools})),
    )


def find_baseline(session: Session, project: str, name: str, commits: Sequence[str] = ()) -> Scan | None:
    """The scan with this name, or else the ref's newest complete scan, preferring one of `commits`."""
    if scan := named_scan(session, project, name):
        return scan
    if named(name) is not None and not name.isdecimal():
        return None  # a UUID always means a scan, since any pipeline can name a ref
    complete = complete_scans(project, name)
    nearest = session.scalar(complete.where(of_commits(commits))) if commits else None
    return nearest or session.scalar(complete)


def named_scan(session: Session, project: str, name: str) -> Scan | None:
    """The published scan with this id or number. A number means a ref if the project has such a ref."""
    condition = named(name)
    if condition is None or (name.isdecimal() and session.scalar(scans_of(project, name).limit(1))):
        return None
    return session.scalar(select(Scan).where(Scan.project == project, condition, Scan.published_at.is_not(None)))


def pinned(session: Session, project: str, name: str) -> str:
    """Replaces a scan's number with its id, so that a later ref with that name (pull request 12) can't take over."""
    scan = named_scan(session, project, name)
    return str(scan.id) if scan else name


def complete_scans(project: str, ref: str | None) -> Select[Scan]:
    """Selects the ref's newest scan that can be a baseline. A branch goes before a tag of the same name."""
    query = scans_of(project, ref).where(Scan.status == ScanStatus.COMPLETE, ~Scan.provisional, ~HAS_A_WIDER_SCAN)
    return query.order_by(None).order_by(Scan.tag, *NEWEST_FIRST).limit(1)


def _why_withheld(session: Session, scan: Scan, name: str, modified: bool) -> str | None:
    """Why the policy's baseline must not spare this scan's findings, or None.

    It is for proposed changes, and must not turn a red commit green under another name.
    """
    if scan.tag:
        return "a tag"
    approved = named_scan(session, scan.project, name)
    ref = approved.ref if approved else name
    if approved and scan.ref == ref:
        return None  # the policy names one fixed scan, which a later scan of the same ref cannot replace
    if scan.ref is None:
        return "a scan without a ref"
    if ref and scan.commit and not modified and was_scanned_on(session, scan.project, ref, scan.commit):
        return f"a commit that was scanned on {ref}"
    return None
