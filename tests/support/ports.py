"""Ports for the servers that tests start."""

import fcntl
import os
import random
import tempfile
from contextlib import suppress
from pathlib import Path

from sirius_tasks.operations.binaries import is_free

# Below those that a local stack picks from. Browsers refuse none of them.
_unused = list(range(7000, 10000))
random.SystemRandom().shuffle(_unused)
_reservations = os.open(Path(tempfile.gettempdir(), f"sirius-tasks-ports-{os.getuid()}"), os.O_RDWR | os.O_CREAT, 0o600)


def free_port():
    """A loopback port that no other test process gets, even while its server is starting or has been killed.

    The lock on the port's byte in a shared file lasts until this process ends.
    """
    while True:
        port = _unused.pop()
        with suppress(BlockingIOError, PermissionError):
            fcntl.lockf(_reservations, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, port)
            if is_free(port):
                return port
