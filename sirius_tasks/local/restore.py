"""Restores a backup into the local stack, and starts the stack on it."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sirius_tasks.catalog.generations.history import head
from sirius_tasks.client import Client
from sirius_tasks.core.errors import Refused, TaskError
from sirius_tasks.core.settings import Settings, get_settings, read_settings
from sirius_tasks.jobs import list_workers
from sirius_tasks.local import processes, stack
from sirius_tasks.local.home import Home
from sirius_tasks.local.programs import is_store
from sirius_tasks.local.readiness import Readiness
from sirius_tasks.local.state import SUPERVISOR, State, find_home, save, with_settings
from sirius_tasks.operations.backup import key_file_of
from sirius_tasks.operations.database import database_session
from sirius_tasks.operations.restore import Restored, refuse_if_not_empty, restore_database

_AUDIT_SECONDS = 60


def restore_stack(file: Path) -> Restored:
    home = find_home(get_settings())
    with stack.changing(home) as state:
        was_running = processes.find(home, SUPERVISOR) is not None
        key = _read_key(key_file_of(file))
        try:
            state, restored = _load_locally(home, with_settings(state, get_settings(), reconfigure=True), file)
        except BaseException:
            _put_back(home, state, was_running)
            raise
        if key:
            state = replace(state, secrets={**state.secrets, "SECRET_KEY": key})
            save(home, state)
        state = stack.start(home, state, thorough=True)
    settings = read_settings(state.exports(home))
    if state.workers:
        _bring_back_catalog(settings)
    served = _served_kinds(settings, state)
    waiting = {kind: count for kind, count in restored.without_worker.items() if kind not in served}
    return Restored(restored.unfinished_jobs, waiting, settings.secret_key == key, state.workers)


def _served_kinds(settings: Settings, state: State) -> set[str]:
    """The kinds of this stack's workers. The backup's own workers may still look alive."""
    names = set(map(state.node_name, state.worker_names))
    with database_session(settings) as session:
        return {kind for worker in list_workers(session) if worker.name in names for kind in worker.kinds}


def _load_locally(home: Home, state: State, file: Path) -> tuple[State, Restored]:
    if processes.find(home, "postgres") or (state.token and "postgres" not in state.servers):
        # Check before stopping anything, so that a refused restore does not interrupt running jobs.
        with database_session(read_settings(state.exports(home))) as session:
            refuse_if_not_empty(session)
    state, started = stack.run_programs(home, state, list(filter(is_store, state.names)))
    Readiness(home, state, started).wait_for_database()
    return state, restore_database(read_settings(state.exports(home)), file, ignore=state.node_name(""))


def _bring_back_catalog(settings: Settings) -> None:
    """Audits the catalogs now, which refills Valkey. Otherwise they look empty until the next scheduled audit."""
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


def _read_key(file: Path) -> str | None:
    if not file.exists():
        return None
    key = file.read_bytes().strip()
    if len(key) != 64 or not key.isalnum():
        raise Refused(f"{file} is not the key that `backup` wrote. Fix it, or move it away.", code="bad_backup")
    return key.decode()
