"""Identifies the stack's processes, even after some were killed and their pids reused.

Each program holds a lock file open, and so does every child that it forks. The kernel frees the lock when the last
of them has gone, so a free lock proves that nothing is left, and an open descriptor proves whose process one is.
"""

import fcntl
import json
import os
import signal
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from sirius_tasks.local.home import Home, read_note

# Programs hold the lock file under this descriptor number, unlike commands that only open it to test the lock.
_HOLDER_DESCRIPTOR = 100
_PATIENCE_SECONDS = 60
_POLL_SECONDS = 0.02


def claim(home: Home, name: str) -> None:
    """Kills what is left of the program `name`, then registers this process as it. The lock survives exec."""
    descriptor = os.open(_lock_file(home, name), os.O_RDWR | os.O_CREAT, 0o600)
    while not _try_lock(descriptor, fcntl.LOCK_EX):
        kill_leftovers(home, name)
    os.dup2(descriptor, _HOLDER_DESCRIPTOR)
    os.close(descriptor)
    _pid_file(home, name).write_text(json.dumps([os.getpid(), _started(psutil.Process())]))


def find(home: Home, name: str) -> psutil.Process | None:
    """The program's main process, if it lives."""
    note = read_note(_pid_file(home, name))
    if note and _is_held(home, name):
        with suppress(psutil.Error):
            process = psutil.Process(note[0])
            if abs(_started(process) - note[1]) < 0.005 and process.status() != psutil.STATUS_ZOMBIE:
                return process
    return None


def known_names(home: Home) -> list[str]:
    """The programs that have ever run in this home."""
    return sorted(path.stem for path in home.run.glob("*.held"))


def send(home: Home, name: str, number: signal.Signals) -> None:
    if process := find(home, name):
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def wait_for_end(home: Home, names: Iterable[str], seconds: float) -> None:
    """Gives the programs that long to end by themselves, then kills what is left of them."""
    deadline = time.monotonic() + seconds
    for name in names:
        while find(home, name) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        kill_leftovers(home, name)


def kill_leftovers(home: Home, name: str) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while _is_held(home, name):
        if time.monotonic() > deadline:
            from sirius_tasks.core.errors import Unavailable  # imported late, to keep each program's start fast

            detail = f"A process that cannot be killed holds {_lock_file(home, name)}. End it, and try again."
            raise Unavailable(detail, code="stack_failed")
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if _held_file(process) == str(_lock_file(home, name)):
                    process.kill()
        time.sleep(_POLL_SECONDS)


def _held_file(process: psutil.Process) -> str | None:
    if not psutil.LINUX:
        return next((file.path for file in process.open_files() if file.fd == _HOLDER_DESCRIPTOR), None)
    link = f"/proc/{process.pid}/fd/{_HOLDER_DESCRIPTOR}"
    if os.geteuid() != 0 or process.name() != "postgres":
        return os.readlink(link)
    # Root in a container may not look at another user's descriptors, but that user may.
    user, group, own_group = process.uids().real, process.gids().real, os.getegid()
    try:
        os.setegid(group)
        os.seteuid(user)
        return os.readlink(link)
    finally:
        os.seteuid(0)
        os.setegid(own_group)


def _is_held(home: Home, name: str) -> bool:
    try:
        with open(_lock_file(home, name)) as file:
            return not _try_lock(file.fileno(), fcntl.LOCK_SH)
    except FileNotFoundError:
        return False


def _try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _started(process: psutil.Process) -> float:
    # Use the time since boot: on Linux, both timestamps shift when the system clock is set.
    return process.create_time() - (psutil.boot_time() if psutil.LINUX else 0)


def _lock_file(home: Home, name: str) -> Path:
    return home.run / f"{name}.held"


def _pid_file(home: Home, name: str) -> Path:
    return home.run / f"{name}.pid"
