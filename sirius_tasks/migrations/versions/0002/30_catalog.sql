-- A rollback goes back to the generation `target`. With `undone` it reverts that one generation, and nothing later.
ALTER TABLE sirius_tasks.catalog_generations
    ADD target integer,
    ADD undone integer,
    ADD commit text;

-- Whether we wrote the value, or an audit found it.
ALTER TABLE sirius_tasks.catalog_values ADD by_us boolean NOT NULL DEFAULT true;
UPDATE sirius_tasks.catalog_values AS value SET by_us = false
FROM sirius_tasks.catalog_generations AS made
WHERE (made.catalog, made.number) = (value.catalog, value.since) AND made.action IN ('observed', 'restored');

-- Whether the source's file has passed today's checks. If not, the next sync parses it again.
ALTER TABLE sirius_tasks.catalog_claims ADD checked boolean NOT NULL DEFAULT false;

ALTER TABLE sirius_tasks.catalog_sources
    ADD rejected_files jsonb NOT NULL DEFAULT '[]',
    ADD changed_at timestamptz,
    ADD error text, -- why the last sync failed, until one succeeds
    ADD failed_at timestamptz,
    ADD rolled_back_to integer; -- until the next sync
UPDATE sirius_tasks.catalog_sources AS source SET changed_at = (
    SELECT max(created_at) FROM sirius_tasks.catalog_generations AS made
    WHERE (made.catalog, made.source) = (source.catalog, source.name) AND number IS NOT NULL AND ids <> '{}'
);

-- What a source's last sync reported while a generation was the newest, so that a rollback can bring it back.
CREATE TABLE sirius_tasks.catalog_source_states (
    catalog text,
    name text,
    generation integer,
    commit text,
    kept jsonb NOT NULL,
    rejected integer NOT NULL,
    rejected_files jsonb NOT NULL,
    PRIMARY KEY (catalog, name, generation)
);
INSERT INTO sirius_tasks.catalog_source_states
SELECT catalog, name, (
    SELECT coalesce(max(number), 0) FROM sirius_tasks.catalog_generations AS made
    WHERE (made.catalog, made.source) = (source.catalog, source.name)
), commit, kept, rejected, '[]'
FROM sirius_tasks.catalog_sources AS source;

-- Whether the workers write to a real Sirius, and have no folder in which to keep scripts for its scanner.
ALTER TABLE sirius_tasks.catalog_watch ADD lacks_nse_folder boolean NOT NULL DEFAULT false;
