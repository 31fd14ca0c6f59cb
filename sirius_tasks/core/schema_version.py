"""Bringing the database to this release's schema, and refusing one that this release cannot run on.

A revision that only adds can name an older one in the table `schema_compatibility`. Releases from that one on then go
on running through the migration.
"""

import time

from sqlalchemy import Column, Connection, Engine, Table, Text, exc, inspect, select, text

from sirius_tasks.core.database import LOCK_IS_HELD, SCHEMA, Base, sqlstate
from sirius_tasks.core.errors import Refused, Unavailable
from sirius_tasks.core.revisions import MIGRATIONS, known_revisions, newest_revision

# Every other statement on a table queues behind a migration that waits for its lock, heartbeats too.
LOCK_TIMEOUT = "200ms"
RETRY_SECONDS = 1.0
PATIENCE_SECONDS = 600

_TAKE_TURNS = text("SELECT pg_advisory_xact_lock(hashtext('sirius_tasks.migrate'))")

compatibility = Table(
    "schema_compatibility", Base.metadata, Column("revision", Text, primary_key=True), Column("oldest_revision", Text)
)


class SchemaTooNew(Refused):
    code = "schema_too_new"

    def __init__(self, revision: str) -> None:
        super().__init__(f"The data has schema {revision}, which is newer than this release. Upgrade sirius-tasks.")


class SchemaTooOld(Unavailable):
    code = "schema_too_old"


def migrate(engine: Engine) -> str:
    """Applies what is missing in one transaction, and returns the revision. Several hosts may run it at once."""
    give_up = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            with engine.begin() as connection:
                connection.execute(_TAKE_TURNS)
                connection.execute(text(f"SET LOCAL lock_timeout = '{LOCK_TIMEOUT}'"))
                return upgrade(connection)
        except exc.OperationalError as error:
            if sqlstate(error) not in LOCK_IS_HELD:
                raise
            if time.monotonic() > give_up:
                raise Unavailable(
                    "Nothing was migrated: an open transaction, such as a backup's or a job's, has held our tables "
                    f"for {PATIENCE_SECONDS} s. Find it in pg_stat_activity, and migrate again once it has ended."
                ) from None
        time.sleep(RETRY_SECONDS)


def upgrade(connection: Connection) -> str:
    """Applies what is missing, in the connection's transaction, and returns the revision."""
    connection.execute(_TAKE_TURNS)
    # IF NOT EXISTS would still ask for the right to create schemas, which a shared database may not grant.
    if connection.scalar(text("SELECT to_regnamespace(:name)"), {"name": SCHEMA}) is None:
        connection.execute(text(f"CREATE SCHEMA {SCHEMA}"))
    if is_current(revision := stored_revision(connection)):
        return str(revision)
    # Imported here, since every worker and server checks the schema, and only this needs Alembic.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")
    return newest_revision()


def check_schema(connection: Connection) -> None:
    if not is_current(stored_revision(connection)):
        raise SchemaTooOld("The database lacks this release's tables. Run: sirius-tasks migrate")


def is_current(stored: str | None) -> bool:
    """Whether this release has nothing to add to what `stored_revision` gave."""
    return stored is not None and stored >= newest_revision()


def stored_revision(connection: Connection) -> str | None:
    """The database's revision, or None if it has no tables of ours. One that this release can't run on is refused."""
    tables = inspect(connection)
    if not tables.has_table("alembic_version", SCHEMA):
        return None
    revision: str | None = connection.scalar(text(f"SELECT version_num FROM {SCHEMA}.alembic_version"))
    if revision is None or revision in known_revisions():
        return revision
    oldest = select(compatibility.c.oldest_revision).where(compatibility.c.revision == revision)
    if not tables.has_table(compatibility.name, SCHEMA) or connection.scalar(oldest) not in known_revisions():
        raise SchemaTooNew(revision)
    return revision


def check_revision(revision: str) -> None:
    if revision not in known_revisions():
        raise SchemaTooNew(revision)
