-- A job of an adopted Celery app. For any other, app and queue are empty, and the rest is NULL.
ALTER TABLE sirius_tasks.jobs
    ADD app text NOT NULL DEFAULT '',
    ADD queue text NOT NULL DEFAULT '',
    -- Celery's id. A retry or a replacement is a new job under the same one.
    ADD task_id text,
    -- Celery's message, which only a pool process reads. PostgreSQL keeps a large one outside the row.
    ADD message text;

-- It is compressed already.
ALTER TABLE sirius_tasks.jobs ALTER message SET STORAGE EXTERNAL;

DROP INDEX sirius_tasks.jobs_ready, sirius_tasks.jobs_ending;
CREATE INDEX jobs_ready ON sirius_tasks.jobs (kind, app, queue, limit_key, priority DESC, position) WHERE lane = 'ready';
CREATE INDEX jobs_ending ON sirius_tasks.jobs (app, (CASE WHEN app = '' THEN kind ELSE queue END), run_at)
    WHERE lane = 'ending';
CREATE INDEX jobs_by_task_id ON sirius_tasks.jobs (task_id) WHERE task_id IS NOT NULL;

ALTER TABLE sirius_tasks.job_kinds
    ADD app text NOT NULL DEFAULT '', DROP CONSTRAINT job_kinds_pkey, ADD PRIMARY KEY (name, app);

ALTER TABLE sirius_tasks.job_workers
    ADD app text NOT NULL DEFAULT '',
    ADD queues text[] NOT NULL DEFAULT '{}',
    ADD tasks text[] NOT NULL DEFAULT '{}';

-- Celery's result backend. The key is a task's id, or a group's after a prefix.
CREATE TABLE sirius_tasks.task_results (
    app text NOT NULL,
    key text NOT NULL,
    state text NOT NULL,
    value bytea NOT NULL,
    -- While this chord is open, the result does not expire.
    chord text,
    expires_at timestamptz,
    PRIMARY KEY (app, key)
);
CREATE INDEX task_results_expiry ON sirius_tasks.task_results (expires_at) WHERE expires_at IS NOT NULL;

-- A chord is open from its first part, or from when its size is known, until its body has been sent.
CREATE TABLE sirius_tasks.task_chords (
    app text NOT NULL,
    id text NOT NULL,
    size integer,
    -- Parts that have ended, without those that a task has added.
    ended integer NOT NULL DEFAULT 0,
    is_full boolean NOT NULL DEFAULT false,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (app, id)
) WITH (fillfactor = 50);

-- No foreign key, since its check would lock the chord's row in the transaction of a task that adds a part.
CREATE TABLE sirius_tasks.task_chord_parts (
    app text NOT NULL,
    chord text NOT NULL,
    task_id text NOT NULL,
    number integer,
    was_added boolean NOT NULL DEFAULT false,
    -- NULL for an added part that has not ended.
    value bytea,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (app, chord, task_id)
);
CREATE INDEX task_chord_parts_awaited ON sirius_tasks.task_chord_parts (app, chord) WHERE value IS NULL;

-- Tasks that are not to start, also if they are only sent later. An empty stamp stands for the task's id.
CREATE TABLE sirius_tasks.task_revocations (
    app text NOT NULL,
    stamp text NOT NULL,
    value text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (app, stamp, value)
);

-- Whether a job is running in this attempt. STRICT, so that it costs nothing where no job is given.
CREATE FUNCTION sirius_tasks.is_in_attempt(job uuid, number integer) RETURNS boolean LANGUAGE plpgsql STRICT STABLE
SET enable_seqscan = off AS $$
BEGIN
    RETURN EXISTS (SELECT FROM sirius_tasks.jobs WHERE id = job AND lane = 'owned' AND attempt = number);
END
$$;

-- Stores messages as jobs, and wakes the workers of their queues. A call that joins a chord is stored only if that
-- chord is among the filled ones. Nobody is woken for the job `taken`, which the same commit starts. Its
-- task id is locked, so that a revoke, which cannot see that job yet, can wait for the commit.
-- A function keeps its plan, also behind a pooler, where nothing can be prepared.
CREATE FUNCTION sirius_tasks.store_calls(of_app text, calls text, filled text[], taken uuid, channel text)
RETURNS void LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    woken bigint;
BEGIN
    WITH stored AS (
        INSERT INTO sirius_tasks.jobs (
            id, run_id, kind, app, queue, task_id, client, payload, message, priority, limit_key, command_digest,
            checkpoint, protected, submit_hook_due, state, lane, created_at, run_at, deadline_at
        ) SELECT
            id, id, kind, of_app, queue, task_id, 'celery', payload::json, message, coalesce(priority, 0), limit_key,
            digest, '{}', false, false, 'queued', CASE WHEN eta > statement_timestamp() THEN 'later' ELSE 'ready' END,
            statement_timestamp(), greatest(eta, statement_timestamp()), expires
        FROM json_to_recordset(calls::json) given (
            id uuid, kind text, queue text, task_id text, payload text, message text, priority int, eta timestamptz,
            expires timestamptz, limit_key text, digest text, joins text
        ) WHERE joins IS NULL OR joins = ANY (filled)
        ON CONFLICT (id) DO NOTHING RETURNING id, lane, queue, task_id
    )
    SELECT count(CASE
        WHEN id = taken THEN pg_advisory_xact_lock(hashtext(of_app), hashtext(task_id))
        ELSE pg_notify(channel, of_app || '/' || queue)
    END) INTO woken FROM stored WHERE lane = 'ready';
END
$$;
