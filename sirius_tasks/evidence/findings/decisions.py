"""A project's latest decisions, and how they are carried onto a new scan."""

from datetime import datetime

from sqlalchemy import text
from sqlalchemy.orm import Session

from sirius_tasks.evidence.findings.counts import CountKey, Counts
from sirius_tasks.evidence.models import Scan
from sirius_tasks.schemas.evidence_enums import Severity, TriageState

# Identical findings share the part of their fingerprint before ":", and ";" is the next character.
_IDENTICAL = """
    sirius_tasks.findings f WHERE f.scan_number = :number
    AND f.fingerprint > d.identity || ':' AND f.fingerprint < d.identity || ';'
"""
_RANK = "array_position(:severities, f.severity) - 1"

# If identical findings have different states, store `open`, which is never carried. Store their lowest severity.
_REMEMBER = text(f"""
    INSERT INTO sirius_tasks.decisions
        (project, identity, state, reason, rank, secret, occurrences, scan_id, actor, at)
    SELECT :project, d.identity, same.state, :reason, same.rank, same.secret, same.occurrences,
           :scan_id, :actor, :at
    FROM (
        SELECT DISTINCT split_part(fingerprint, ':', 1) COLLATE "C" AS identity
        FROM unnest(string_to_array(:fingerprints, ' ')) AS fingerprint
    ) d, LATERAL (
        SELECT CASE WHEN min(f.state) = max(f.state) THEN min(f.state) ELSE 'open' END AS state,
               max({_RANK}) AS rank, bool_and(f.secret) AS secret, count(*) AS occurrences
        FROM {_IDENTICAL}
    ) same
    ORDER BY d.identity
    ON CONFLICT (project, identity) DO UPDATE SET
        (state, reason, rank, secret, occurrences, scan_id, actor, at) = (
            excluded.state, excluded.reason, excluded.rank, excluded.secret, excluded.occurrences,
            excluded.scan_id, excluded.actor, excluded.at)
""")

_CARRY = text(f"""
    WITH carried AS (
        SELECT unnest(same.ids) AS id, d.state, d.reason, d.actor, d.at, d.scan_id
        FROM sirius_tasks.decisions d, LATERAL (
            SELECT array_agg(f.id) AS ids, count(*) AS occurrences,
                   bool_and({_RANK} >= d.rank AND f.secret <= d.secret) AS no_worse
            FROM {_IDENTICAL}
        ) same
        WHERE d.project = :project AND d.state NOT IN ('open', 'fixed')
          AND same.no_worse AND same.occurrences <= d.occurrences
    ), changed AS (
        UPDATE sirius_tasks.findings f
        SET state = c.state, reason = c.reason, triaged_by = c.actor, triaged_at = c.at, revision = f.revision + 1
        FROM carried c WHERE f.id = c.id
        RETURNING f.id, f.revision, f.severity, f.secret, f.exclusion IS NOT NULL AS excluded, f.new,
                  c.state, c.reason, c.actor, c.at, c.scan_id
    ), recorded AS (
        INSERT INTO sirius_tasks.finding_changes
            (finding_id, revision, action, old_state, state, reason, actor, at, detail)
        SELECT id, revision, 'carry', 'open', state, reason, :actor, clock_timestamp(),
               jsonb_build_object('scan', scan_id, 'decided_by', actor, 'decided_at', at)
        FROM changed
    )
    SELECT count(*), severity, state, secret, excluded, new FROM changed GROUP BY 2, 3, 4, 5, 6
""")


def remember_decisions(
    session: Session, scan: Scan, fingerprints: str, reason: str | None, actor: str, at: datetime
) -> None:
    """Notes the decision on the findings that were just triaged. Their fingerprints are separated by spaces."""
    change = {"fingerprints": fingerprints, "reason": reason, "actor": actor, "at": at, "scan_id": scan.id}
    session.execute(_REMEMBER, _about(scan) | change)


def carry_decisions(session: Session, scan: Scan, counts: Counts) -> int:
    """Copies decisions onto the scan's findings, which are all open, and moves them in the counts."""
    carried = 0
    for count, *key in session.execute(_CARRY, _about(scan) | {"actor": scan.client}):
        counts[CountKey(*key)] += count
        counts[CountKey(*key)._replace(state=TriageState.OPEN)] -= count
        carried += count
    return carried


def _about(scan: Scan) -> dict[str, object]:
    return {"project": scan.project, "number": scan.number, "severities": list(Severity)}
