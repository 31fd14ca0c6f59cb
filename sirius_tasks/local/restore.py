"""Restoring a backup, where there is nothing to lose."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from sqlalchemy import inspect, text
from sqlalchemy.orm import Session

from sirius_tasks.catalog.generations.history import head
from sirius_tasks.catalog.identity import expect_replacement
from sirius_tasks.client import Client
from sirius_tasks.core.database import SCHEMA
from sirius_tasks.core.errors import Conflict, Forbidden, Refused, TaskError
from sirius_tasks.core.schema_version import check_revision, migrate
from sirius_tasks.core.settings import PREFIX, Settings, get_settings, read_settings
from sirius_tasks.jobs import ACTIVE, kind_stats, list_workers
from sirius_tasks.local import processes, stack
from sirius_tasks.local.backup import key_file_of
from sirius_tasks.local.home import Home
from sirius_tasks.local.installation import database_session, is_local
from sirius_tasks.local.programs import is_store
from sirius_tasks.local.readiness import TOKEN_NAME, Readiness
from sirius_tasks.local.state import SUPERVISOR, State, find_home, save, with_settings
from sirius_tasks.operations import dumps

_AUDIT_SECONDS = 60

# What an installation writes by merely running. Any other table counts as data, also one that is added later.
_BOOKKEEPING = {
    "alembic_version",
    "catalog_valkeys",
    "catalog_watch",
    "job_counters",
    "job_kinds",
    "job_schedules",
    "job_workers",
}
_OWN_ROWS = {"tokens": f"name ~ '^{TOKEN_NAME}(-[0-9a-f]+)?$'", "sign_ins": "true"}

# DROP SCHEMA would take them along: a user's view of our tables, or a foreign key to one.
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
    key_restored: bool
    workers: int  # how many the command has started


def restore(file: Path, name: str) -> Restored:
    check_revision(dumps.revision_of(file, name))
    if not is_local("database_url"):
        return Restored(_load(get_settings(), file), key_restored=False, workers=0)
    home = find_home(get_settings())
    with stack.changing(home) as state:
        was_running = processes.find(home, SUPERVISOR) is not None
        key = _read_key(key_file_of(file))
        try:
            state, unfinished = _load_locally(home, with_settings(state, get_settings(), reconfigure=True), file)
        except BaseException:
            _put_back(home, state, was_running)
            raise
        if key:
            state = replace(state, secrets={**state.secrets, "SECRET_KEY": key})
            save(home, state)
        state = stack.start(home, state, thorough=True)
    if state.workers:
        _bring_back_catalog(read_settings(state.exports(home)))
    return Restored(unfinished, state.settings()[PREFIX + "SECRET_KEY"] == key, state.workers)


def _load_locally(home: Home, state: State, file: Path) -> tuple[State, int]:
    if processes.find(home, "postgres") or (state.token and "postgres" not in state.servers):
        # A refusal must not interrupt the jobs of a stack that is in use.
        with database_session(read_settings(state.exports(home))) as session:
            _refuse_to_destroy(session)
    state, started = stack.run_programs(home, state, list(filter(is_store, state.names)))
    Readiness(home, state, started).wait_for_database()
    return state, _load(read_settings(state.exports(home)), file, ignore=state.node_name(""))


def _bring_back_catalog(settings: Settings) -> None:
    """The next audit would do it anyway, but until then the catalog would look empty."""
    with database_session(settings) as session:
        catalogs = [catalog for catalog in ("templates", "nse") if head(session, catalog)[0]]
    with Client(settings.url, settings.token) as client, suppress(TimeoutError):
        for audit in [client.submit(f"{catalog}.audit") for catalog in catalogs]:
            audit.wait(_AUDIT_SECONDS)


def _put_back(home: Home, before: State, was_running: bool) -> None:
    state = stack.forget_choices(home, before)
    if was_running:
        with suppress(TaskError):
            stack.start(home, state, thorough=False)
    else:
        stack.stop(home, state)


def _load(settings: Settings, file: Path, ignore: str | None = None) -> int:
    """Returns how many jobs are unfinished. `ignore` ends the names of workers that are known to have stopped."""
    with database_session(settings) as session:
        tables = inspect(session.connection()).get_table_names(SCHEMA)
        if tables:
            session.execute(text("SET LOCAL lock_timeout = '30s'"))
            _refuse_beside_workers(session, ignore)
            # From the check to the drop, nobody can add a job.
            session.execute(text(f"LOCK TABLE {', '.join(_qualified(session, table) for table in tables)}"))
        _refuse_to_destroy(session)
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
        return sum(kind.counts[state] for kind in kind_stats(session) for state in ACTIVE)


def _refuse_beside_workers(session: Session, ignore: str | None) -> None:
    for worker in list_workers(session):
        if worker.alive and not (ignore and worker.name.endswith(ignore)):
            _refuse_to_destroy(session)
            detail = f"The worker {worker.name} uses this database. Stop it, and try again after ten seconds."
            raise Conflict(detail, code="workers_running")


def _refuse_to_destroy(session: Session) -> None:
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


def _read_key(file: Path) -> str | None:
    if not file.exists():
        return None
    key = file.read_bytes().strip()
    if len(key) != 64 or not key.isalnum():
        raise Refused(f"{file} is not the key that `backup` wrote. Mend it, or move it away.", code="bad_backup")
    return key.decode()
