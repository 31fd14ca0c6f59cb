"""A project's decisions. Each is given for a tracked finding and the code that it had at that time."""

from datetime import datetime

from sqlalchemy import text
from sqlalchemy.orm import Session

from sirius_tasks.evidence.models import IDS_PER_SCAN, Scan

# LATERAL with LIMIT makes each lookup one index probe, whatever the planner believes of a new scan's size.
_REMEMBER = text("""
    INSERT INTO sirius_tasks.decisions (
        project, tracked_id, fingerprint, path, line, traits, severity, secret, state, reason, path_filter, scan_id,
        actor, at
    )
    SELECT :project, f.* , :path_filter, :scan_id, :actor, :at
    FROM unnest(string_to_array(:ids, ' ')::bigint[]) AS wanted, LATERAL (
        SELECT coalesce(tracked_id, id), fingerprint, path, line, traits, severity, secret, state, reason
        FROM sirius_tasks.findings WHERE id = wanted LIMIT 1
    ) f
""")
_RECORD_CARRIED = text("""
    INSERT INTO sirius_tasks.finding_changes (finding_id, revision, action, old_state, state, reason, actor, at, detail)
    SELECT f.id, f.revision, 'carry', 'open', f.state, f.reason, :actor, statement_timestamp(),
           jsonb_build_object('scan', d.scan_id, 'decided_by', d.actor, 'decided_at', d.at, 'decided_state', d.state)
    FROM sirius_tasks.findings f, LATERAL (
        SELECT scan_id, actor, at, state FROM sirius_tasks.decisions WHERE id = f.decision_id LIMIT 1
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
    values = {"ids": ids, "actor": actor, "at": at, "path_filter": path_filter}
    session.execute(_REMEMBER, values | {"project": scan.project, "scan_id": scan.id})


def record_carried(session: Session, scan: Scan) -> None:
    """Adds a change to the record of each finding that a decision was carried onto, or that it lapsed for."""
    ids = {"first": scan.first_id, "last": scan.first_id + IDS_PER_SCAN - 1}
    session.execute(_RECORD_CARRIED, ids | {"actor": scan.client})


def pin_decisions(session: Session, finding_ids: list[int]) -> None:
    """Ties the decisions that these findings carry to their code, which was unknown when the decisions were given."""
    session.execute(_PIN, {"ids": " ".join(map(str, finding_ids))})
