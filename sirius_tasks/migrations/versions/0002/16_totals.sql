-- Running totals of ended jobs, so that no figure has to count them.
-- The engine's statements count the jobs that they end (jobs/store/counting.py), and triggers count every other change.

-- Both only append here, so that no two transactions wait for one row. A chore moves the rows to the two below.
CREATE TABLE sirius_tasks.job_total_changes (
    minute timestamptz NOT NULL,
    lane text NOT NULL,
    kind text NOT NULL,
    bucket integer NOT NULL,
    count bigint NOT NULL,
    seconds double precision NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000);

CREATE TABLE sirius_tasks.job_totals (kind text, lane text, count bigint NOT NULL, PRIMARY KEY (kind, lane));

-- The last week. After two hours, all kinds and buckets of a minute share one row, whose kind is empty.
CREATE TABLE sirius_tasks.job_minutes (LIKE sirius_tasks.job_total_changes, PRIMARY KEY (minute, lane, kind, bucket));

DO $$
DECLARE
    -- A bucket is a range of run times. The bounds are RUN_TIME_BOUNDS in jobs/store/counting.py.
    add_rows CONSTANT text := $sql$
        INSERT INTO sirius_tasks.job_total_changes
        SELECT date_bin('1 minute', ended_at, 'epoch'), lane, kind,
            width_bucket(seconds, '{0.01, 0.1, 0.5, 1, 5, 15, 60, 300, 1800}'::float8[]), sum(sign), sum(sign * seconds)
        FROM (%s) ended GROUP BY 1, 2, 3, 4;
    $sql$;
    ended CONSTANT text := $sql$
        SELECT %2$s AS sign, ended_at, lane, kind, coalesce(date_part('epoch', ended_at - started_at), 0) AS seconds
        FROM %1$s WHERE ended_at IS NOT NULL
    $sql$;
    changed CONSTANT text := concat_ws(
        ' UNION ALL ', format(ended, '(SELECT NEW.*) new_row', 1), format(ended, '(SELECT OLD.*) old_row', -1)
    );
BEGIN
    EXECUTE format(add_rows, format(ended, 'sirius_tasks.jobs', 1));
    EXECUTE format($sql$
        CREATE FUNCTION sirius_tasks.count_inserted() RETURNS trigger LANGUAGE plpgsql AS $body$
        BEGIN IF EXISTS (SELECT FROM new_rows WHERE ended_at IS NOT NULL) THEN %s END IF; RETURN NULL; END $body$;
        CREATE FUNCTION sirius_tasks.count_updated() RETURNS trigger LANGUAGE plpgsql AS $body$
        BEGIN %s RETURN NULL; END $body$;
        CREATE FUNCTION sirius_tasks.count_deleted() RETURNS trigger LANGUAGE plpgsql AS $body$
        BEGIN %s RETURN NULL; END $body$;
    $sql$, format(add_rows, format(ended, 'new_rows', 1)), format(add_rows, changed),
    format(add_rows, format(ended, 'old_rows', -1)));
END
$$;

CREATE TRIGGER count_inserted AFTER INSERT ON sirius_tasks.jobs REFERENCING NEW TABLE AS new_rows
    EXECUTE FUNCTION sirius_tasks.count_inserted();
-- The engine always raises the revision, so this is for changes by hand.
CREATE TRIGGER count_updated AFTER UPDATE OF ended_at ON sirius_tasks.jobs FOR EACH ROW
    WHEN (OLD.revision = NEW.revision) EXECUTE FUNCTION sirius_tasks.count_updated();
CREATE TRIGGER count_deleted AFTER DELETE ON sirius_tasks.jobs REFERENCING OLD TABLE AS old_rows
    EXECUTE FUNCTION sirius_tasks.count_deleted();

-- For lists, which are newest first. With these, a filter that few jobs meet does not read them all.
CREATE INDEX jobs_ended_by_kind ON sirius_tasks.jobs (kind, id) WHERE ended_at IS NOT NULL;
CREATE INDEX jobs_ended_by_client ON sirius_tasks.jobs (client, id) WHERE ended_at IS NOT NULL;
CREATE INDEX jobs_not_completed ON sirius_tasks.jobs (lane, id) WHERE lane IN ('failed', 'cancelled', 'dependent');
CREATE INDEX jobs_with_error ON sirius_tasks.jobs (id) WHERE error IS NOT NULL;
-- The key comes first, and is ordered by its bytes, so that the keys of a batch can be found by their prefix.
DROP INDEX sirius_tasks.jobs_identity;
CREATE UNIQUE INDEX jobs_identity ON sirius_tasks.jobs (key text_pattern_ops, client, kind) WHERE key IS NOT NULL;
