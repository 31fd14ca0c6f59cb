"""Running the programs under supervisord, which restarts what dies."""

import hashlib
import json
import math
import os
import shlex
import signal
import subprocess
import time
from collections.abc import Collection, Mapping
from dataclasses import asdict
from http.client import HTTPConnection, HTTPException
from typing import Any
from xmlrpc.client import Error, Fault, ServerProxy, Transport  # nosec B411  # only our own supervisord answers

from sirius_tasks.core.errors import Unavailable
from sirius_tasks.local import processes
from sirius_tasks.local.home import Home
from sirius_tasks.local.polling import pause
from sirius_tasks.local.programs import PYTHON, Program, inherited_environment, is_store, stop_seconds, stop_signal
from sirius_tasks.local.state import LOOPBACK, SUPERVISOR, State
from sirius_tasks.operations.files import write_private

_ANSWER_SECONDS = 15
_LOG_TAIL_LINES = 12

# Paths are relative to run/, so that no character in the home's name can upset this file. Control goes over
# loopback, since a socket file's path may have only about a hundred bytes.
_CONFIG = """\
[supervisord]
nodaemon = true
silent = true
logfile = ../logs/supervisor.log
logfile_maxbytes = 10MB
logfile_backups = 1
childlogdir = ../logs
pidfile = supervisord.own-pid
minfds = 256
user = {uid}

[inet_http_server]
port = {host}:{port}
username = supervisor
password = {password}

[rpcinterface:supervisor]
supervisor.rpcinterface_factory = supervisor.rpcinterface:make_main_rpcinterface
"""

# The digest covers the program's launch file, so that supervisord restarts the program when that file changes.
_PROGRAM = """
[program:{name}]
command = {command}
environment = SUPERVISOR_DIGEST="{digest}"
priority = {priority}
autorestart = true
startsecs = 1
startretries = 1000000
stopsignal = {signal}
stopwaitsecs = {seconds}
killasgroup = true
redirect_stderr = true
stdout_logfile = ../logs/{name}.log
stdout_logfile_maxbytes = 20MB
stdout_logfile_backups = 2
"""


class StartFailed(Unavailable):
    code = "stack_failed"

    @classmethod
    def quoting_log(cls, home: Home, name: str, what: str) -> "StartFailed":
        from sirius_tasks.core.redaction import redact

        lines = home.log(name).read_text(errors="replace").splitlines() if home.log(name).exists() else []
        tail = redact("\n".join(line[-1000:] for line in lines[-_LOG_TAIL_LINES:]))
        return cls(f"The local stack's {name} {what}. Fix the cause and try again. {home.log(name)} ends:\n{tail}")


class _TimedTransport(Transport):
    def make_connection(self, host: Any) -> HTTPConnection:
        connection = super().make_connection(host)
        connection.timeout = _ANSWER_SECONDS
        return connection


