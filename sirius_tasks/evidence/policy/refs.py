"""The order of a ref's scans: by ancestry, then commit time, then submission.

Each scan gets a `history_at` when it is submitted, so that finding the newest is a plain sort.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Select, and_, any_, func, or_, select, tuple_
from sqlalchemy.orm import Session

from sirius_tasks.core.database import database_time
from sirius_tasks.core.text import wildcard_matcher
from sirius_tasks.evidence.models import Scan
from sirius_tasks.schemas.refs import ANCESTOR_DIGITS, MAX_ANCESTORS

NEWEST_FIRST = (Scan.history_at.desc(), Scan.number.desc())

# Commit times order all but the closest relatives, so a scan keeps only so many ancestors.
KEPT_ANCESTORS = 100
_CLOSE_SCANS = 100
_SHORTEST_ID = 7
_STEP = timedelta(milliseconds=1)


def scans_of(project: str, ref: str | None) -> Select[Scan]:
    return select(Scan).where(Scan.project == project, Scan.ref == ref).order_by(*NEWEST_FIRST)


def holds_on(patterns: Sequence[str], ref: str | None) -> bool:
    """Whether a decision for these refs holds on this one. One without patterns holds everywhere."""
    return not patterns or (ref is not None and wildcard_matcher(patterns)(ref))


def older_than(scan: Scan) -> ColumnElement[bool]:
    return tuple_(Scan.history_at, Scan.number) < (scan.history_at, scan.number)


def of_commits(commits: Sequence[str]) -> ColumnElement[bool]:
    """Whether a scan is of one of these commits. Either side may be abbreviated."""
    wanted = {commit[:length].lower() for commit in commits for length in range(_SHORTEST_ID, ANCESTOR_DIGITS + 1)}
    start = func.lower(func.left(Scan.commit, ANCESTOR_DIGITS))
    short = [commit.lower() for commit in commits if _SHORTEST_ID <= len(commit) < ANCESTOR_DIGITS]
    same = start == any_(func.string_to_array("\n".join(wanted), "\n"))
    return or_(same, *(start.startswith(commit, autoescape=True) for commit in short))


def known_ancestors(session: Session, scan: Scan, given: Sequence[str]) -> list[str]:
    """The given ancestors, and those that earlier scans of the ref know for them.

    A shallow clone names only its parents.
    """
    query = (
        scans_of(scan.project, scan.ref)
        .with_only_columns(Scan.ancestors)
        .where(Scan.id != scan.id, of_commits(given))
        .limit(2)
    )
    further = session.scalars(query).all() if given else []
    ancestors = (commit[:ANCESTOR_DIGITS].lower() for commits in (given, *further) for commit in commits)
    return list(dict.fromkeys(ancestors))[:MAX_ANCESTORS]


def place_in_history(session: Session, scan: Scan, ancestors: Sequence[str], committed_at: datetime | None) -> None:
    """Sets `history_at`: the commit's time, moved if need be to lie between its ancestors and descendants."""
    others = scans_of(scan.project, scan.ref).where(Scan.id != scan.id)
    times = others.with_only_columns(Scan.history_at).limit(1)
    scan.ancestors = list(ancestors[:KEPT_ANCESTORS])
    if scan.commit and (earlier := session.scalar(times.where(_same_commit(scan.commit)))):
        scan.history_at = earlier
        return
    at = committed_at or database_time(session)
    floor = session.scalar(times.where(of_commits(ancestors))) if ancestors else None
    at = max(at, floor + _STEP) if floor else at
    close = others.with_only_columns(Scan.history_at, Scan.ancestors).where(Scan.history_at <= at).limit(_CLOSE_SCANS)
    own = (scan.commit or "")[:ANCESTOR_DIGITS].lower()
    if descendants := [time for time, theirs in (session.execute(close) if own else ()) if own in theirs]:
        ceiling = min(descendants)
        at = floor + (ceiling - floor) / 2 if floor and floor < ceiling else ceiling - _STEP
    scan.history_at = at


def earlier_scans(session: Session, scan: Scan, limit: int) -> list[Scan]:
    """The published scans that are most like this one, best first: those of its ref, or else of an ancestor, or any."""
    published = select(Scan).where(Scan.project == scan.project, Scan.published_at.is_not(None)).limit(limit)
    of_ref = published.where(Scan.ref == scan.ref).order_by(*NEWEST_FIRST)
    commits = [*filter(None, [scan.commit]), *scan.ancestors]
    queries = [of_ref.where(older_than(scan)), of_ref]
    queries += [published.where(of_commits(commits)).order_by(*NEWEST_FIRST)] * bool(commits)
    queries.append(published.order_by(Scan.number.desc()))
    return next(filter(None, (list(session.scalars(query)) for query in queries)), [])


def _same_commit(commit: str) -> ColumnElement[bool]:
    is_id = len(commit) >= _SHORTEST_ID and not commit.lower().strip("0123456789abcdef")
    return of_commits([commit]) if is_id else Scan.commit == commit


def share_a_commit(one: type[Scan], other: type[Scan]) -> ColumnElement[bool]:
    """Whether two scans are of one commit of one ref: `place_in_history` gives those the same `history_at`."""
    ids = [func.lower(each.commit) for each in (one, other)]
    same_place = (getattr(one, name) == getattr(other, name) for name in ("project", "ref", "history_at"))
    return and_(*same_place, or_(func.starts_with(*ids), func.starts_with(*reversed(ids))))


def was_scanned_on(session: Session, project: str, ref: str, commit: str) -> bool:
    query = scans_of(project, ref).with_only_columns(Scan.id).where(_same_commit(commit), ~Scan.provisional, ~Scan.tag)
    return session.scalar(query.limit(1)) is not None
