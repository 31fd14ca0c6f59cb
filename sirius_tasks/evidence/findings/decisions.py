"""A project's decisions. Each is given for a tracked finding and the code that it had at that time."""

from datetime import datetime

from sqlalchemy import func, select, text
from sqlalchemy.orm import Session

from sirius_tasks.evidence.models import IDS_PER_SCAN, Scan
from sirius_tasks.schemas.traits import decode_traits

# LATERAL with LIMIT makes each lookup one index probe, whatever the planner believes of a new scan's size.
_REMEMBER = text("""
    INSERT INTO sirius_tasks.decisions (
        project, tracked_id, fingerprint, path, line, traits, severity, secret, state, reason, until, finding_id, tool,
        rule, path_filter, scan_id, actor, at, ref
    )
    SELECT :project, f.* , :path_filter, :scan_id, :actor, :at, :ref
    FROM unnest(string_to_array(:ids, ' ')::bigint[]) AS wanted, LATERAL (
        SELECT coalesce(tracked_id, id), fingerprint, path, line, traits, severity, secret, state, reason, until, id,
               tool, rule
        FROM sirius_tasks.findings WHERE id = wanted LIMIT 1
    ) f
""")
_STANDING = text("""
    SELECT d.id, d.traits, f.traits FROM unnest(string_to_array(:ids, ' ')::bigint[]) AS wanted,
        LATERAL (SELECT id, tracked_id, traits FROM sirius_tasks.findings WHERE id = wanted LIMIT 1) f,
        LATERAL (
            SELECT id, traits, status FROM sirius_tasks.decisions
            WHERE tracked_id = coalesce(f.tracked_id, f.id) OFFSET 0
        ) d
    WHERE d.status = 'standing'
""")
# One whose time is over is left to be marked as expired.
_REPLACE = text("""
    UPDATE sirius_tasks.decisions SET status = 'replaced'
    WHERE id = ANY (string_to_array(:ids, ' ')::bigint[]) AND status = 'standing' AND (until IS NULL OR until > :at)
""")
# An open finding has a decision only if that has expired.
_RECORD_CARRIED = text("""
    INSERT INTO sirius_tasks.finding_changes
        (finding_id, revision, action, old_state, state, reason, actor, at, until, detail)
    SELECT f.id, f.revision, CASE WHEN f.state = 'open' THEN 'expire' ELSE 'carry' END, 'open', f.state,
           coalesce(f.reason, d.reason), :actor, statement_timestamp(), d.until,
           jsonb_build_object('scan', d.scan_id, 'decided_by', d.actor, 'decided_at', d.at, 'decided_state', d.state)
    FROM sirius_tasks.findings f, LATERAL (
        SELECT scan_id, actor, at, state, reason, until FROM sirius_tasks.decisions WHERE id = f.decision_id LIMIT 1
    ) d
    WHERE f.id BETWEEN :first AND :last AND f.decision_id IS NOT NULL
""")
# A row that is locked is being pinned by another scan.
_PIN = text("""
    WITH pinned AS (
        SELECT d.id, f.fingerprint, f.path, f.line, f.traits
        FROM unnest(string_to_array(:ids, ' ')::bigint[]) AS wanted,
            LATERAL (SELECT * FROM sirius_tasks.findings WHERE id = wanted LIMIT 1) f,
            LATERAL (SELECT id FROM sirius_tasks.decisions WHERE id = f.decision_id FOR UPDATE SKIP LOCKED) d
    )
    UPDATE sirius_tasks.decisions d SET (fingerprint, path, line, traits) = (p.fingerprint, p.path, p.line, p.traits)
    FROM pinned p WHERE d.id = p.id
""")


def remember_decisions(
    session: Session, scan: Scan, ids: str, *, actor: str, at: datetime, path_filter: str | None
) -> None:
    """Records the state of the findings that were just triaged. Their ids are separated by spaces."""
    # Changes to different scans of the project take turns, so that each finds the decisions that it replaces.
    session.execute(select(func.pg_advisory_xact_lock(func.hashtext("decisions"), func.hashtext(scan.project))))
    standing = session.execute(_STANDING, {"ids": ids})
    if replaced := [str(row_id) for row_id, old, new in standing if _same_code(old, new)]:
        session.execute(_REPLACE, {"ids": " ".join(replaced), "at": at})
    values = {"ids": ids, "actor": actor, "at": at, "path_filter": path_filter}
    session.execute(_REMEMBER, values | {"project": scan.project, "scan_id": scan.id, "ref": scan.ref})


def _same_code(old_traits: bytes | None, new_traits: bytes | None) -> bool:
    """Decisions for different code stand side by side, since each branch carries its own."""
    old, new = decode_traits(old_traits).code, decode_traits(new_traits).code
    return old is None or new is None or old.basis == new.basis


def record_carried(session: Session, scan: Scan) -> None:
    """Adds a change to the record of each finding that a decision was carried onto, or that it lapsed for."""
    ids = {"first": scan.first_id, "last": scan.first_id + IDS_PER_SCAN - 1}
    session.execute(_RECORD_CARRIED, ids | {"actor": scan.client})


def pin_decisions(session: Session, finding_ids: list[int]) -> None:
    """Ties the decisions that these findings carry to their code, which was unknown when the decisions were given."""
    session.execute(_PIN, {"ids": " ".join(map(str, finding_ids))})
