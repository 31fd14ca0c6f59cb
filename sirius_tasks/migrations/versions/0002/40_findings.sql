-- Each help text of a project, stored once. The digest is not unique, so that two publications never wait on each other.
CREATE TABLE sirius_tasks.help_texts (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    project text NOT NULL REFERENCES sirius_tasks.projects,
    digest bytea NOT NULL,
    text text,
    url text
);
CREATE INDEX help_texts_by_digest ON sirius_tasks.help_texts (digest);

CREATE FUNCTION pg_temp.help_digest(help text, url text) RETURNS bytea LANGUAGE sql IMMUTABLE
RETURN substr(sha256(convert_to(coalesce(url, '') || ' ' || coalesce(help, ''), 'UTF8')), 1, 16);

INSERT INTO sirius_tasks.help_texts (project, digest, text, url)
SELECT DISTINCT ON (1, 2) s.project, pg_temp.help_digest(f.help, f.help_url), f.help, f.help_url
FROM sirius_tasks.findings f JOIN sirius_tasks.scans s ON s.number = f.scan_number
WHERE f.help IS NOT NULL OR f.help_url IS NOT NULL;

-- schemas.traits.Traits(twins, from_0_1_0=True) in MessagePack.
CREATE FUNCTION pg_temp.old_traits(twins bigint) RETURNS bytea LANGUAGE sql IMMUTABLE
RETURN '\x92ce'::bytea || int4send(twins::integer) || '\xc3'::bytea;

ALTER TABLE sirius_tasks.findings
    -- The id of the tracked finding's first occurrence. NULL in that occurrence, so a first scan adds nothing to the index.
    ADD COLUMN tracked_id bigint,
    -- The decision that it carries, or that has lapsed for it.
    ADD COLUMN decision_id bigint,
    ADD COLUMN help_id bigint,
    -- It has an inline mark, which did not hold.
    ADD COLUMN marked boolean NOT NULL DEFAULT false,
    ADD COLUMN traits bytea,
    -- What only some findings have: further locations, a package, aliases, a host name.
    ADD COLUMN extras json;

-- Release 0.1.0 took the findings of a project with one fingerprint for the same finding.
CREATE TEMPORARY TABLE old_findings ON COMMIT DROP AS
SELECT f.id, s.project, f.fingerprint, f.path, f.line, h.id AS help_id,
       min(f.id) OVER (PARTITION BY s.project, f.fingerprint) AS tracked_id,
       count(*) OVER (PARTITION BY f.scan_number, left(f.fingerprint, 32)) AS twins
FROM sirius_tasks.findings f
JOIN sirius_tasks.scans s ON s.number = f.scan_number
LEFT JOIN sirius_tasks.help_texts h ON h.project = s.project AND h.digest = pg_temp.help_digest(f.help, f.help_url);
ANALYZE old_findings;

ALTER TABLE sirius_tasks.findings DROP COLUMN help, DROP COLUMN help_url;
UPDATE sirius_tasks.findings f
SET tracked_id = nullif(o.tracked_id, f.id), help_id = o.help_id, traits = pg_temp.old_traits(o.twins)
FROM old_findings o WHERE o.id = f.id;
CREATE INDEX findings_by_tracked ON sirius_tasks.findings (tracked_id, id) WHERE tracked_id IS NOT NULL;

-- Results that an inline mark keeps from being findings. Their ids lie among those of their scan's findings.
CREATE TABLE sirius_tasks.marked_results (LIKE sirius_tasks.findings INCLUDING DEFAULTS, PRIMARY KEY (id));

ALTER TABLE sirius_tasks.scans
    ADD COLUMN help_ids bigint[] NOT NULL DEFAULT '{}',
    ADD COLUMN outline bytea;
UPDATE sirius_tasks.scans s SET help_ids = used.ids
FROM (
    SELECT scan_number, array_agg(DISTINCT help_id) AS ids FROM sirius_tasks.findings WHERE help_id IS NOT NULL GROUP BY 1
) used WHERE used.scan_number = s.number;

-- Advice stays with the occurrence that it was given on, and the others of its tracked finding show the newest.
ALTER TABLE sirius_tasks.finding_advice ADD COLUMN tracked_id bigint;
UPDATE sirius_tasks.finding_advice a
SET tracked_id = coalesce((SELECT tracked_id FROM sirius_tasks.findings WHERE id = a.finding_id), a.finding_id);
ALTER TABLE sirius_tasks.finding_advice ALTER COLUMN tracked_id SET NOT NULL;
CREATE INDEX finding_advice_by_tracked ON sirius_tasks.finding_advice (tracked_id);

ALTER TABLE sirius_tasks.decisions RENAME TO old_decisions;
ALTER INDEX sirius_tasks.decisions_pkey RENAME TO old_decisions_pkey;

-- Every decision, with the occurrence that it was given for. A higher id is newer. A decision outlives its scan, so that
-- deleting the scan in which a finding was reopened does not bring an older dismissal back.
-- There is no foreign key, whose trigger would run for each row of a bulk change.
CREATE TABLE sirius_tasks.decisions (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    project text COLLATE "C" NOT NULL,
    tracked_id bigint NOT NULL,
    fingerprint text COLLATE "C" NOT NULL,
    path text,
    line integer,
    traits bytea,
    severity text NOT NULL,
    secret boolean NOT NULL,
    state text NOT NULL,
    reason text,
    path_filter text,
    scan_id uuid NOT NULL,
    actor text NOT NULL,
    at timestamptz NOT NULL
);

-- An old decision was for a set of identical findings, and becomes one for each of them. Where no scan has that finding
-- any more, it gets a tracked id that no occurrence can have.
INSERT INTO sirius_tasks.decisions
    (project, tracked_id, fingerprint, path, line, traits, severity, secret, state, reason, scan_id, actor, at)
SELECT d.project, coalesce(seen.tracked_id, -row_number() OVER ()), d.identity || ':' || n, seen.path, seen.line,
       pg_temp.old_traits(d.occurrences), (ARRAY['critical', 'high', 'medium', 'low', 'info'])[d.rank + 1], d.secret,
       d.state, d.reason, d.scan_id, d.actor, d.at
FROM sirius_tasks.old_decisions d
CROSS JOIN generate_series(1, d.occurrences) AS n
LEFT JOIN (
    SELECT DISTINCT ON (project, fingerprint) * FROM old_findings ORDER BY project, fingerprint, id DESC
) seen ON seen.project = d.project AND seen.fingerprint = d.identity || ':' || n
ORDER BY d.at;
DROP TABLE sirius_tasks.old_decisions;
DROP FUNCTION pg_temp.help_digest, pg_temp.old_traits;

CREATE INDEX decisions_by_tracked ON sirius_tasks.decisions (tracked_id);
CREATE INDEX decisions_by_fingerprint ON sirius_tasks.decisions (project, fingerprint) INCLUDE (tracked_id);
