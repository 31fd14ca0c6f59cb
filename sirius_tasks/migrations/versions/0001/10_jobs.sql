CREATE TABLE sirius_tasks.jobs (
    id uuid PRIMARY KEY,
    run_id uuid NOT NULL,
    position bigint GENERATED ALWAYS AS IDENTITY,
    kind text NOT NULL,
    client text NOT NULL,
    key text,
    command_digest text,
    retry_of uuid,
    state text NOT NULL,
    -- The indexes name the lane and never the state or the lease, so starting a job and renewing its lease touch none.
    lane text NOT NULL,
    revision integer NOT NULL DEFAULT 1,
    priority integer NOT NULL,
    concurrency_key text,
    attempt integer NOT NULL DEFAULT 0,
    max_attempts integer,
    protected boolean NOT NULL,
    submit_hook_due boolean NOT NULL,
    worker text,
    lease_expires_at timestamptz,
    created_at timestamptz NOT NULL,
    run_at timestamptz NOT NULL,
    deadline_at timestamptz,
    started_at timestamptz,
    ended_at timestamptz,
    input_id uuid,
    -- json keeps the escapes of NUL and of lone surrogates, which jsonb refuses.
    payload json NOT NULL,
    checkpoint json NOT NULL,
    progress json,
    result json,
    error json
) WITH (fillfactor = 70, autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 5000);

CREATE UNIQUE INDEX jobs_identity ON sirius_tasks.jobs (client, kind, key) WHERE key IS NOT NULL;
CREATE UNIQUE INDEX jobs_one_successor ON sirius_tasks.jobs (retry_of) WHERE retry_of IS NOT NULL;
CREATE INDEX jobs_successors ON sirius_tasks.jobs (run_id) WHERE retry_of IS NOT NULL;
CREATE INDEX jobs_ready ON sirius_tasks.jobs (kind, priority DESC, position) WHERE lane = 'ready';
CREATE INDEX jobs_later ON sirius_tasks.jobs (run_at) WHERE lane = 'later';
CREATE INDEX jobs_blocked ON sirius_tasks.jobs (concurrency_key, position) WHERE lane = 'blocked';
CREATE INDEX jobs_owned ON sirius_tasks.jobs (kind) WHERE lane IN ('owned', 'ending');
-- No claim can use this one, since a claim takes jobs without a deadline too.
CREATE INDEX jobs_deadline ON sirius_tasks.jobs (deadline_at)
    WHERE lane IN ('ready', 'later', 'blocked') AND deadline_at IS NOT NULL;
CREATE INDEX jobs_ended ON sirius_tasks.jobs (lane, ended_at) WHERE ended_at IS NOT NULL;
CREATE UNIQUE INDEX jobs_one_per_concurrency_key ON sirius_tasks.jobs (concurrency_key)
    WHERE concurrency_key IS NOT NULL AND lane IN ('ready', 'later', 'owned');

CREATE TABLE sirius_tasks.job_attempts (
    job_id uuid NOT NULL REFERENCES sirius_tasks.jobs ON DELETE CASCADE,
    number integer NOT NULL,
    worker text NOT NULL,
    started_at timestamptz NOT NULL,
    ended_at timestamptz NOT NULL,
    outcome text NOT NULL,
    error json,
    PRIMARY KEY (job_id, number)
);

CREATE TABLE sirius_tasks.job_turn_requests (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    concurrency_key text NOT NULL
);

CREATE TABLE sirius_tasks.job_announcements (
    job_id uuid PRIMARY KEY REFERENCES sirius_tasks.jobs ON DELETE CASCADE
);

CREATE TABLE sirius_tasks.job_inputs (
    id uuid PRIMARY KEY,
    client text NOT NULL,
    digest text,
    taken boolean NOT NULL DEFAULT false,
    expires_at timestamptz
);

CREATE TABLE sirius_tasks.job_input_chunks (
    input_id uuid NOT NULL REFERENCES sirius_tasks.job_inputs ON DELETE CASCADE,
    number integer NOT NULL,
    sealed bytea NOT NULL,
    PRIMARY KEY (input_id, number)
);
ALTER TABLE sirius_tasks.job_input_chunks ALTER sealed SET STORAGE EXTERNAL;

CREATE TABLE sirius_tasks.job_kinds (
    name text PRIMARY KEY,
    queue text NOT NULL,
    scope text NOT NULL,
    attempts integer,
    timeout double precision NOT NULL,
    deadline double precision,
    concurrency_key text,
    computes_key boolean NOT NULL,
    has_on_submit boolean NOT NULL,
    has_on_end boolean NOT NULL
);

CREATE TABLE sirius_tasks.job_schedules (
    name text PRIMARY KEY,
    kind text,
    payload json,
    client text,
    every double precision NOT NULL,
    next_at timestamptz NOT NULL
);

CREATE TABLE sirius_tasks.job_workers (
    name text PRIMARY KEY,
    kinds text[] NOT NULL,
    slots integer NOT NULL,
    busy integer NOT NULL,
    taking_work boolean NOT NULL,
    seen_at timestamptz NOT NULL
);

CREATE TABLE sirius_tasks.job_counters (
    name text PRIMARY KEY,
    value bigint NOT NULL
);
