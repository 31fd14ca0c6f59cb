CREATE TABLE sirius_tasks.webhooks (
    id uuid PRIMARY KEY,
    name text NOT NULL UNIQUE,
    -- For display. The whole address and the signing secret are in `sealed`, encrypted under SECRET_KEY.
    url text NOT NULL,
    sealed bytea NOT NULL,
    events text[] NOT NULL,
    project text,
    created_by text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);

-- Whether a failed job of this kind goes on the outbox. A failed delivery never does: its event could fail in turn.
-- It is PL/pgSQL, so that a statement which ends a job neither plans nor locks anything for it unless the job has failed.
CREATE FUNCTION sirius_tasks.failure_is_watched(kind text) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN kind NOT IN ('webhooks.deliver', 'webhooks.test')
        AND EXISTS (SELECT FROM sirius_tasks.webhooks WHERE events && ARRAY['job.failed', 'source.failed']);
END $$;

-- Whether the gate of each project's main ref passed when it was last renewed. A change of it is an event.
CREATE TABLE sirius_tasks.main_gates (project text PRIMARY KEY, passed boolean NOT NULL);

-- The order is that of evidence/policy/main_refs.py, and then newest first.
INSERT INTO sirius_tasks.main_gates (project, passed)
SELECT DISTINCT ON (s.project) s.project, s.gate = 'passed'
FROM sirius_tasks.scans s
JOIN sirius_tasks.projects p ON p.name = s.project
LEFT JOIN sirius_tasks.scans named ON named.project = p.name AND named.id::text = p.policy ->> 'baseline'
WHERE s.gate <> 'pending'
ORDER BY s.project, (s.ref = coalesce(named.ref, p.policy ->> 'baseline')) IS TRUE DESC,
    (s.ref = 'main') IS TRUE DESC, (s.ref = 'master') IS TRUE DESC, s.history_at DESC, s.number DESC;
