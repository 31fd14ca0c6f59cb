"""A pool process's work when it is woken: it runs the due jobs of one line, for one time slice at most."""

import faulthandler
import os
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, NoReturn

from msgspec.structs import replace
from structlog.contextvars import bind_contextvars, clear_contextvars

from sirius_tasks.core.database import DATABASE_DOWN
from sirius_tasks.core.logging import get_logger
from sirius_tasks.jobs import child_processes
from sirius_tasks.jobs.events import Events
from sirius_tasks.jobs.job_record import Job, Started
from sirius_tasks.jobs.kinds import Kind
from sirius_tasks.jobs.observing import format_main_thread, keep_log_lines
from sirius_tasks.jobs.outcomes import HANDED_BACK, Outcome
from sirius_tasks.jobs.running.attempt import Completed, Lost
from sirius_tasks.jobs.running.claim import Lease, Leases
from sirius_tasks.jobs.running.heartbeat import Heartbeat
from sirius_tasks.jobs.running.life_cycle import end_with_hook, live
from sirius_tasks.jobs.running.lines import Line
from sirius_tasks.jobs.running.owner import Owner
from sirius_tasks.jobs.running.plain_attempt import INTERRUPT, PlainAttempt, exit_if_stuck_for
from sirius_tasks.jobs.running.reporting import report
from sirius_tasks.jobs.running.slices import SLICE_SECONDS
from sirius_tasks.jobs.running.storing import store_one
from sirius_tasks.jobs.states import Lane
from sirius_tasks.jobs.store import transitions
from sirius_tasks.jobs.store.connection import Connection
from sirius_tasks.jobs.store.waiting.concurrency_keys import unblock_next
from sirius_tasks.jobs.store.wakeups import WAKE

if TYPE_CHECKING:
    from sirius_tasks.jobs.running.asynchronous.runner import AsyncRunner

log = get_logger(__name__)


