-- Submit messages that are acknowledged, and wait for a pool process to make their jobs.
CREATE TABLE sirius_tasks.job_submissions (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    kind text NOT NULL,
    message json NOT NULL,
    tries integer NOT NULL DEFAULT 0,
    created_at timestamptz NOT NULL DEFAULT now(),
    due_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX job_submissions_due ON sirius_tasks.job_submissions (kind, due_at, id);

-- The submitter's W3C traceparent, and its tracestate after a space.
ALTER TABLE sirius_tasks.jobs ADD trace_context text;

-- Of a failed attempt. Both are redacted and bounded.
ALTER TABLE sirius_tasks.job_attempts ADD traceback text, ADD log text;
