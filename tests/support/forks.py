"""Starts workers, servers and commands as forks of a process that has their slow imports behind it.

A fork runs the program from its entry point, with its own session, folder, settings and output. A local stack's
programs, shell scripts, `python -c` and other interpreters start afresh, as does everything outside pytest.
"""

import fcntl
import json
import os
import resource
import signal
import socket
import subprocess
import sys
import tempfile
import zlib
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from sirius_tasks.core.settings import PREFIX
from tests.support.waiting import wait_until

PROGRAM = str(Path(sys.executable).with_name("sirius-tasks"))


def _ours(*names):
    return tuple(f"sirius_tasks.{name}" for name in names)


_CELERY = ("celery.bin.celery", "celery.apps.worker", "celery.concurrency.prefork", "kombu.transport.redis")
_CELERY += ("celery.worker.consumer", "celery.worker.components", "psycopg2.extras", "cffi", "cffi.cparser")
_CELERY += _ours("jobs.celery.engine", "jobs.celery.adopted.adoption")
_DJANGO = ("django.db.models", "django.http", "django.urls", "django.template", "django.core.checks")
_FAMILIES = ("httpcore", *_ours("catalog.generations.changes", "catalog.sources.fetching", "webhooks.tasks"))
_FAMILIES += _ours("scanner_data.advisories", "evidence.publishing.step3_commit", "evidence.publishing.submission")
_ASYNC = ("psycopg", "sqlalchemy.dialects.postgresql.psycopg", *_ours("jobs.running.asynchronous.*"))
_WEB = _ours("web.server", "web.api.*", "web.console.pages.*", "evidence.tasks", "advisor.tasks")

# By how the command begins: the modules to import ahead, where `.*` means all of a package. None may read a setting,
# or define a kind that the program would not always have.
PRELOADED = {
    ("-m", "celery", "-A", "sirius_tasks"): (*_CELERY, *_FAMILIES, *_ASYNC, *_ours("jobs.celery.wiring")),
    ("-m", "celery"): _CELERY,
    ("-m", "sirius_tasks.web"): (*_FAMILIES, *_WEB),
    ("-m", "sirius_tasks.scanner"): _ours("scanner.service.server"),
    (PROGRAM,): (
        *("httpcore", "pydantic.type_adapter", "pydantic.fields", "rich.table", "alembic.command"),
        *("kombu.transport.redis", *_ours("cli.main", "cli.commands.*", "client", "local.readiness", "local.status")),
        *_ours("cli.policy_files", "cli.scan_views"),
    ),
}
# The interpreter or a library reads these at its start, so other values need another server.
_READ_AT_THE_START = ("PYTHON", "LANG", "LC_", "TZ", "LD_", "C_FORCE_ROOT")

_started = []  # the servers of this process, each with its address
_folder = None


@contextmanager
def enabled(folder):
    """Processes that give the same folder share their servers. Each ends those that it has started."""
    global _folder
    folder.mkdir(mode=0o700, exist_ok=True)
    _folder = folder if sys.platform == "linux" else None  # macOS's system libraries do not survive a fork
    try:
        yield
    finally:
        _folder = None
        while _started:
            server, address = _started.pop()
            with _alone_at(address):
                server.stdin.close()
                server.wait()


@contextmanager
def _alone_at(address):
    with open(f"{address}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


class Fork:
    """As much of `psutil.Popen` as the tests use."""

    def __init__(self, pid, exit_file):
        self.pid, self._exit_file = pid, exit_file
        self._process = None
        with suppress(psutil.NoSuchProcess):
            self._process = psutil.Process(pid)

    def poll(self):
        code = self._exit_file.read_text()
        return int(code) if code else None

    def wait(self, timeout=None):
        wait_until(lambda: self.poll() is not None, timeout or 300, f"process {self.pid} has ended", interval=0.01)
        return self.poll()

    def children(self, recursive):
        return self._process.children(recursive) if self._process else []

    def send_signal(self, number):
        if self._process:
            self._process.send_signal(number)


def fork(command, stdout, stderr, env=None, cwd=None):
    """Starts the command with its output appended to these files. Returns None where it has to start afresh."""
    arguments = command[command[0] == sys.executable :]
    modules = next((each for start, each in PRELOADED.items() if tuple(arguments[: len(start)]) == start), None)
    if not (_folder and modules and env):
        return None
    if arguments[:2] == ["-m", "celery"] and not env.get(PREFIX + "SECRET_KEY"):
        modules = _CELERY  # such a worker must not have the kinds of webhooks
    # Only for a project on Django's default driver: others hide psycopg, or must find that Django is not in use.
    if modules == _CELERY and env.get("TEST_DRIVER") == "psycopg":
        modules += (*_DJANGO, "psycopg")
    common = sorted((name, env[name]) for name in env.keys() - {"PYTHONPATH"} if name.startswith(_READ_AT_THE_START))
    address = _folder / f"{zlib.crc32(repr((modules, common)).encode()):x}"
    descriptor, exit_file = tempfile.mkstemp(dir=_folder)
    os.close(descriptor)
    request = {"arguments": arguments, "stdout": stdout, "stderr": stderr, "exit_file": exit_file}
    request |= {"env": env, "cwd": cwd or os.getcwd(), "open_files": resource.getrlimit(resource.RLIMIT_NOFILE)}
    pid = b""
    with _alone_at(address), socket.socket(socket.AF_UNIX) as connection, suppress(ConnectionError):
        if connection.connect_ex(str(address)):
            _start_server(address, modules, common)
            connection.connect(str(address))
        connection.sendall(json.dumps(request, default=str).encode() + b"\n")
        pid = connection.recv(100)
    assert pid, f"The fork server ended:\n{(_folder / 'log').read_text()}"
    return Fork(int(pid), Path(exit_file))


def _start_server(address, modules, environment):
    address.unlink(missing_ok=True)
    with socket.create_server(str(address), family=socket.AF_UNIX) as listener, open(_folder / "log", "ab") as log:
        command = [sys.executable, "-P", Path(__file__).with_name("fork_server.py"), str(listener.fileno()), *modules]
        files = {"stdin": subprocess.PIPE, "stdout": log, "stderr": log, "pass_fds": [listener.fileno()]}
        _started.append((subprocess.Popen(command, env=dict(environment), cwd=_folder, **files), address))


def run(command, env, cwd, timeout=240):
    """`subprocess.run` with no input, and with the output captured as text."""
    command = list(map(str, command))
    with tempfile.NamedTemporaryFile("r") as stdout, tempfile.NamedTemporaryFile("r") as stderr:
        process = fork(command, stdout.name, stderr.name, env, cwd)
        if process is None:
            options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
            return subprocess.run(command, env=env, cwd=cwd, timeout=timeout, **options)
        try:
            return subprocess.CompletedProcess(command, process.wait(timeout), stdout.read(), stderr.read())
        finally:
            if process.poll() is None:
                process.send_signal(signal.SIGKILL)
