-- The patterns of the refs that a token is bound to. Empty for a token that may use any ref.
ALTER TABLE sirius_tasks.tokens ADD COLUMN refs text[] NOT NULL DEFAULT '{}';
