ALTER TABLE sirius_tasks.scans
    ADD COLUMN tag boolean NOT NULL DEFAULT false,
    -- Of a modified checkout whose ref nobody named. It never becomes a baseline.
    ADD COLUMN provisional boolean NOT NULL DEFAULT false,
    ADD COLUMN ancestors text[] NOT NULL DEFAULT '{}',
    -- Orders the scans of a ref: see evidence/policy/refs.py.
    ADD COLUMN history_at timestamptz NOT NULL DEFAULT clock_timestamp();

-- The same as schemas.refs.plain_ref.
CREATE FUNCTION pg_temp.plain_ref(ref text) RETURNS text LANGUAGE sql IMMUTABLE
RETURN regexp_replace(ref, '^((refs/)?(heads|tags|remotes/[^/]+)/|origin/)+(?=.)', '');

UPDATE sirius_tasks.scans SET tag = ref ~ '^(refs/)?tags/.', ref = pg_temp.plain_ref(ref) WHERE ref <> pg_temp.plain_ref(ref);
UPDATE sirius_tasks.scans SET terms = terms || jsonb_build_object('baseline_name', pg_temp.plain_ref(terms ->> 'baseline_name'))
WHERE published_at IS NULL;
UPDATE sirius_tasks.projects SET policy = policy || jsonb_build_object('baseline', pg_temp.plain_ref(policy ->> 'baseline'))
WHERE policy ->> 'baseline' IS NOT NULL;
DROP FUNCTION pg_temp.plain_ref;

-- A commit that was scanned again keeps the place of its first scan.
UPDATE sirius_tasks.scans s SET history_at = first.at
FROM (
    SELECT id, min(created_at) OVER (PARTITION BY project, ref, coalesce(commit, id::text)) AS at FROM sirius_tasks.scans
) first WHERE first.id = s.id;

DROP INDEX sirius_tasks.scans_by_ref;
CREATE INDEX scans_by_ref ON sirius_tasks.scans (project, ref, history_at, number);
