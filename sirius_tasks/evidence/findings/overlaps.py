"""Changes the findings that someone was shown, without overwriting what others have decided since.

`last_change` gives a page one time, `seen`. The record of changes then tells which findings the page held, and which of
them have changed. Changes to a scan take turns and read the clock in their turn, so none is later with an earlier time.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

from msgspec.structs import replace
from sqlalchemy import ColumnElement, Subquery, Text, and_, case, cast, func, literal_column, not_, select
from sqlalchemy.orm import Session, aliased

from sirius_tasks.core.access import Principal
from sirius_tasks.core.errors import Conflict
from sirius_tasks.core.redaction import clip, redact
from sirius_tasks.evidence.access import ScanName, finding_name, lock_scan, parse_finding_id, require_published
from sirius_tasks.evidence.findings.decisions import lock_decisions
from sirius_tasks.evidence.findings.details import Change, list_deletions
from sirius_tasks.evidence.findings.filters import EXCLUDED, matches
from sirius_tasks.evidence.findings.listing import ROWS, FindingView, views
from sirius_tasks.evidence.findings.triage import set_rows
from sirius_tasks.evidence.lookups import find_scan
from sirius_tasks.evidence.models import IDS_PER_SCAN, Finding, FindingChange, Scan
from sirius_tasks.schemas.durations import parse_moment
from sirius_tasks.schemas.evidence_enums import COUNTING_STATES, TriageState
from sirius_tasks.schemas.finding_queries import FindingFilter

NO_END = "never"
EXAMPLES = 50  # of the findings that one change was about

_BEGINNING = datetime.fromtimestamp(0, UTC)


@dataclass(frozen=True)
class Wish:
    """What someone typed. A finding that has this state already keeps its reason and its time, where none is given."""

    state: TriageState
    reason: str
    until: str  # a duration, a date, a time or NO_END


@dataclass(frozen=True)
class Unseen:
    """A change that came after the page was loaded, and is the latest of some of its findings."""

    change: FindingChange
    count: int
    examples: list[FindingView]


class Overlap(Conflict):
    code = "revision_conflict"

    def __init__(self, unseen: list[Unseen], deleted: list[Change], others: int, latest: datetime) -> None:
        super().__init__("Someone changed these findings after you loaded the page.")
        self.unseen, self.deleted = unseen, deleted
        self.others = others  # how many of the chosen findings nobody has changed
        self.latest = latest  # to pass as `replace_until`


@dataclass(frozen=True)
class Outcome:
    changed: int
    already: int  # were as wished
    left: int  # to those who changed them
    ends: set[datetime | None]  # when the changed ones count again


class _Group(NamedTuple):
    """Findings that are alike in their decision and in their latest change."""

    size: int
    row_ids: str  # separated by spaces
    state: TriageState
    reason: str | None
    until: datetime | None
    triaged_by: str | None
    triaged_at: datetime | None
    changed_at: datetime | None  # None if they are as the page showed them


def last_change(session: Session, principal: Principal, scan_name: ScanName, name: str | None = None) -> datetime:
    """The time of the latest change to a scan's findings, or to one. Read it before the findings themselves."""
    scan = find_scan(session, principal, scan_name)
    about = FindingChange.finding_id == parse_finding_id(name) if name else _is_change_of(scan)
    latest: datetime | None = session.scalar(select(func.max(FindingChange.at)).where(about))
    return latest or _BEGINNING


def findings_with_ids(
    session: Session, principal: Principal, scan_name: ScanName, names: Iterable[str]
) -> list[FindingView]:
    """Those of these findings that the scan has."""
    scan = find_scan(session, principal, scan_name)
    query = ROWS.where(Finding.id.in_(set(map(parse_finding_id, names))), scan.holds(Finding.id))
    return list(views(scan, session.execute(query)))


def require_as_seen(session: Session, principal: Principal, scan_name: ScanName, name: str, seen: datetime) -> None:
    """Refuses if the finding has changed. Nobody else can then change it before the transaction ends."""
    scan = _hold(session, principal, scan_name)
    if unseen := [each for each in _groups(session, scan, [name], seen) if each.changed_at]:
        raise _overlap(session, principal, scan, unseen, deleted=[], others=0)


def decide_as_seen(
    session: Session,
    principal: Principal,
    scan_name: ScanName,
    chosen: Sequence[str] | FindingFilter,
    wish: Wish,
    *,
    seen: datetime,
    replace_until: datetime | None = None,
    leave_changed: bool = False,
) -> Outcome:
    """Changes the findings with these ids, or those that matched the filter at the time `seen`.

    Raises Overlap if some have changed since, unless the caller leaves those out or has been shown their changes.
    """
    scan = _hold(session, principal, scan_name)
    groups = _groups(session, scan, chosen, seen)
    unseen = [each for each in groups if each.changed_at and not _is_own_repeat(each, wish, principal)]
    others = [each for each in groups if each not in unseen]
    ticked = () if isinstance(chosen, FindingFilter) else chosen
    deleted = [each for each in list_deletions(session, principal, scan.id) if each.finding in ticked]
    times = [*(each.changed_at for each in unseen if each.changed_at), *(each.at for each in deleted)]
    if not leave_changed and any(at > (replace_until or seen) for at in times):
        raise _overlap(session, principal, scan, unseen, deleted, _size(others))
    wanted = others if leave_changed else groups
    plan: dict[tuple[str | None, str | None], list[_Group]] = {}
    for group in wanted:
        if not _is_as_wished(group, wish):
            plan.setdefault(_completed(group, wish), []).append(group)
    path = chosen.file or chosen.path if isinstance(chosen, FindingFilter) else None
    ends = {
        set_rows(session, principal, scan, _row_ids(part), state=wish.state, reason=reason, until=until, path=path)
        for (reason, until), part in plan.items()
    }
    changed = sum(map(_size, plan.values()))
    return Outcome(changed, _size(wanted) - changed, _size(groups) - _size(wanted), ends)


