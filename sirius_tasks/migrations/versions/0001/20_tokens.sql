CREATE TABLE sirius_tasks.tokens (
    id uuid PRIMARY KEY,
    name text NOT NULL,
    digest text NOT NULL UNIQUE,
    scopes text[] NOT NULL,
    project text,
    created_at timestamptz NOT NULL DEFAULT now(),
    revoked_at timestamptz
);

-- A name is free again once its token is revoked, so a client keeps its jobs and idempotency keys over a rotation.
CREATE UNIQUE INDEX tokens_live_name ON sirius_tasks.tokens (name) WHERE revoked_at IS NULL;

-- What a browser holds in place of a token: a one-time ticket in a link, then a session in a cookie.
CREATE TABLE sirius_tasks.sign_ins (
    digest text PRIMARY KEY,
    token_id uuid NOT NULL REFERENCES sirius_tasks.tokens ON DELETE CASCADE,
    is_ticket boolean NOT NULL,
    expires_at timestamptz NOT NULL
);
