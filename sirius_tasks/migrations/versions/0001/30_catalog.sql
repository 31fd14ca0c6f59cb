-- A generation has a plan while it is being activated, and a number from then on.
CREATE TABLE sirius_tasks.catalog_generations (
    marker text PRIMARY KEY,
    catalog text NOT NULL,
    number integer,
    valkey text NOT NULL,
    plan text,
    old_marker text,
    action text NOT NULL,
    source text,
    client text NOT NULL,
    job_id uuid NOT NULL,
    added integer NOT NULL,
    updated integer NOT NULL,
    removed integer NOT NULL,
    ids text[] NOT NULL,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    UNIQUE (catalog, number),
    CHECK ((number IS NULL) <> (plan IS NULL))
);
CREATE UNIQUE INDEX catalog_one_plan ON sirius_tasks.catalog_generations (catalog) WHERE number IS NULL;

CREATE TABLE sirius_tasks.catalog_blobs (
    catalog text,
    digest text,
    value bytea NOT NULL,
    PRIMARY KEY (catalog, digest)
);

-- A key had this value from generation `since` to the one before `until`.
CREATE TABLE sirius_tasks.catalog_values (
    catalog text,
    key text COLLATE "C",
    since integer,
    until integer,
    digest text NOT NULL,
    facts text,
    PRIMARY KEY (catalog, key, since)
);
CREATE UNIQUE INDEX catalog_present_values ON sirius_tasks.catalog_values (catalog, key) WHERE until IS NULL;

-- Which source owned an entry, over the same ranges of generations.
CREATE TABLE sirius_tasks.catalog_claims (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    catalog text NOT NULL,
    key text COLLATE "C" NOT NULL,
    since integer NOT NULL,
    until integer,
    source text NOT NULL,
    path text NOT NULL,
    checksum text NOT NULL,
    given text NOT NULL,
    fingerprint text NOT NULL
);
CREATE UNIQUE INDEX catalog_present_claims ON sirius_tasks.catalog_claims (catalog, key) WHERE until IS NULL;

CREATE TABLE sirius_tasks.catalog_sources (
    catalog text,
    name text,
    url text,
    branch text,
    commit text,
    every integer,
    manifest_digest text,
    kept jsonb NOT NULL,
    rejected integer NOT NULL,
    removed boolean NOT NULL,
    synced_at timestamptz NOT NULL,
    PRIMARY KEY (catalog, name)
);

-- Reports that are too long for a job's result.
CREATE TABLE sirius_tasks.catalog_reports (
    job_id uuid PRIMARY KEY,
    report jsonb NOT NULL,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp()
);

-- The addresses and server processes at which workers have found each Valkey.
CREATE TABLE sirius_tasks.catalog_valkeys (
    name text PRIMARY KEY,
    valkey text NOT NULL
);

-- One row: what the watch over the agents' notifications remembers.
CREATE TABLE sirius_tasks.catalog_watch (
    canary uuid PRIMARY KEY,
    notified boolean NOT NULL,
    seen_empty text -- the Valkey that had no templates before the first generation
);
INSERT INTO sirius_tasks.catalog_watch VALUES (gen_random_uuid(), false, NULL);
