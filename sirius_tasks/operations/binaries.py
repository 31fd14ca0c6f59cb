"""Finding the system's PostgreSQL and Valkey, and a port to run them on."""

import os
import random
import re
import shutil
import socket
import subprocess
from glob import glob
from pathlib import Path

from sirius_tasks.core.errors import Unavailable

# Debian, Red Hat and Homebrew keep the server's programs off PATH, in one folder per major version.
_POSTGRES_FOLDERS = (
    "/usr/lib/postgresql/*/bin",
    "/usr/pgsql-*/bin",
    "/opt/homebrew/opt/postgresql*/bin",
    "/usr/local/opt/postgresql*/bin",
)

# Below the kernel's ephemeral range, where an outgoing connection could take a server's port while it restarts.
_PORTS = range(10000, 32768)


class MissingProgram(Unavailable):
    code = "missing_program"


def postgres_program(name: str, major: str | None = None) -> Path:
    """One of PostgreSQL's programs: the newest, or that of the version which a data folder needs."""
    folders = sorted((folder for pattern in _POSTGRES_FOLDERS for folder in glob(pattern)), key=_major, reverse=True)
    for folder in folders:
        if (major is None or str(_major(folder)) == major) and (found := shutil.which(name, path=folder)):
            return Path(found)
    if found := shutil.which(name):
        return Path(found)
    version = f" {major}" if major else ""
    raise MissingProgram(
        f"{name} of PostgreSQL{version} is not installed. "
        "Install it with `apt-get install postgresql` or `brew install postgresql@17`."
    )


def installed_versions(name: str) -> dict[str, Path]:
    """Every installed copy of one of PostgreSQL's programs, by the major version that it reports."""
    folders = [*(folder for pattern in _POSTGRES_FOLDERS for folder in glob(pattern)), *os.get_exec_path()]
    versions: dict[str, Path] = {}
    for program in filter(None, (shutil.which(name, path=folder) for folder in folders)):
        printed = subprocess.run([program, "--version"], capture_output=True, text=True, errors="replace").stdout
        if major := re.search(r"\(PostgreSQL\) (\d+)", printed):
            versions.setdefault(major[1], Path(program))
    return versions


def _major(folder: str) -> int:
    digits = re.search(r"\d+", folder)
    return int(digits[0]) if digits else 0


def valkey_server() -> Path:
    if found := shutil.which("valkey-server") or shutil.which("redis-server"):
        return Path(found)
    raise MissingProgram(
        "Neither valkey-server nor redis-server is installed. "
        "Install one with `apt-get install redis-server` or `brew install valkey`."
    )


def is_free(port: int) -> bool:
    with socket.socket() as probe:
        # As the servers do, so that connections which are still closing don't count.
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True


_unused = list(_PORTS)


def free_port() -> int:
    """A loopback port on which nothing listens, and which this process has not handed out before."""
    while True:
        port = _unused.pop(random.SystemRandom().randrange(len(_unused)))
        if is_free(port):
            return port
