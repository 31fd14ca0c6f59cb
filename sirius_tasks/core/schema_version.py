"""Bringing the database to this release's schema, and refusing any other."""

from functools import cache
from pathlib import Path

from sqlalchemy import Connection, Engine, inspect, text

from sirius_tasks.core.database import SCHEMA
from sirius_tasks.core.errors import Refused, Unavailable

_MIGRATIONS = Path(__file__).parent.parent / "migrations"


class SchemaTooNew(Refused):
    code = "schema_too_new"


class SchemaTooOld(Unavailable):
    code = "schema_too_old"


def migrate(engine: Engine) -> str:
    """Applies what is missing in one transaction, and returns the revision. Several hosts may run it at once."""
    with engine.begin() as connection:
        upgrade(connection)
    return newest_revision()


def upgrade(connection: Connection) -> None:
    """Applies what is missing, in the connection's transaction."""
    # Imported here, since every worker and server checks the schema, and only this needs Alembic.
    from alembic import command
    from alembic.config import Config

    connection.execute(text("SELECT pg_advisory_xact_lock(hashtext('sirius_tasks.migrate'))"))
    # IF NOT EXISTS would still ask for the right to create schemas, which a shared database may not grant.
    if connection.scalar(text("SELECT to_regnamespace(:name)"), {"name": SCHEMA}) is None:
        connection.execute(text(f"CREATE SCHEMA {SCHEMA}"))
    stored_revision(connection)
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")


def check_schema(connection: Connection) -> None:
    if stored_revision(connection) != newest_revision():
        raise SchemaTooOld("The database lacks this release's tables. Run: sirius-tasks migrate")


def stored_revision(connection: Connection) -> str | None:
    """The database's revision, or None if it has no tables of ours. One that is newer than this release is refused."""
    if not inspect(connection).has_table("alembic_version", SCHEMA):
        return None
    revision: str | None = connection.scalar(text(f"SELECT version_num FROM {SCHEMA}.alembic_version"))
    if revision is not None:
        check_revision(revision)
    return revision


def check_revision(revision: str) -> None:
    if revision not in _revisions():
        raise SchemaTooNew(f"The data has schema {revision}, which is newer than this release. Upgrade sirius-tasks.")


def newest_revision() -> str:
    return _revisions()[0]


@cache
def _revisions() -> list[str]:
    """Newest first. A revision's file is named NUMBER_subject.py."""
    return sorted((file.name.partition("_")[0] for file in _MIGRATIONS.glob("versions/[0-9]*.py")), reverse=True)