def _is_change_of(scan: Scan) -> ColumnElement[bool]:
    """The condition for the scan's changes, written so that it uses the index `finding_changes_by_time`."""
    return FindingChange.finding_id.op("/")(literal_column(str(IDS_PER_SCAN))) == scan.number


def _hold(session: Session, principal: Principal, scan_name: ScanName) -> Scan:
    scan = lock_scan(session, require_published(find_scan(session, principal, scan_name, "triage")).id)
    lock_decisions(session, scan.project)  # a decision in another scan can change the times of this one's findings
    return scan


def _groups(session: Session, scan: Scan, chosen: Sequence[str] | FindingFilter, seen: datetime) -> list[_Group]:
    decision = (Finding.state, Finding.reason, Finding.until, Finding.triaged_by, Finding.triaged_at)
    may_count = and_(not_(EXCLUDED), Finding.new.is_not(False)).label("may_count")
    columns = (Finding.id, Finding.revision, may_count, *decision)
    if isinstance(chosen, FindingFilter):
        found = matches(session, scan, replace(chosen, state=(), counting=None), *columns)
        conditions = _matched_then(found, chosen, seen)
    else:
        row_ids = set(map(parse_finding_id, chosen))
        found, conditions = select(*columns).where(Finding.id.in_(row_ids), scan.holds(Finding.id)).subquery(), []
    is_latest = (FindingChange.finding_id == found.c.id) & (FindingChange.revision == found.c.revision)
    is_unseen = _is_change_of(scan) & (FindingChange.at > seen)
    key = (*(found.c[each.key] for each in decision), FindingChange.at)
    query = select(func.count(), func.string_agg(cast(found.c.id, Text), " "), *key)
    query = query.select_from(found).outerjoin(FindingChange, is_latest & is_unseen).where(*conditions)
    return [_Group(*row) for row in session.execute(query.group_by(*key).order_by(FindingChange.at))]


def _matched_then(found: Subquery, where: FindingFilter, seen: datetime) -> list[ColumnElement[Any]]:
    """The filter's conditions on the state, for the state that each finding had before its first unseen change."""
    change = aliased(FindingChange)
    earlier = select(change.old_state).where(change.finding_id == found.c.id, change.at > seen)
    first = earlier.order_by(change.revision).limit(1).scalar_subquery()
    state = case((FindingChange.at.is_(None), found.c.state), else_=first)
    conditions: list[ColumnElement[Any]] = [state.in_(where.state)] if where.state else []
    if where.counting is not None:
        conditions.append(and_(state.in_(COUNTING_STATES), found.c.may_count) == where.counting)
    return conditions


def _overlap(
    session: Session, principal: Principal, scan: Scan, groups: list[_Group], deleted: list[Change], others: int
) -> Overlap:
    unseen = []
    for group in groups:
        row_ids = sorted(map(int, group.row_ids.split()))[:EXAMPLES]
        examples = findings_with_ids(session, principal, scan.id, map(finding_name, row_ids))
        change = session.get_one(FindingChange, (row_ids[0], examples[0].revision))
        session.expunge(change)  # detached, it outlives the rollback
        unseen.append(Unseen(change, group.size, examples))
    return Overlap(unseen, deleted, others, last_change(session, principal, scan.id))


def _completed(group: _Group, wish: Wish) -> tuple[str | None, str | None]:
    """The reason and the time that these findings get."""
    reason, until = wish.reason or None, wish.until or None
    if group.state == wish.state:
        reason, until = reason or group.reason, until or (group.until.isoformat() if group.until else None)
    return reason, None if until == NO_END else until


def _is_as_wished(group: _Group, wish: Wish) -> bool:
    if group.state != wish.state or (wish.reason and redact(clip(wish.reason)) != group.reason):
        return False
    if wish.until in ("", NO_END):
        return not wish.until or group.until is None
    # A duration gives another time with each click, so it is the same only as a decision made since the page.
    if group.changed_at is None:
        return False
    try:
        return parse_moment(wish.until, group.changed_at) == group.until
    except ValueError:
        return False


def _is_own_repeat(group: _Group, wish: Wish, principal: Principal) -> bool:
    """Whether the caller has made this very change already, by a double click or in another tab."""
    return (group.triaged_by, group.triaged_at) == (principal.name, group.changed_at) and _is_as_wished(group, wish)


def _row_ids(groups: list[_Group]) -> str:
    return " ".join(each.row_ids for each in groups)


def _size(groups: list[_Group]) -> int:
    return sum(each.size for each in groups)
