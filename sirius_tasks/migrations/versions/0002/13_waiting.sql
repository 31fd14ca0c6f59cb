-- What a job can wait for: its start time, a limit, a rate, a pause, and other jobs.

-- document ->> name, for a document that may hold the escape of a NUL or a lone surrogate, where ->> fails.
CREATE FUNCTION sirius_tasks.json_text(document json, name text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT regexp_replace(
        replace(document::text, '\\', '\u005c'),
        '\\u0000|\\ud[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..)\\ud[c-f]..', '\\ufffd', 'g'
    )::json ->> name
$$;

ALTER TABLE sirius_tasks.jobs
    ADD project text,
    ADD limit_key text COLLATE "C",
    -- Another job depends on this one, so its end goes on the outbox.
    ADD awaited boolean NOT NULL DEFAULT false;

UPDATE sirius_tasks.jobs SET project = sirius_tasks.json_text(payload, 'project')
WHERE payload::text LIKE '%"project":"%' AND length(sirius_tasks.json_text(payload, 'project')) <= 255;

CREATE INDEX jobs_of_project ON sirius_tasks.jobs (project, id) WHERE project IS NOT NULL;

-- A job that has never been due leaves its concurrency key's line, and joins it at its start time.
WITH not_due AS (
    UPDATE sirius_tasks.jobs SET lane = 'scheduled'
    WHERE lane IN ('later', 'blocked') AND concurrency_key IS NOT NULL AND run_at > now() AND started_at IS NULL
    RETURNING concurrency_key
)
INSERT INTO sirius_tasks.job_outbox (topic, subject) SELECT DISTINCT 'next_in_key', concurrency_key FROM not_due;

DROP INDEX sirius_tasks.jobs_ready, sirius_tasks.jobs_later, sirius_tasks.jobs_deadline;
-- limit_key is NULL unless the kind has a limit for each key. With it, a claim skips a full key in one step.
CREATE INDEX jobs_ready ON sirius_tasks.jobs (kind, limit_key, priority DESC, position) WHERE lane = 'ready';
CREATE INDEX jobs_later ON sirius_tasks.jobs (run_at) WHERE lane IN ('later', 'scheduled');
-- By kind, so that expiry skips a paused kind in one step. No claim can use it: a claim takes jobs without a deadline too.
CREATE INDEX jobs_deadline ON sirius_tasks.jobs (kind, deadline_at)
    WHERE lane IN ('ready', 'later', 'blocked', 'scheduled', 'dependent') AND deadline_at IS NOT NULL;

ALTER TABLE sirius_tasks.job_kinds
    ADD limit_name text,
    ADD limit_count integer,
    ADD limit_has_key boolean NOT NULL DEFAULT false,
    ADD rate_name text,
    ADD rate_count integer,
    ADD rate_seconds double precision;

-- When a limited kind last got a job, and of which key. Keys take turns, and so do kinds that share a limit.
CREATE TABLE sirius_tasks.job_limit_turns (
    kind text PRIMARY KEY,
    last_key text COLLATE "C",
    served_at timestamptz NOT NULL
) WITH (fillfactor = 20);

-- Each start that still counts against a rate. job_id is set for as long as expires_at is an estimate.
CREATE TABLE sirius_tasks.job_rate_starts (
    name text NOT NULL,
    expires_at timestamptz NOT NULL,
    job_id uuid
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000);
CREATE INDEX job_rate_starts_by_time ON sirius_tasks.job_rate_starts (name, expires_at);
CREATE INDEX job_rate_starts_estimated ON sirius_tasks.job_rate_starts (name) WHERE job_id IS NOT NULL;

CREATE TABLE sirius_tasks.job_pauses (
    kind text PRIMARY KEY,
    reason text NOT NULL,
    paused_by text NOT NULL,
    paused_at timestamptz NOT NULL
);

-- Pruning deletes a job's rows in these two tables. They have no foreign keys: a connection keeps the plan of a key's
-- check, and one made while the table was small scans it for each of a batch's 100,000 rows.
CREATE TABLE sirius_tasks.job_dependants (
    job_id uuid PRIMARY KEY,
    on_failure text NOT NULL,
    -- Seconds of the deadline that remain. The job's deadline_at is NULL while a dependency is under way.
    time_left double precision
);

-- A dependency is a run, not one job, so that its retry's successor stands in for it.
CREATE TABLE sirius_tasks.job_dependencies (
    job_id uuid NOT NULL,
    number integer NOT NULL,
    run_id uuid NOT NULL,
    state text NOT NULL DEFAULT 'under_way',
    PRIMARY KEY (job_id, number)
);
CREATE INDEX job_dependencies_by_run ON sirius_tasks.job_dependencies (run_id, state);
CREATE INDEX job_dependencies_unmet ON sirius_tasks.job_dependencies (job_id, state, number) WHERE state <> 'completed';

CREATE TABLE sirius_tasks.job_steps (
    job_id uuid NOT NULL REFERENCES sirius_tasks.jobs ON DELETE CASCADE,
    name text NOT NULL,
    result json NOT NULL,
    PRIMARY KEY (job_id, name)
);

ALTER TABLE sirius_tasks.job_schedules ALTER every DROP NOT NULL, ADD cron text, ADD tz text;
