"""Decisions that hold only until a time.

Each occurrence that was given or carried such a decision has that time in `until`. Once it has passed, the occurrence
is opened again and its scan's gate renewed. New scans do not carry the decision: see matching.verdicts.
"""

import time
from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import ColumnElement, func, or_, select, text, update
from sqlalchemy.orm import Session

from sirius_tasks.core.database import database_time, side_work
from sirius_tasks.core.errors import Refused
from sirius_tasks.core.text import some
from sirius_tasks.evidence.access import current_policy, finding_name
from sirius_tasks.evidence.findings.counts import CountKey, counts_of, store_counts
from sirius_tasks.evidence.models import Decision, Finding, Scan
from sirius_tasks.evidence.policy.gate import renew_gate
from sirius_tasks.evidence.policy.main_refs import proposes_a_change
from sirius_tasks.schemas.durations import parse_duration, parse_moment
from sirius_tasks.schemas.evidence_enums import COUNTING_STATES, WAIVING_STATES, DecisionStatus, TriageState
from sirius_tasks.schemas.policies import Policy
from sirius_tasks.webhooks import MAX_LISTED, EventType, emit

CHECK_SECONDS = 5
# A round starts on no further scan after this long, so that other chores get their turn.
ROUND_SECONDS = 5
EXPIRY_ACTOR = "expiry"

# Unlike clock_timestamp(), statement_timestamp() can be part of an index condition.
# The lower bound keeps the estimate small before a large scan has been analysed, or each query would be JIT-compiled.
_FINDING_IS_DUE = Finding.until.between(text("'-infinity'"), func.statement_timestamp())
# OFFSET makes PostgreSQL use the index on `until`. With stale statistics it would read all findings of a given scan.
_SCAN_IS_DUE = Scan.number.in_(select(Finding.scan_number).where(_FINDING_IS_DUE).offset(0))
_DECISION_IS_DUE = (Decision.status == DecisionStatus.STANDING, Decision.until <= func.statement_timestamp())

# Opens a scan's findings whose time is over, records that, and counts them by what the scan's counts distinguish.
# A decision that was given at exactly that time is the one that ended theirs: see decisions._RETIME.
# `new` becomes true, since a baseline must not spare the finding any longer. It stays as it is in a pull request, and
# if someone ended the decision, because the next scan would judge it so.
_REOPEN = text("""
    WITH due AS (
        SELECT id, state, reason, triaged_by, triaged_at, until, new, ended_by, ended_in
        FROM sirius_tasks.findings f LEFT JOIN LATERAL (
            SELECT actor AS ended_by, (SELECT number FROM sirius_tasks.scans WHERE id = d.scan_id) AS ended_in
            FROM sirius_tasks.decisions d
            WHERE d.tracked_id = coalesce(f.tracked_id, f.id) AND d.at = f.until LIMIT 1
        ) ending ON true
        WHERE until <= statement_timestamp() AND scan_number = :number
    ), reopened AS (
        UPDATE sirius_tasks.findings f
        SET state = 'open', reason = NULL, triaged_by = NULL, triaged_at = NULL, until = NULL,
            new = CASE WHEN f.new IS NOT NULL THEN f.new OR (due.ended_by IS NULL AND NOT :proposed) END,
            revision = f.revision + 1
        FROM due WHERE f.id = due.id
        RETURNING due.*, f.new AS is_new, f.revision, f.severity, f.secret, f.exclusion IS NOT NULL AS excluded
    ), recorded AS (
        INSERT INTO sirius_tasks.finding_changes
            (finding_id, revision, action, old_state, state, reason, actor, at, until, detail)
        SELECT id, revision, 'expire', state, 'open', reason, :actor, statement_timestamp(), until,
               jsonb_build_object('decided_by', triaged_by, 'decided_at', triaged_at, 'decided_state', state)
                   || jsonb_strip_nulls(jsonb_build_object('ended_by', ended_by, 'ended_in', ended_in))
        FROM reopened
    )
    SELECT count(*), ended_by, is_new, severity, state, secret, excluded, new FROM reopened GROUP BY 2, 3, 4, 5, 6, 7, 8
""")


def checked_until(state: TriageState, until: str | None, policy: Policy, now: datetime) -> datetime | None:
    """When a new decision expires: as asked for, or else as late as the policy allows."""
    if state in COUNTING_STATES:
        if until is not None:
            raise Refused(f"until: a finding that is {state} counts already, so there is nothing to expire.")
        return None
    latest = _latest(policy, now)
    if until is None:
        return latest
    try:
        moment = parse_moment(until, now)
    except ValueError as error:
        raise Refused(f"until: {error}") from None
    if latest and moment > latest:
        raise Refused(
            f"The policy lets a decision hold for at most {policy.max_acceptance} (max_acceptance), which is until "
            f"{latest:%Y-%m-%d %H:%M %Z}. Choose an earlier time.",
            code="acceptance_too_long",
        )
    return moment


