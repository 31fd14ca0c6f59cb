CREATE TABLE sirius_tasks.projects (
    name text PRIMARY KEY,
    salt text NOT NULL,
    policy jsonb NOT NULL,
    policy_revision integer NOT NULL,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp()
);

CREATE TABLE sirius_tasks.project_changes (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    project text NOT NULL REFERENCES sirius_tasks.projects,
    action text NOT NULL,
    actor text NOT NULL,
    detail jsonb NOT NULL,
    at timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE INDEX project_changes_project ON sirius_tasks.project_changes (project, id);

-- No key points at a job: jobs are pruned, and evidence is not.
CREATE TABLE sirius_tasks.scans (
    id uuid PRIMARY KEY,
    number integer GENERATED ALWAYS AS IDENTITY UNIQUE,
    project text NOT NULL REFERENCES sirius_tasks.projects,
    client text NOT NULL,
    ref text,
    commit text,
    sources jsonb NOT NULL,
    terms jsonb NOT NULL,
    status text NOT NULL CHECK (status IN ('pending', 'complete', 'incomplete')),
    revision integer NOT NULL,
    gate text NOT NULL CHECK (gate IN ('pending', 'passed', 'failed', 'incomplete')),
    gate_reasons jsonb NOT NULL,
    gaps jsonb NOT NULL,
    account jsonb,
    tally jsonb NOT NULL,
    deleted integer NOT NULL,
    job_id uuid NOT NULL,
    job_state text,
    binding jsonb,
    cleanup_job_id uuid,
    cleanup_until timestamptz,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    published_at timestamptz,
    CONSTRAINT only_complete_evidence_is_judged
        CHECK (gate IN ('pending', 'incomplete') OR (status = 'complete' AND published_at IS NOT NULL))
);
CREATE INDEX scans_by_ref ON sirius_tasks.scans (project, ref, number);
CREATE INDEX scans_awaiting_cleanup ON sirius_tasks.scans (cleanup_until) WHERE cleanup_until IS NOT NULL;

-- id is the scan's number times a million, plus the finding's ordinal. A scan is therefore one range of ids, sorted by
-- severity and then by path, and neither needs an index. There is no foreign key, whose trigger would run per row.
CREATE TABLE sirius_tasks.findings (
    id bigint PRIMARY KEY,
    scan_number integer NOT NULL,
    revision integer NOT NULL DEFAULT 1,
    line integer,
    end_line integer,
    start_column integer,
    exclusion smallint,
    secret boolean NOT NULL,
    new boolean,
    truncated boolean NOT NULL,
    state text COLLATE "C" NOT NULL DEFAULT 'open',
    severity text NOT NULL,
    fingerprint text COLLATE "C" NOT NULL,
    tool text COLLATE "C" NOT NULL,
    rule text COLLATE "C" NOT NULL,
    path text COLLATE "C",
    severity_source text NOT NULL,
    message text NOT NULL,
    snippet text,
    cwe json NOT NULL,
    cve json NOT NULL,
    help text,
    help_url text,
    reason text,
    triaged_by text,
    triaged_at timestamptz
);
CREATE UNIQUE INDEX findings_by_fingerprint ON sirius_tasks.findings (scan_number, fingerprint);
CREATE INDEX findings_by_rule ON sirius_tasks.findings (rule, id);
CREATE INDEX findings_by_tool ON sirius_tasks.findings (tool, id);
CREATE INDEX findings_by_state ON sirius_tasks.findings (state, id);
CREATE INDEX findings_secret ON sirius_tasks.findings (id) WHERE secret;
CREATE INDEX findings_new ON sirius_tasks.findings (id) WHERE new;
CREATE INDEX findings_excluded ON sirius_tasks.findings (id) WHERE exclusion IS NOT NULL;

-- The first id from `low` on whose path is not before `bound`, or `high` + 1. The range holds one severity.
CREATE FUNCTION sirius_tasks.first_finding_at(low bigint, high bigint, bound text) RETURNS bigint
LANGUAGE plpgsql STABLE AS $$
DECLARE
    middle bigint;
    before boolean;
BEGIN
    WHILE low <= high LOOP
        middle := (low + high) / 2;
        SELECT coalesce(path, '') < bound COLLATE "C" INTO before
        FROM sirius_tasks.findings WHERE id BETWEEN middle AND high ORDER BY id LIMIT 1;
        IF before THEN low := middle + 1; ELSE high := middle - 1; END IF;
    END LOOP;
    RETURN low;
END $$;

CREATE TABLE sirius_tasks.finding_changes (
    finding_id bigint NOT NULL,
    revision integer NOT NULL,
    action text NOT NULL CHECK (action IN ('triage', 'carry', 'delete')),
    old_state text NOT NULL,
    state text,
    reason text,
    actor text NOT NULL,
    at timestamptz NOT NULL,
    detail jsonb,
    PRIMARY KEY (finding_id, revision)
);
CREATE INDEX finding_deletions ON sirius_tasks.finding_changes (finding_id) WHERE action = 'delete';

CREATE TABLE sirius_tasks.finding_advice (
    finding_id bigint PRIMARY KEY,
    summary text NOT NULL,
    remediation text,
    suggested_state text,
    confidence double precision,
    advisor text NOT NULL,
    at timestamptz NOT NULL
);

-- The latest decision on each set of identical findings. It outlives its scan, so that deleting the scan in which a
-- finding was reopened does not bring an older dismissal back.
CREATE TABLE sirius_tasks.decisions (
    project text NOT NULL REFERENCES sirius_tasks.projects,
    identity text COLLATE "C" NOT NULL,
    state text NOT NULL,
    reason text,
    rank smallint NOT NULL,
    secret boolean NOT NULL,
    occurrences integer NOT NULL,
    scan_id uuid NOT NULL,
    actor text NOT NULL,
    at timestamptz NOT NULL,
    PRIMARY KEY (project, identity)
);

CREATE TABLE sirius_tasks.artifacts (
    scan_id uuid NOT NULL REFERENCES sirius_tasks.scans ON DELETE CASCADE,
    name text NOT NULL,
    size integer NOT NULL,
    digest text NOT NULL,
    tool text NOT NULL,
    source text NOT NULL,
    raw_size integer NOT NULL,
    raw_digest text NOT NULL,
    content bytea NOT NULL,
    PRIMARY KEY (scan_id, name)
);