class Supervisor:
    def __init__(self, home: Home, state: State) -> None:
        self._home = home
        self._state = state

    def answers(self) -> bool:
        if not processes.find(self._home, SUPERVISOR):
            return False
        try:
            return bool(self._call("getState")["statename"] == "RUNNING")
        except StartFailed:
            return False

    def run(self, programs: Mapping[str, Program]) -> list[str]:
        """Makes exactly these programs run, leaves alone those that already do, and names those that it started."""
        self._write_files(programs)
        if not self.answers():
            self._start()
            return list(programs)
        [[added, changed, removed]] = self._call("reloadConfig")
        self.stop([*changed, *removed])
        for name in (*added, *changed):
            self._call("addProcessGroup", name)
        return [*added, *changed]

    def stop(self, names: Collection[str]) -> None:
        """Stops programs and removes them from supervisord."""
        for tier in _in_stopping_order(names):
            for name in tier:
                processes.send(self._home, name, signal.SIGCONT)
            # Poll: supervisord restarts a program that has just died before it accepts a request to stop it.
            began = time.monotonic()
            while [name for name, info in self._programs().items() if name in tier and not self._drop(info)]:
                pause(began)
            for name in tier:
                processes.kill_leftovers(self._home, name)

    def have_ended(self) -> list[str]:
        """The programs that have ended at least once since they were added."""
        return [name for name, info in self._programs().items() if info["stop"] or info["spawnerr"]]

    def shut_down(self) -> None:
        """Ends every process of this home, whether or not the supervisor is still there."""
        names = [name for name in processes.known_names(self._home) if name != SUPERVISOR]
        if self.answers():
            self.stop(list(self._programs()))
        # Killing supervisord is safe: either its programs have stopped, or it hangs and must not restart them.
        processes.kill_leftovers(self._home, SUPERVISOR)
        for tier in _in_stopping_order(names):
            for name in tier:
                processes.send(self._home, name, stop_signal(name))
                processes.send(self._home, name, signal.SIGCONT)
            processes.wait_for_end(self._home, tier, max(stop_seconds(self._state, name) for name in tier))

    def _drop(self, info: Mapping[str, Any]) -> bool:
        try:
            if info["statename"] in ("STOPPED", "EXITED", "FATAL"):
                return bool(self._call("removeProcessGroup", info["name"]))
            if info["statename"] != "STOPPING":
                self._call("stopProcess", info["name"], False)
        except Fault:
            pass  # its state has changed meanwhile
        return False

    def _start(self) -> None:
        with open(self._home.log(SUPERVISOR), "ab") as log:
            supervisor = subprocess.Popen(
                _launcher(SUPERVISOR),
                cwd=self._home.run,
                env=inherited_environment(self._state),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        began = time.monotonic()
        while not self.answers():
            if supervisor.poll() is not None:
                raise StartFailed.quoting_log(self._home, SUPERVISOR, "did not start")
            pause(began)

    def _write_files(self, programs: Mapping[str, Program]) -> None:
        state = self._state
        config = _CONFIG.format(
            uid=os.geteuid(), host=LOOPBACK, port=state.ports[SUPERVISOR], password=state.secrets[SUPERVISOR]
        )
        for name, program in programs.items():
            config += _PROGRAM.format(
                name=name,
                command=shlex.join(_launcher(name)).replace("%", "%%"),
                digest=hashlib.sha256(self._write_program(name, program).encode()).hexdigest(),
                priority=1 if is_store(name) else 2,
                signal=stop_signal(name).name.removeprefix("SIG"),
                seconds=math.ceil(stop_seconds(state, name)),
            )
        command = [*PYTHON, "supervisor.supervisord", "--configuration", "supervisor.conf"]
        self._write_program(SUPERVISOR, Program(command, {}, inherits=True, files={"supervisor.conf": config}))

    def _write_program(self, name: str, program: Program) -> str:
        description = json.dumps(asdict(program))
        for file, text in {**program.files, f"{name}.json": description}.items():
            write_private(self._home.run / file, text)
        return description

    def _programs(self) -> dict[str, Mapping[str, Any]]:
        return {info["name"]: info for info in self._call("getAllProcessInfo")}

    def _call(self, method: str, *arguments: object) -> Any:
        address = f"supervisor:{self._state.secrets[SUPERVISOR]}@{LOOPBACK}:{self._state.ports[SUPERVISOR]}"
        try:
            with ServerProxy(f"http://{address}/RPC2", _TimedTransport()) as proxy:
                return getattr(proxy.supervisor, method)(*arguments)
        except Fault:
            raise
        except (OSError, HTTPException, Error):
            # Not chained: the library's message quotes the address, with its password.
            raise StartFailed("The local stack's supervisor does not answer. Run: sirius-tasks up") from None


def _launcher(name: str) -> list[str]:
    return [*PYTHON, "sirius_tasks.local.launch", name]


def _in_stopping_order(names: Collection[str]) -> list[list[str]]:
    """Workers still need the scanner and the stores to finish their jobs or hand them back."""
    last = [name for name in names if is_store(name) or name == "scanner"]
    return [tier for tier in ([name for name in names if name not in last], last) if tier]
