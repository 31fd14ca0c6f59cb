-- Each secret that a scan found, once for each ref and commit. It outlives the scan, so it keeps what a later scan or a
-- decision needs of the finding. No row holds a secret's value.
CREATE TABLE sirius_tasks.leaks (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    project text NOT NULL REFERENCES sirius_tasks.projects,
    ref text,
    tracked_id bigint NOT NULL,
    -- A keyed hash of the value. NULL for a secret from a report, or from before this revision.
    digest bigint,
    -- The commit that added it, if one was searched.
    added_in text,
    added_at timestamptz,
    found_at timestamptz NOT NULL,
    -- The commit of the scan that first found it.
    found_in text,
    -- The rest describes its newest occurrence, but severity, tool, rule and message stay those of the first.
    scan_id uuid NOT NULL,
    finding_id bigint NOT NULL,
    fingerprint text NOT NULL,
    traits bytea,
    severity text NOT NULL,
    tool text NOT NULL,
    rule text NOT NULL,
    path text,
    line integer,
    message text NOT NULL
);
CREATE UNIQUE INDEX leaks_once ON sirius_tasks.leaks (project, tracked_id, coalesce(ref, ''), coalesce(added_in, ''));

-- The commits up to which a ref was searched for secrets. A later search starts from them.
CREATE TABLE sirius_tasks.searched_commits (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    project text NOT NULL REFERENCES sirius_tasks.projects,
    ref text,
    commit text NOT NULL,
    -- The scanned folder's path in its repository: "backend/", or "" for the root.
    folder text NOT NULL,
    at timestamptz NOT NULL
);
CREATE INDEX searched_commits_by_ref ON sirius_tasks.searched_commits (project, ref, id);

INSERT INTO sirius_tasks.leaks (
    project, ref, tracked_id, found_at, found_in, scan_id, finding_id, fingerprint, traits, severity, tool, rule, path,
    line, message
)
SELECT DISTINCT ON (1, 2, 3) s.project, s.ref, coalesce(f.tracked_id, f.id), min(s.published_at) OVER same,
       first_value(s.commit) OVER (same ORDER BY f.id), s.id, f.id, f.fingerprint, f.traits, f.severity, f.tool, f.rule,
       f.path, f.line, f.message
FROM sirius_tasks.findings f JOIN sirius_tasks.scans s ON s.number = f.scan_number
WHERE f.secret AND NOT f.marked
WINDOW same AS (PARTITION BY s.project, s.ref, coalesce(f.tracked_id, f.id))
ORDER BY 1, 2, 3, f.id DESC;

INSERT INTO sirius_tasks.searched_commits (project, ref, commit, folder, at)
SELECT project, ref, lower(commit), '', published_at FROM sirius_tasks.scans
WHERE commit ~ '^[0-9a-fA-F]{7,64}$' AND published_at IS NOT NULL
  AND jsonb_path_exists(account, '$.tools[*] ? (@.name == "kingfisher" && (@.outcome == "complete" || @.outcome == "incomplete"))')
ORDER BY number;
