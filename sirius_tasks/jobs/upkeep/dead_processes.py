"""Cleans up after a pool process that has died: kills the subprocesses that it left, and frees its jobs.

Only the worker's main process knows of such a death before the leases run out. Of several async jobs it cannot know
which was the cause. They run again in groups of half the size, and only a job that dies alone uses an attempt.
"""

import time
from contextlib import closing, suppress

import psutil
from msgspec.structs import replace

from sirius_tasks.core.database import DATABASE_DOWN
from sirius_tasks.core.logging import get_logger
from sirius_tasks.jobs import child_processes
from sirius_tasks.jobs.job_record import Job
from sirius_tasks.jobs.outcomes import HANDED_BACK, WORKER_LOST, Outcome
from sirius_tasks.jobs.store import transitions
from sirius_tasks.jobs.store.connection import Connection, Statement
from sirius_tasks.jobs.store.records import JOB_FIELDS
from sirius_tasks.jobs.store.takeover import take_over
from sirius_tasks.jobs.upkeep.node import Node

LOOK_SECONDS = 0.2

_JOBS_OF = Statement(
    "jobs_of",
    f"""
    SELECT {JOB_FIELDS} FROM sirius_tasks.jobs
    WHERE lane = 'owned' AND starts_with(worker, :process) AND NOT {transitions.LEASE_EXPIRED}
    """,
    process="text",
)

log = get_logger(__name__)


class DeadProcesses:
    """For the worker's main process, which must have called `adopt_orphans`."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._connection = Connection("sirius-tasks dead processes")
        self._living = self._living_pool()
        self._dead: dict[int, int] = {}  # by pid, for those that may still hold jobs: how many each was running

    def watch_forever(self) -> None:
        while True:
            time.sleep(LOOK_SECONDS)
            try:
                self._look()
            except Exception:
                log.exception("Cannot clean up after a pool process")

    def _look(self) -> None:
        # A new process may start jobs and die between two looks.
        served_by = self._node.served_by
        before = self._living | {served_by.popleft() for _ in range(len(served_by))}
        self._living = self._living_pool()
        if dead := before - self._living:
            self._kill_orphans()
            self._dead = dict.fromkeys(dead, 0) | self._dead
        # What the database does not allow now is tried again at the next look.
        if not self._node.database_ready.is_set():
            return
        with suppress(*DATABASE_DOWN), closing(self._connection):
            for pid in list(self._dead):
                self._free_jobs(pid)

    def _free_jobs(self, pid: int) -> None:
        jobs = [Job.from_row(row) for row in self._connection.run(_JOBS_OF, process=f"{self._node.name}/{pid}/")]
        running = self._dead[pid] = max(self._dead[pid], sum(job.in_attempt for job in jobs))
        outcomes = [(job, _outcome(job, running)) for job in jobs]
        # Until the server has noticed the death, the process's transactions still lock some rows.
        if not jobs or take_over(self._connection, transitions.RELEASE, outcomes) == len(jobs):
            del self._dead[pid]

    def _kill_orphans(self) -> None:
        # The children of each one that dies become ours in turn.
        while orphans := self._orphans():
            child_processes.kill_with_descendants(orphans)
            if not psutil.wait_procs(orphans, timeout=1)[0]:
                return

    def _living_pool(self) -> set[int]:
        living = set()
        for pid in filter(None, self._node.pool_pids()):
            with suppress(psutil.Error):
                # It is a zombie once its main thread has ended. Its children become ours only after the last thread.
                process = psutil.Process(pid)
                if process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1:
                    living.add(pid)
        return living

    def _orphans(self) -> list[psutil.Process]:
        marked, pool = child_processes.marked_children(), self._node.pool_pids()
        return [child for child in marked if child.pid not in pool]


def _outcome(job: Job, running: int) -> Outcome:
    if not job.in_attempt:
        return HANDED_BACK
    return replace(WORKER_LOST, spends_attempt=running == 1, group_size=max(running // 2, 1))
