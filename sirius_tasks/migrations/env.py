"""Alembic's entry point. `core.schema_version.upgrade` hands it a connection that is already in a transaction."""

from alembic import context

from sirius_tasks.core.database import SCHEMA

context.configure(connection=context.config.attributes["connection"], version_table_schema=SCHEMA)
context.run_migrations()
