"""A project's main ref: the one that stands for the project wherever it is shown as a whole."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import ColumnElement, ScalarSelect, Select, Uuid, case, cast, exists, func, select
from sqlalchemy.orm import Session

from sirius_tasks.evidence.models import Project, Scan
from sirius_tasks.evidence.policy.narrower_scans import NEWEST, standing_scan
from sirius_tasks.evidence.policy.refs import NEWEST_FIRST
from sirius_tasks.evidence.scan_settings import settings_of
from sirius_tasks.schemas.evidence_enums import MainRefSource
from sirius_tasks.schemas.refs import CHANGE_PATTERN

_USUAL_REFS = ("main", "master")

_REFS = select(Scan.ref).where(Scan.project == Project.name).correlate(Project).limit(1)
# A policy names a scan by its id, never by its number: see baselines.pinned.
_BASELINE = Project.policy["baseline"].as_string()
_IS_ID = _BASELINE.regexp_match("^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$")
_NAMED = _REFS.where(Scan.id == case((_IS_ID, cast(_BASELINE, Uuid))))
_BY_POLICY = case((_IS_ID, exists(_NAMED)), else_=_BASELINE.is_not(None))


class MainRef(NamedTuple):
    ref: str | None  # None stands for the scans that have no ref
    source: MainRefSource


def _main_ref() -> ColumnElement[str | None]:
    """SQL for the main ref of a row of `projects`."""
    branches = _REFS.where(~Scan.tag)
    usual = (branches.where(Scan.ref == ref).order_by(*NEWEST_FIRST).scalar_subquery() for ref in _USUAL_REFS)
    first = branches.where(~func.lower(Scan.ref).regexp_match(CHANGE_PATTERN)).order_by(Scan.number)
    by_policy = case((_IS_ID, _NAMED.scalar_subquery()), else_=_BASELINE)
    return case((_BY_POLICY, by_policy), else_=func.coalesce(Project.default_branch, *usual, first.scalar_subquery()))


# OFFSET keeps PostgreSQL from working out the ref again for each place that uses it.
MAIN_REFS = select(Project.name.label("project"), _main_ref().label("ref")).offset(0)


def main_ref(session: Session, project: str) -> str | None:
    """The first of: the policy's baseline, the recorded default branch, `main`, `master`, and the first branch that
    was scanned, which is no pull request. None stands for the scans that have no ref.
    """
    return main_refs(session, [project])[project].ref


def proposes_a_change(session: Session, scan: Scan) -> bool:
    """Whether the scan is of a pull request or a side branch that is compared with a baseline."""
    named = settings_of(scan).baseline
    baseline = session.get(Scan, named) if named else None
    if baseline is None or scan.tag or scan.ref in (baseline.ref, *_USUAL_REFS):
        return False
    # If the policy's baseline is the scan of a release, the default branch is not the main ref.
    default_branch = session.scalar(select(Project.default_branch).where(Project.name == scan.project))
    return scan.ref != main_ref(session, scan.project) and (default_branch is None or scan.ref != default_branch)


def main_refs(session: Session, projects: Collection[str]) -> dict[str, MainRef]:
    """`main_ref` for many projects at once, with how each was chosen."""
    query = MAIN_REFS.add_columns(_BY_POLICY, Project.default_branch).where(Project.name.in_(projects))
    return {project: MainRef(ref, _source(ref, *facts)) for project, ref, *facts in session.execute(query)}


def _source(ref: str | None, by_policy: bool, default_branch: str | None) -> MainRefSource:
    if by_policy:
        return MainRefSource.BASELINE
    if default_branch:
        return MainRefSource.DEFAULT_BRANCH
    if ref in _USUAL_REFS:
        return MainRefSource.USUAL_NAME
    return MainRefSource.GUESSED if ref else MainRefSource.NONE


def newest_on_main(
    projects: Collection[str] | None, *conditions: ColumnElement[bool]
) -> Select[str, str | None, int | None]:
    """Selects these projects, or all, each with its main ref and the number of its newest scan that qualifies.

    If that scan passed, but is narrower than one of the same commit that did not, the number is of the latter.
    """
    main = (MAIN_REFS if projects is None else MAIN_REFS.where(Project.name.in_(projects))).subquery()

    def newest(of_ref: ColumnElement[bool]) -> ScalarSelect[int]:
        query = select(Scan.number).where(Scan.project == main.c.project, of_ref, *conditions)
        return query.order_by(*NEWEST_FIRST).limit(1).correlate(main).scalar_subquery()

    number = case((main.c.ref.is_(None), newest(Scan.ref.is_(None))), else_=newest(Scan.ref == main.c.ref))
    found = select(main.c.project, main.c.ref, number.label("number")).offset(0).subquery()
    query = select(found.c.project, found.c.ref, standing_scan(*conditions).label("number"))
    return query.select_from(found).outerjoin(NEWEST, NEWEST.number == found.c.number).offset(0)
