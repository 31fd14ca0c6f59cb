-- When the finding's state stops holding. It is cleared then, so the index's past is empty whenever workers keep up.
ALTER TABLE sirius_tasks.findings ADD COLUMN until timestamptz;
ALTER TABLE sirius_tasks.marked_results ADD COLUMN until timestamptz;
CREATE INDEX findings_expiring ON sirius_tasks.findings (until, scan_number) WHERE until IS NOT NULL;

ALTER TABLE sirius_tasks.finding_changes
    ADD COLUMN until timestamptz,
    DROP CONSTRAINT finding_changes_action_check,
    ADD CONSTRAINT finding_changes_action_check CHECK (action IN ('triage', 'carry', 'expire', 'delete'));

-- A decision outlives its scan, so it keeps what the register says of its finding.
ALTER TABLE sirius_tasks.decisions
    ADD COLUMN until timestamptz,
    ADD COLUMN status text NOT NULL DEFAULT 'standing',
    ADD COLUMN finding_id bigint,
    ADD COLUMN ref text,
    ADD COLUMN tool text,
    ADD COLUMN rule text;

UPDATE sirius_tasks.decisions d SET (finding_id, ref) = (
    SELECT f.id, s.ref FROM sirius_tasks.scans s
    LEFT JOIN sirius_tasks.findings f ON f.scan_number = s.number AND f.fingerprint = d.fingerprint
    WHERE s.id = d.scan_id
), (tool, rule) = (SELECT tool, rule FROM sirius_tasks.findings WHERE id = d.tracked_id);

-- The register lists the decisions that keep a finding from counting.
CREATE INDEX decisions_standing ON sirius_tasks.decisions (id)
    WHERE status = 'standing' AND state NOT IN ('open', 'needs_review');
CREATE INDEX decisions_by_project ON sirius_tasks.decisions (project, id);
CREATE INDEX decisions_expiring ON sirius_tasks.decisions (until, id) WHERE status = 'standing' AND until IS NOT NULL;

CREATE INDEX scans_by_project ON sirius_tasks.scans (project, number);