class Runner:
    """One for each pool process. It is made after the fork, because connections and threads do not survive one."""

    def __init__(self, node: str, events: Events, in_pool: bool, room: Callable[[], int]) -> None:
        """`room` says how many more jobs the process may start before it is replaced."""
        self._room = room
        self._node = node
        self.events = events
        self._in_pool = in_pool
        self._owner = Owner(node)
        self._heartbeat = Heartbeat(self._abandon, parent=os.getppid() if in_pool else None)
        self._leases: Leases | None = None
        self._async_runner: AsyncRunner | None = None
        self._slice_ends_at = 0.0
        child_processes.adopt_orphans()
        child_processes.mark_descendants()
        keep_log_lines()

    def wind_down(self, seconds: float, cold: bool = False) -> None:
        """Starts no more jobs, and hands those back that still run after `seconds`. `cold` spares none of them."""
        self._heartbeat.waits_for_none |= cold
        self._heartbeat.hand_back_at = min(self._heartbeat.hand_back_at or float("inf"), time.monotonic() + seconds)

    def drain(self, line: Line, seconds: float = SLICE_SECONDS) -> None:
        with self._slice(line, seconds):
            leases = self._leases = self._heartbeat.leases = Leases(self._owner, line, self._leases)
            if self._run_jobs(line, leases):
                self._owner.control.run(WAKE, kind=line.channel)
            leases.hand_back()

    def drain_async(self, kind: Kind, kinds: Sequence[Kind], others_starve: Callable[[Connection], bool]) -> None:
        """Runs an async kind's jobs.

        While any of them runs, the process also takes those of the other async `kinds`.
        """
        if self._async_runner is None:
            # A worker without async kinds never loads psycopg 3.
            from sirius_tasks.jobs.running.asynchronous.runner import AsyncRunner

            self._async_runner = AsyncRunner(self._node, self.events, self._heartbeat, self._room)
        with self._slice(Line.of(kind)):
            self._async_runner.drain(kind, kinds, others_starve)

    def end_jobs(self, line: Line) -> None:
        """Ends the line's jobs that only wait for their on_end hook."""
        with self._slice(line):
            while self._goes_on():
                if not self._end_job(line):
                    return
            self._owner.control.run(WAKE, kind=line.channel)

    def _goes_on(self) -> bool:
        is_ending = self._heartbeat.hand_back_at is not None or self._owner.retired or not self._room()
        return time.monotonic() < self._slice_ends_at and not is_ending

    def _run_jobs(self, line: Line, leases: Leases) -> bool:
        """Runs due jobs until the slice ends. Returns whether some may be left."""
        job = None
        while job or self._goes_on():
            if job is None:
                lease = leases.claim_next_job()
                if lease is None:
                    return False
                job = leases.start(lease)
                continue
            job = self._run_job(line, job, leases)
        return True

    def _run_job(self, line: Line, job: Started, leases: Leases) -> Started | None:
        """Runs one job. Returns the next, if this one's completion has started it."""
        lease: Lease | None = None

        def next_lease(outcome: Outcome) -> Lease | None:
            nonlocal lease
            # Failing to get the next job must not fail this job's completion, which may be about to commit.
            try:
                lease = leases.next_after(outcome.calls) if self._goes_on() else None
            except DATABASE_DOWN:
                return None
            return lease

        attempt = self._begin(line, job)
        attempt.next_lease = next_lease
        self.events.started(job)
        live(attempt)
        store_one(attempt)
        waits_for_hook = isinstance(attempt.stored, Job) and attempt.stored.lane is Lane.ENDING
        if not (waits_for_hook and not self._owner.retired and self._end_job(line, attempt)):
            self._finish(attempt, leases.batching)
        if isinstance(attempt.stored, Completed) and attempt.stored.next_job:
            return attempt.stored.next_job
        if lease and self._owner.retired:
            leases.undo_start([lease])
            return None
        return leases.start(lease) if lease else None

    def _end_job(self, line: Line, failed: PlainAttempt | None = None) -> bool:
        """Runs the on_end hook of that attempt's job, or of the line's next one. False if there is none."""
        claim, which = transitions.CLAIM_ENDING, {"kind": line.channel}
        if line.app:
            claim, which = transitions.CLAIM_ENDING_IN_QUEUE, {"app": line.app, "queue": line.queue}
        if failed:
            claim, which = transitions.CLAIM_THIS_ENDING, {"id": failed.job.id}
        for row in self._owner.control.run(claim, **which, **self._owner.lease_values):
            # No worker may serve a task's own queue, so what follows it, such as its chord's end, goes to this one.
            attempt = self._begin(line, replace(Started.from_row(row), queue=line.queue))
            self.events.received(attempt.job)
            end_with_hook(attempt, row.hook_crashes)
            store_one(attempt)
            if failed:  # report the failed attempt's traceback and time, not the hook's
                attempt.outcome, attempt.started_at = failed.outcome, failed.started_at
            self._finish(attempt)
            return True
        return False

    def _begin(self, line: Line, job: Started) -> PlainAttempt:
        bind_contextvars(job_id=job.id, kind=job.kind, attempt=job.attempt)
        attempt = self._heartbeat.attempt = PlainAttempt(self._owner, line.kind_of(job), job)
        return attempt

    def _finish(self, attempt: PlainAttempt, batching: bool = False) -> None:
        self._heartbeat.attempt = None
        report(self.events, attempt, batching)
        if isinstance(attempt.stored, Lost):
            self._owner.retired = True
        elif attempt.job.concurrency_key:
            with suppress(*DATABASE_DOWN):
                unblock_next(self._owner.control)

    def _abandon(self, stuck: PlainAttempt, reason: Outcome) -> NoReturn:
        """Called on the heartbeat's thread when a handler or hook does not stop. Celery replaces the process."""
        try:
            bind_contextvars(job_id=stuck.job.id, kind=stuck.job.kind, attempt=stuck.job.attempt)
            log.warning(f"The {'end hook' if stuck.ending else 'handler'} does not stop, so its process ends")
            if stuck.ending:
                stuck.skips_hook = reason.is_timeout
            else:
                stuck.outcome = stuck.observation.explain(replace(reason, traceback=format_main_thread()))
            stuck.in_doubt = True
            store_one(stuck)
            self._finish(stuck)
            child_processes.kill_children()
            stuck.remove_folders()
            self.events.flush()
            stuck.observation.end_before_exit()
        finally:
            os._exit(1)

    @contextmanager
    def _slice(self, line: Line, seconds: float = SLICE_SECONDS) -> Iterator[None]:
        self._slice_ends_at = time.monotonic() + seconds
        with self._watched(line, seconds):
            try:
                yield
            except DATABASE_DOWN as error:
                log.warning("The database is out of reach", error=error)
                self._owner.retired = True
        child_processes.reap_children()
        if self._owner.retired:
            self._owner.close()
            self._owner = Owner(self._node)

    @contextmanager
    def _watched(self, line: Line, seconds: float) -> Iterator[None]:
        terminated = []

        def interrupt(*_: object) -> None:
            if attempt := self._heartbeat.attempt:
                attempt.on_signal()

        def terminate(*_: object) -> None:
            terminated.append(True)
            # A signal to the whole group also ends a handler's tools, so what it returns from now on is no result.
            self.wind_down(0, cold=child_processes.has_children())
            if (attempt := self._heartbeat.attempt) and self._heartbeat.must_hand_back(attempt):
                attempt.stop(HANDED_BACK)
            if self._async_runner:
                self._async_runner.hand_back()

        signal.signal(INTERRUPT, interrupt)
        # The pool's own handler would raise SystemExit inside the job. It gets its turn after the hand-back.
        usual = signal.signal(signal.SIGTERM, terminate) if self._in_pool else None
        if not line.app:  # an adopted task's time limit comes with its call
            exit_if_stuck_for(seconds + line.first.spec.timeout + self._owner.lease_seconds)
        try:
            with self._heartbeat.beating():
                yield
        finally:
            faulthandler.cancel_dump_traceback_later()
            clear_contextvars()
            self.events.hurry()
            if usual is not None:
                signal.signal(signal.SIGTERM, usual)
            if terminated:
                self.events.flush()
                signal.raise_signal(signal.SIGTERM)
