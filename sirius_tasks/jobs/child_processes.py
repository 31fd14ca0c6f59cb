"""Making sure that a handler's subprocesses end with its job.

Linux can hand an orphaned process to an ancestor instead of to init. A pool process asks for that, so it finds all
that its handler has started. The worker's main process asks too, so it gets them when a pool process is killed.
Other systems have no such call, and there a killed pool process leaves its children running.
"""

import ctypes
import os
import resource
import signal
import sys
from collections.abc import Iterable
from contextlib import suppress

import psutil

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36

_libc = ctypes.CDLL(None)


def adopt_orphans() -> None:
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)


def mark_descendants() -> None:
    """Marks this process and all that it starts, so that `marked_children` can tell them from the worker's own.

    The mark is a resource limit that Linux does not enforce. No fork, exec or change of environment loses it.
    """
    if sys.platform == "linux":
        soft, hard = resource.getrlimit(resource.RLIMIT_RSS)
        resource.setrlimit(resource.RLIMIT_RSS, ((sys.maxsize if soft == resource.RLIM_INFINITY else soft) - 1, hard))


def marked_children() -> list[psutil.Process]:
    """Leaves out what this process has started itself, such as beat or the helper of a signal's receiver."""
    marked = []
    for child in psutil.Process().children() if sys.platform == "linux" else ():
        with suppress(psutil.Error):
            if child.rlimit(resource.RLIMIT_RSS) != resource.getrlimit(resource.RLIMIT_RSS):
                marked.append(child)
    return marked


def die_with_parent(at_once: bool) -> None:
    """Sets whether the kernel kills this process when its parent dies.

    Celery turns that on for pool processes, which leaves them no time to kill their own children.
    """
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL if at_once else 0)


def has_children() -> bool:
    return bool(psutil.Process().children())


def kill_children() -> None:
    kill_with_descendants(psutil.Process().children())


def kill_with_descendants(processes: Iterable[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            for each in (process, *process.children(recursive=True)):
                with suppress(psutil.Error):
                    each.kill()


def reap_children() -> None:
    """Waits for ended children, so that adopted orphans leave the process table. Call it only between jobs."""
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        _libc.prctl(option, ctypes.c_ulong(value), 0, 0, 0)
