"""A worker with a name of its own: `python -m sirius_tasks.operations.worker [options of celery worker]`."""

import fcntl
import gc
import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

_MOST_NAMES = 1000


def claim_name(folder: Path) -> str:
    """The first of celery, celery2, celery3 ... that no process holds. This one holds it until it ends.

    Workers with one name would overwrite each other's kinds and heartbeats in the database.
    """
    for name in ("celery", *(f"celery{number}" for number in range(2, _MOST_NAMES))):
        with suppress(OSError):  # another user's file, or a folder that is read-only
            lock = os.open(folder / f"sirius-tasks-{name}.lock", os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError:
                os.close(lock)
            else:
                return name
    return "celery"


def _collect_again() -> None:
    gc.freeze()  # keeps all that was loaded out of later collections
    gc.enable()


def main() -> None:
    gc.disable()  # until the app is loaded: the imports make many objects and no garbage
    from celery import signals
    from celery.__main__ import main as celery

    signals.worker_init.connect(lambda **_: _collect_again(), weak=False)
    options = sys.argv[1:]
    if not any(option.startswith(("-n", "--hostname")) for option in options):
        options = ["--hostname", f"{claim_name(Path(tempfile.gettempdir()))}@%h", *options]
    sys.argv[1:] = ["--quiet", "-A", "sirius_tasks", "worker", *options]
    celery()


if __name__ == "__main__":
    main()
