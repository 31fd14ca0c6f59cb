"""Waits until the stack's programs are ready, and fails at once if one of them exits."""

import sys
import time
from contextlib import suppress
from datetime import timedelta
from functools import partial

from sqlalchemy import func, select, text

from sirius_tasks.core import tokens
from sirius_tasks.core.errors import NotFound, Unauthorized, Unavailable
from sirius_tasks.core.schema_version import is_current, migrate, stored_revision
from sirius_tasks.core.settings import PREFIX, read_settings
from sirius_tasks.jobs import list_workers
from sirius_tasks.local.backup_contents import source_of
from sirius_tasks.local.home import Home
from sirius_tasks.local.polling import pause
from sirius_tasks.local.programs import is_store
from sirius_tasks.local.state import SERVERS, State
from sirius_tasks.local.supervision import StartFailed, Supervisor
from sirius_tasks.operations import probes
from sirius_tasks.operations.backup import back_up
from sirius_tasks.operations.database import database_session
from sirius_tasks.operations.services import ask_service

START_SECONDS = 180
OTHERS_DATABASE_SECONDS = 5


class Readiness:
    def __init__(self, home: Home, state: State, started: list[str]) -> None:
        self._home, self._state, self._started = home, state, started
        self._began = time.monotonic()
        self._settings = state.exports(home)
        self._database_url = self._settings[PREFIX + "DATABASE_URL"]

    def wait_for_database(self) -> None:
        if "postgres" in self._state.servers:
            self._wait("postgres", self._connect)
        elif problem := self._keep_trying(self._connect, OTHERS_DATABASE_SECONDS):
            raise Unavailable(
                f"The database of {PREFIX}DATABASE_URL is out of reach: {problem}. Start it or correct the URL. "
                f"To use a private one instead, run: {PREFIX}DATABASE_URL= sirius-tasks up",
                code="database_unavailable",
            )

    def prepare_database(self) -> str:
        """Migrates the database, and returns an admin token that is valid in it."""
        self.wait_for_database()
        self._back_up_before_migrating()
        with database_session(read_settings(self._settings)) as session:
            migrate(session.get_bind().engine)
            with suppress(Unauthorized):
                tokens.verify_token(session, token := self._state.token or "")
                return token
            # Homes that share a database each have a token of their own.
            name = tokens.LOCAL_STACK_TOKEN + ("" if "postgres" in self._state.servers else f"-{self._state.id}")
            with suppress(NotFound):
                tokens.revoke_token(session, name)
            return tokens.create_token(session, name, ["admin"])

    def wait_for_programs(self, thorough: bool) -> None:
        """Unless `thorough`, skips workers and scanners that this command did not start: a job can wait for them."""
        for name in self._state.names:
            if thorough or name in self._started or is_store(name) or name == "web":
                self._wait(name, self._probe(name))

    def _back_up_before_migrating(self) -> None:
        """Dumps the stack's own database if its schema is old. Any command may migrate it, which can't be undone."""
        if "postgres" not in self._state.servers:
            return
        settings = read_settings(self._settings)
        with database_session(settings) as session:
            revision = stored_revision(session.connection())
        if revision and not is_current(revision):
            file = self._home.path / f"schema-{revision}.dump"
            print(f"Upgrading the database. A backup of it as it was goes to {file}", file=sys.stderr, flush=True)
            back_up(source_of(self._state, settings), file)

    def _probe(self, name: str) -> probes.Probe:
        if name == "postgres":
            return self._connect
        if name not in SERVERS:
            return partial(self._find_worker, name)
        if is_store(name):
            return self._probe_server(SERVERS[name])
        return partial(ask_service, self._settings[PREFIX + SERVERS[name]])

    def _probe_server(self, setting: str) -> probes.Probe:
        return partial(probes.probe_server, self._settings[PREFIX + setting])

    def _connect(self) -> None:
        with probes.open_session(self._database_url) as session:
            session.execute(text("SELECT 1"))

    def _find_worker(self, name: str) -> None:
        node = self._state.node_name(name)
        with probes.open_session(self._database_url) as session:
            worker = next((worker for worker in list_workers(session) if worker.name == node and worker.alive), None)
            began = session.execute(select(func.now())).scalar_one() - timedelta(seconds=time.monotonic() - self._began)
        # A row from before this start belongs to the previous worker of that name.
        if worker is None or (name in self._started and worker.seen_at < began):
            raise Unavailable("it has not reported to the database")
        # An external broker that is down does not fail the start: jobs are still accepted, and `status` reports it.
        if not worker.taking_work and not probes.check("broker", self._probe_server("BROKER_URL")).problem:
            raise Unavailable("it is not taking work")

    def _wait(self, name: str, probe: probes.Probe) -> None:
        if problem := self._keep_trying(probe, START_SECONDS):
            raise StartFailed.quoting_log(self._home, name, f"is not ready after {START_SECONDS} s ({problem})")

    def _keep_trying(self, probe: probes.Probe, seconds: float) -> str | None:
        deadline = time.monotonic() + seconds
        while (problem := probes.check("", probe).problem) and time.monotonic() < deadline:
            for name in Supervisor(self._home, self._state).have_ended():
                if name in self._started:
                    raise StartFailed.quoting_log(self._home, name, "ended while it was starting")
            pause(self._began)
        return problem
