"""A project's main ref: the one that stands for the project wherever it is shown as a whole."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from sirius_tasks.evidence.access import current_policy, named
from sirius_tasks.evidence.models import Scan
from sirius_tasks.evidence.policy.baselines import complete_scans, find_baseline

USUAL_REFS = ("main", "master")


def main_ref(session: Session, project: str) -> str | None:
    """The policy's baseline ref, or the ref of the scan that it names. Otherwise `main` or `master` if that was
    scanned, and otherwise the newest scan's ref. None stands for the scans that have no ref.
    """
    baseline = current_policy(session, project).baseline
    if baseline is not None:
        if scan := find_baseline(session, project, baseline):
            return scan.ref
        if named(baseline) is None:
            return baseline
    refs = select(Scan.ref).where(Scan.project == project).order_by(Scan.number.desc()).limit(1)
    usual = (ref for ref in USUAL_REFS if session.scalar(refs.where(Scan.ref == ref)))
    return next(usual, None) or session.scalar(refs)


def main_scan(session: Session, project: str) -> Scan | None:
    """The newest complete scan of the project's main ref."""
    return session.scalar(complete_scans(project, main_ref(session, project)))
