-- Advisories and rules. A generation lists its parts, and each part names a file by its digest.
CREATE TABLE sirius_tasks.data_generations (
    kind text,
    number integer,
    active boolean NOT NULL,
    previous integer,  -- the generation that was active when this one was made
    parts jsonb NOT NULL,
    client text NOT NULL,
    job_id uuid NOT NULL,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (kind, number)
);
CREATE UNIQUE INDEX data_one_active_generation ON sirius_tasks.data_generations (kind) WHERE active;

-- The files, in compressed pieces. Generations share the files that did not change between them.
CREATE TABLE sirius_tasks.data_chunks (
    kind text,
    digest text,
    number integer,
    content bytea NOT NULL,
    PRIMARY KEY (kind, digest, number)
);
ALTER TABLE sirius_tasks.data_chunks ALTER content SET STORAGE EXTERNAL;
