"""A project's main ref: the one that stands for the project wherever it is shown as a whole."""

from collections.abc import Collection

from sqlalchemy import ColumnElement, ScalarSelect, Select, Uuid, case, cast, exists, func, select
from sqlalchemy.orm import Session

from sirius_tasks.evidence.models import Project, Scan
from sirius_tasks.evidence.policy.baselines import complete_scans
from sirius_tasks.evidence.policy.refs import NEWEST_FIRST, scans_of
from sirius_tasks.schemas.evidence_enums import ScanStatus

USUAL_REFS = ("main", "master")


def _main_ref() -> ColumnElement[str | None]:
    """SQL for the main ref of a row of `projects`."""
    refs = select(Scan.ref).where(Scan.project == Project.name).correlate(Project).limit(1)
    usual = (refs.where(Scan.ref == ref).order_by(*NEWEST_FIRST).scalar_subquery() for ref in USUAL_REFS)
    otherwise = func.coalesce(*usual, refs.order_by(Scan.number.desc()).scalar_subquery())
    # A policy names a scan by its id, never by its number: see baselines.pinned.
    baseline = Project.policy["baseline"].as_string()
    is_id = baseline.regexp_match("^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$")
    named = refs.where(Scan.id == case((is_id, cast(baseline, Uuid))))
    by_id = case((exists(named), named.scalar_subquery()), else_=otherwise)
    return case((baseline.is_(None), otherwise), (is_id, by_id), else_=baseline)


# OFFSET keeps PostgreSQL from working out the ref again for each place that uses it.
MAIN_REFS = select(Project.name.label("project"), _main_ref().label("ref")).offset(0)


def main_ref(session: Session, project: str) -> str | None:
    """The policy's baseline ref, or the ref of the scan that it names. Otherwise `main` or `master` if that was
    scanned, and otherwise the newest scan's ref. None stands for the scans that have no ref.
    """
    return main_refs(session, [project])[project]


def main_refs(session: Session, projects: Collection[str]) -> dict[str, str | None]:
    """`main_ref` for many projects at once."""
    return dict(session.execute(MAIN_REFS.where(Project.name.in_(projects))).all())


def main_scan(session: Session, project: str) -> Scan | None:
    """The newest complete scan of the main ref. One of a modified checkout counts only if there is no other."""
    ref = main_ref(session, project)
    any_complete = scans_of(project, ref).where(Scan.status == ScanStatus.COMPLETE).limit(1)
    return session.scalar(complete_scans(project, ref)) or session.scalar(any_complete)


def newest_on_main(
    projects: Collection[str] | None, *conditions: ColumnElement[bool]
) -> Select[str, str | None, int | None]:
    """Selects these projects, or all, each with its main ref and the number of its newest scan that qualifies."""
    main = (MAIN_REFS if projects is None else MAIN_REFS.where(Project.name.in_(projects))).subquery()

    def newest(of_ref: ColumnElement[bool]) -> ScalarSelect[int]:
        query = select(Scan.number).where(Scan.project == main.c.project, of_ref, *conditions)
        return query.order_by(*NEWEST_FIRST).limit(1).correlate(main).scalar_subquery()

    number = case((main.c.ref.is_(None), newest(Scan.ref.is_(None))), else_=newest(Scan.ref == main.c.ref))
    return select(main.c.project, main.c.ref, number.label("number")).offset(0)
