"""Restores a backup into a database that holds no data."""

from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import inspect, text
from sqlalchemy.orm import Session

from sirius_tasks.catalog.identity import expect_replacement
from sirius_tasks.core.database import SCHEMA
from sirius_tasks.core.errors import Conflict, Forbidden, Refused
from sirius_tasks.core.schema_version import check_revision, migrate
from sirius_tasks.core.settings import PREFIX, Settings
from sirius_tasks.core.tokens import LOCAL_STACK_TOKEN
from sirius_tasks.jobs import ACTIVE, kind_stats, list_workers
from sirius_tasks.operations import dumps
from sirius_tasks.operations.database import database_session

# Tables that an idle installation fills by itself. Every other table, including future ones, counts as data.
_BOOKKEEPING = {
    "alembic_version",
    "catalog_valkeys",
    "catalog_watch",
    "job_counters",
    "job_kinds",
    "job_minutes",
    "job_rates",
    "job_schedules",
    "job_total_changes",
    "job_totals",
    "job_workers",
    "schema_compatibility",
}
_OWN_ROWS = {
    "tokens": f"name ~ '^{LOCAL_STACK_TOKEN}(-[0-9a-f]+)?$'",
    "sign_ins": "true",
    "default_policy": "revision = 0",
}

# Users' views and foreign keys that refer to our tables. DROP SCHEMA ... CASCADE would drop them too.
_DEPENDENTS = text("""
SELECT pg_describe_object(classid, objid, 0) FROM pg_depend JOIN pg_class ours ON ours.oid = refobjid
LEFT JOIN pg_rewrite ON classid = 'pg_rewrite'::regclass AND pg_rewrite.oid = objid
LEFT JOIN pg_constraint ON classid = 'pg_constraint'::regclass AND pg_constraint.oid = objid
JOIN pg_class theirs ON theirs.oid = coalesce(ev_class, conrelid)
WHERE refclassid = 'pg_class'::regclass AND ours.relnamespace = to_regnamespace(:schema)
    AND theirs.relnamespace <> ours.relnamespace
""")


@dataclass(frozen=True)
class Restored:
    unfinished_jobs: int
    without_worker: dict[str, int]  # how many of those each kind has that no running worker defines
    key_restored: bool = False
    workers: int = 0  # how many the command has started


def check_backup(file: Path, name: str) -> None:
    """Refuses a file that is not a complete backup, or that a newer release wrote. Messages call it `name`."""
    check_revision(dumps.revision_of(file, name))


def restore_database(settings: Settings, file: Path, ignore: str | None = None) -> Restored:
    """Loads and migrates a backup. Workers whose names end with `ignore` are known to have stopped."""
    with database_session(settings) as session:
        tables = inspect(session.connection()).get_table_names(SCHEMA)
        if tables:
            session.execute(text("SET LOCAL lock_timeout = '30s'"))
            _refuse_beside_workers(session, ignore)
            # Lock the tables, so that no job can be added between the check and the drop.
            session.execute(text(f"LOCK TABLE {', '.join(_qualified(session, table) for table in tables)}"))
        refuse_if_not_empty(session)
        if not session.scalar(text("SELECT has_database_privilege(current_database(), 'CREATE')")):
            raise Forbidden(f"Restoring makes the schema {SCHEMA}, which this role may not. Use the database's owner.")
        session.execute(text(f"DROP SCHEMA IF EXISTS {SCHEMA} CASCADE"))
        major = dumps.server_major(session)
    try:
        dumps.load(settings.require("database_url"), major, file)
    except dumps.DumpFailed as error:
        code = "not_empty" if "already exists" in error.detail else "bad_backup"
        raise Refused(
            f"Nothing was restored: {error.detail}. Use a whole backup and an empty home.", code=code
        ) from None
    finally:
        with database_session(settings) as session:
            migrate(session.get_bind().engine)
    with database_session(settings) as session:
        session.execute(text("ANALYZE"))
        expect_replacement(session)
        counts = {kind.kind: sum(kind.counts[state] for state in ACTIVE) for kind in kind_stats(session)}
    return Restored(sum(counts.values()), {kind: count for kind, count in counts.items() if count})


def _refuse_beside_workers(session: Session, ignore: str | None) -> None:
    for worker in list_workers(session):
        if worker.alive and not (ignore and worker.name.endswith(ignore)):
            refuse_if_not_empty(session)
            detail = f"The worker {worker.name} uses this database. Stop it, and try again after ten seconds."
            raise Conflict(detail, code="workers_running")


def refuse_if_not_empty(session: Session) -> None:
    found = [
        table
        for table in sorted(set(inspect(session.connection()).get_table_names(SCHEMA)) - _BOOKKEEPING)
        if session.scalar(
            text(f"SELECT EXISTS (SELECT FROM {_qualified(session, table)} WHERE NOT {_OWN_ROWS.get(table, 'false')})")
        )
    ]
    found += session.scalars(_DEPENDENTS, {"schema": SCHEMA})
    if found:
        raise Conflict(
            f"The database holds data ({', '.join(found)}), and restoring never overwrites any. "
            f"Set {PREFIX}DATABASE_URL to an empty database, or {PREFIX}HOME to a new folder in a shell that does not "
            "export another stack's settings.",
            code="not_empty",
        )


def _qualified(session: Session, table: str) -> str:
    return f"{SCHEMA}.{session.get_bind().dialect.identifier_preparer.quote(table)}"