def cap_decisions(session: Session, project: str, scans: Sequence[Scan], policy: Policy) -> None:
    """Gives what was decided before the policy had its cap no more time, from now, than a new decision would get."""
    if (latest := _latest(policy, database_time(session))) is None:
        return

    def outlasts(table: type[Decision | Finding]) -> ColumnElement[bool]:
        return table.state.in_(WAIVING_STATES) & or_(table.until.is_(None), table.until > latest)

    # Rows are locked only by changes that come to this function or replace the decision.
    standing = select(Decision.id).filter_by(project=project, status=DecisionStatus.STANDING).where(outlasts(Decision))
    quietly = {"synchronize_session": False}
    capped = update(Decision).where(Decision.id.in_(standing.with_for_update(skip_locked=True))).values(until=latest)
    session.execute(capped, execution_options=quietly)
    for scan in scans:
        if any(key.state in WAIVING_STATES for key in counts_of(scan)):
            carried = update(Finding).where(scan.holds(Finding.id), outlasts(Finding)).values(until=latest)
            session.execute(carried, execution_options=quietly)


def reopen_expired(session: Session, scan: Scan) -> str:
    """Opens the findings whose decision has expired, and returns a sentence on that for the gate's history.

    Call it with the scan locked, and renew the gate afterwards.
    """
    values = {"number": scan.number, "actor": EXPIRY_ACTOR, "proposed": proposes_a_change(session, scan)}
    groups = session.execute(_REOPEN, values).all()
    if not groups:
        return ""
    counts, ended = counts_of(scan), Counter[str | None]()
    for count, ended_by, is_new, *old in groups:
        ended[ended_by] += count
        key = CountKey(*old)
        counts[key] -= count
        counts[key._replace(state=TriageState.OPEN, new=is_new)] += count
    store_counts(scan, counts)
    scan.revision += 1
    return " ".join(
        f"{actor} ended {some(count, 'decision')} in another scan." if actor else f"{some(count, 'decision')} expired."
        for actor, count in ended.items()
    )


def apply_expiries(session: Session, *which: ColumnElement[bool]) -> None:
    """Applies the expiries that are due in the scans that meet the conditions.

    Call it before reading a finding's state or a scan's counts or gate, so that no answer depends on whether a worker's
    chore has run yet.
    """
    for number in _due_scans(session, *which):
        with side_work(session):
            _expire_in(session, number)


def expire_decisions(session: Session) -> None:
    """The workers' chore: applies what is due in all projects. A scan or decision that is locked waits a round."""
    deadline = time.monotonic() + ROUND_SECONDS
    projects = {
        *session.scalars(select(Scan.project).where(_SCAN_IS_DUE).distinct()),
        *session.scalars(select(Decision.project).where(*_DECISION_IS_DUE).distinct()),
    }
    for project in sorted(projects):
        _mark_expired(session, project)
        for number in reversed(_due_scans(session, Scan.project == project)):
            _expire_in(session, number, skip_locked=True)
            if time.monotonic() > deadline:
                return


def _due_scans(session: Session, *which: ColumnElement[bool]) -> Sequence[int]:
    return session.scalars(select(Scan.number).where(_SCAN_IS_DUE, *which).order_by(Scan.number)).all()


def _expire_in(session: Session, number: int, *, skip_locked: bool = False) -> None:
    locked = select(Scan).where(Scan.number == number).with_for_update(key_share=True, skip_locked=skip_locked)
    if scan := session.scalar(locked.execution_options(populate_existing=True)):
        renew_gate(session, scan, current_policy(session, scan.project), reopen_expired(session, scan))
        session.flush()


def _mark_expired(session: Session, project: str) -> None:
    due = select(Decision.id).where(Decision.project == project, *_DECISION_IS_DUE).with_for_update(skip_locked=True)
    marked = update(Decision).where(Decision.id.in_(due)).values(status=DecisionStatus.EXPIRED)
    names = ("id", "finding_id", "tracked_id", "tool", "rule", "severity", "path", "line", "state", "actor", "until")
    expired = marked.returning(*(getattr(Decision, name) for name in names)).cte()
    query = select(expired, func.count().over().label("total")).order_by(expired.c.id).limit(MAX_LISTED)
    if not (rows := session.execute(query).all()):
        return
    listed = [
        {"finding": finding_name(row.finding_id or row.tracked_id), "author": row.actor}
        | {name: getattr(row, name) for name in ("tool", "rule", "severity", "path", "line", "state", "until")}
        for row in rows
    ]
    lines = [
        f"Finding {it['finding']} ({it['severity']}, {it['rule']}): {it['state']} by {it['author']}" for it in listed
    ]
    emit(
        session,
        EventType.DECISION_EXPIRED,
        f"{some(rows[0].total, 'decision')} in {project} expired.",
        {"count": rows[0].total, "decisions": listed},
        project=project,
        lines=[*lines, "See: sirius-tasks decisions list --status expired"],
    )


def _latest(policy: Policy, now: datetime) -> datetime | None:
    return now + parse_duration(policy.max_acceptance) if policy.max_acceptance else None
