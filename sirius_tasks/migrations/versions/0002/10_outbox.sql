-- Work that must follow a change of a job. It is written with the change, and done after that has committed.
CREATE TABLE sirius_tasks.job_outbox (
    topic text NOT NULL,
    id bigint GENERATED ALWAYS AS IDENTITY,
    subject text NOT NULL,
    PRIMARY KEY (topic, id)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000);

-- STRICT, so that it is not even called where the subject is NULL. The notification is as in jobs/store/wakeups.py.
CREATE FUNCTION sirius_tasks.add_to_outbox(topic text, subject text) RETURNS boolean LANGUAGE plpgsql STRICT AS $$
BEGIN
    INSERT INTO sirius_tasks.job_outbox (topic, subject) VALUES (topic, subject);
    RETURN pg_notify('sirius_tasks', '') IS NOT NULL;
END
$$;

INSERT INTO sirius_tasks.job_outbox (topic, subject)
SELECT 'next_in_key', concurrency_key FROM sirius_tasks.job_turn_requests
UNION ALL
SELECT 'event', job_id::text FROM sirius_tasks.job_announcements;

DROP TABLE sirius_tasks.job_turn_requests, sirius_tasks.job_announcements;
