"""A project's main ref: the one that stands for the project wherever it is shown as a whole."""

from collections.abc import Collection

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from sirius_tasks.evidence.access import named
from sirius_tasks.evidence.models import Project, Scan
from sirius_tasks.evidence.policy.baselines import complete_scans, find_baseline
from sirius_tasks.evidence.policy.refs import scans_of
from sirius_tasks.evidence.scan_settings import policy_of
from sirius_tasks.schemas.evidence_enums import ScanStatus
from sirius_tasks.schemas.refs import plain_ref

USUAL_REFS = ("main", "master")


def main_ref(session: Session, project: str) -> str | None:
    """The policy's baseline ref, or the ref of the scan that it names. Otherwise `main` or `master` if that was
    scanned, and otherwise the newest scan's ref. None stands for the scans that have no ref.
    """
    return main_refs(session, [project])[project]


def main_refs(session: Session, projects: Collection[str]) -> dict[str, str | None]:
    """`main_ref` for many projects at once."""
    refs = select(Scan.ref).where(Scan.project == Project.name).order_by(Scan.number.desc()).limit(1)
    usual = (refs.where(Scan.ref == ref).scalar_subquery() for ref in USUAL_REFS)
    query = select(Project, func.coalesce(*usual, refs.scalar_subquery())).where(Project.name.in_(projects))
    rows = session.execute(query.execution_options(populate_existing=True)).all()
    return {project.name: _by_policy(session, project, otherwise) for project, otherwise in rows}


def _by_policy(session: Session, project: Project, otherwise: str | None) -> str | None:
    baseline = policy_of(project).baseline
    if baseline is None:
        return otherwise
    if named(baseline) is None:
        return plain_ref(baseline)
    scan = find_baseline(session, project.name, baseline)
    return scan.ref if scan else otherwise


def main_scan(session: Session, project: str) -> Scan | None:
    """The newest complete scan of the main ref. One of a modified checkout counts only if there is no other."""
    ref = main_ref(session, project)
    any_complete = scans_of(project, ref).where(Scan.status == ScanStatus.COMPLETE).limit(1)
    return session.scalar(complete_scans(project, ref)) or session.scalar(any_complete)
