-- Raises an error from inside a statement, which stops the rest of the same request, a COMMIT included.
CREATE FUNCTION sirius_tasks.refuse(state text, message text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION USING ERRCODE = state, MESSAGE = message;
END
$$;

CREATE FUNCTION sirius_tasks.drop_input(input_id uuid) RETURNS boolean LANGUAGE plpgsql STRICT AS $$
BEGIN
    DELETE FROM sirius_tasks.job_inputs WHERE id = input_id;
    RETURN FOUND;
END
$$;

ALTER TABLE sirius_tasks.jobs
    -- The submitter had the kind's schema, and that accepted the payload.
    ADD payload_checked boolean NOT NULL DEFAULT false,
    -- Of an async job whose process has died under it: how many jobs may share a process with it, itself included.
    ADD group_size integer,
    -- How often in a row a process has died while it ran the job's on_end hook.
    ADD hook_crashes smallint NOT NULL DEFAULT 0;

-- In the lane `ending`, run_at is the time of the hook's next try.
UPDATE sirius_tasks.jobs SET run_at = least(run_at, now()), lease_expires_at = NULL WHERE lane = 'ending';
CREATE INDEX jobs_ending ON sirius_tasks.jobs (kind, run_at) WHERE lane = 'ending';
CREATE INDEX jobs_ending_with_key ON sirius_tasks.jobs (concurrency_key)
    WHERE lane = 'ending' AND concurrency_key IS NOT NULL;

DROP INDEX sirius_tasks.jobs_owned;
CREATE INDEX jobs_owned ON sirius_tasks.jobs (kind) WHERE lane = 'owned';
