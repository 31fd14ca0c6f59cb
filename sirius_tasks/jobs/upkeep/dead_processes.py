"""Notices a pool process that has died, and kills the subprocesses that its handler left behind."""

import time
from contextlib import suppress

import psutil

from sirius_tasks.core.logging import get_logger
from sirius_tasks.jobs import child_processes
from sirius_tasks.jobs.celery.node import Node

LOOK_SECONDS = 0.2
_FORK_SECONDS = 0.05

log = get_logger(__name__)


class DeadProcesses:
    """For the worker's main process, which must have called `adopt_orphans`."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._others = self._children_outside_pool()  # such as `worker --beat` starts
        self._living = self._living_pool()

    def watch_forever(self) -> None:
        while True:
            time.sleep(LOOK_SECONDS)
            try:
                self._look()
            except Exception:
                log.exception("Cannot clean up after a pool process")

    def _look(self) -> None:
        before, self._living = self._living, self._living_pool()
        if before - self._living:
            self._kill_orphans()

    def _kill_orphans(self) -> None:
        # The children of each one that dies become ours in turn.
        while orphans := self._children_outside_pool() - self._others:
            child_processes.kill_with_descendants(orphans)
            if not psutil.wait_procs(orphans, timeout=1)[0]:
                return

    def _living_pool(self) -> set[int]:
        living = set()
        for pid in filter(None, self._node.pool_pids()):
            with suppress(psutil.Error):
                if psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                    living.add(pid)
        return living

    def _children_outside_pool(self) -> set[psutil.Process]:
        children = psutil.Process().children()
        # The pool lists a process as None from just before its fork until just after.
        while None in (pool := self._node.pool_pids()):
            time.sleep(_FORK_SECONDS)
        return {child for child in children if child.pid not in pool}
