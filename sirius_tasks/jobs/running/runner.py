"""A pool process's work when it is woken: it runs the due jobs of one kind, for one time slice at most."""

import faulthandler
import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, NoReturn

from structlog.contextvars import bind_contextvars, clear_contextvars

from sirius_tasks.core.database import DATABASE_DOWN
from sirius_tasks.core.errors import TaskError
from sirius_tasks.core.logging import get_logger
from sirius_tasks.jobs import child_processes, json_limits
from sirius_tasks.jobs.celery.events import Events
from sirius_tasks.jobs.current import Inside
from sirius_tasks.jobs.kinds import Kind
from sirius_tasks.jobs.observing import format_main_thread, keep_log_lines
from sirius_tasks.jobs.outcomes import HANDED_BACK, Defer, Outcome
from sirius_tasks.jobs.running.attempt import PlainAttempt
from sirius_tasks.jobs.running.claim import Lease, Leases
from sirius_tasks.jobs.running.completion import Completed, complete, requeue_or_end, stopped_by_timeout
from sirius_tasks.jobs.running.heartbeat import Heartbeat
from sirius_tasks.jobs.running.interrupts import INTERRUPT, exit_if_stuck_for
from sirius_tasks.jobs.running.owner import Owner
from sirius_tasks.jobs.running.reporting import report_completion, report_outcome
from sirius_tasks.jobs.running.run import Run
from sirius_tasks.jobs.running.slices import SLICE_SECONDS
from sirius_tasks.jobs.store import transitions
from sirius_tasks.jobs.store.connection import Connection
from sirius_tasks.jobs.store.records import Started, get_job
from sirius_tasks.jobs.store.waiting.concurrency_keys import unblock_next
from sirius_tasks.jobs.store.wakeups import WAKE
from sirius_tasks.schemas.job_state import JobState

if TYPE_CHECKING:
    from sirius_tasks.jobs.running.asynchronous.runner import AsyncRunner

MAX_HOOK_CRASHES = 3

log = get_logger(__name__)


class Runner:
    """One for each pool process. It is made after the fork, because connections and threads do not survive one."""

    def __init__(self, node: str, events: Events, in_pool: bool) -> None:
        self._node = node
        self.events = events
        self._in_pool = in_pool
        self._owner = Owner(node)
        self._heartbeat = Heartbeat(self._abandon, parent=os.getppid() if in_pool else None)
        self._leases: Leases | None = None
        self._async_runner: AsyncRunner | None = None
        self._slice_ends_at = 0.0
        child_processes.adopt_orphans()
        keep_log_lines()

    def wind_down(self, seconds: float) -> None:
        """Starts no more jobs, and hands the running one back unless it ends within `seconds`."""
        self._heartbeat.hand_back_at = min(self._heartbeat.hand_back_at or float("inf"), time.monotonic() + seconds)

    def drain(self, kind: Kind, seconds: float = SLICE_SECONDS) -> None:
        with self._slice(kind, seconds):
            leases = self._leases = self._heartbeat.leases = Leases(self._owner, kind, self._leases)
            if self._run_jobs(kind, leases):
                self._owner.control.run(WAKE, kind=kind.spec.name)
            leases.hand_back()

    def drain_async(self, kind: Kind, others_starve: Callable[[Connection], bool]) -> None:
        if self._async_runner is None:
            # A worker without async kinds never loads psycopg 3.
            from sirius_tasks.jobs.running.asynchronous.runner import AsyncRunner

            self._async_runner = AsyncRunner(self._node, self.events, self._heartbeat)
        with self._slice(kind):
            self._async_runner.drain(kind, others_starve)

    def end_jobs(self, kind: Kind) -> None:
        """Ends the kind's jobs that only wait for their on_end hook."""
        with self._slice(kind):
            owner = self._owner
            while self._goes_on():
                rows = owner.control.run(transitions.CLAIM_ENDING, kind=kind.spec.name, **owner.lease_values)
                if not rows:
                    return
                crashes, job = rows[0]
                attempt = self._begin(kind, Started(*job))
                attempt.watch.turn.acquire()  # there is no handler to stop
                if crashes >= MAX_HOOK_CRASHES:
                    log.error("The end hook keeps killing its process, so the job ends without it")
                    attempt.skips_hook = True
                self._requeue_or_end(attempt, HANDED_BACK)
            owner.control.run(WAKE, kind=kind.spec.name)

    def _goes_on(self) -> bool:
        return (
            time.monotonic() < self._slice_ends_at and self._heartbeat.hand_back_at is None and not self._owner.retired
        )

    def _run_jobs(self, kind: Kind, leases: Leases) -> bool:
        """Whether it stopped with jobs possibly left."""
        job = None
        while job or self._goes_on():
            if job is None:
                lease = leases.claim_next_job()
                if lease is None:
                    return False
                job = leases.start(lease)
                continue
            attempt = self._begin(kind, job)
            with attempt.observation:
                outcome = self._call_handler(attempt)
                job = self._finish(attempt, outcome, leases)
        return True

    def _begin(self, kind: Kind, job: Started) -> PlainAttempt:
        bind_contextvars(job_id=job.id, kind=kind.spec.name, attempt=job.attempt)
        self.events.received(job.id, kind.spec.name, job.attempt)
        attempt = self._heartbeat.attempt = PlainAttempt(self._owner, kind, job)
        return attempt

    def _call_handler(self, attempt: PlainAttempt) -> Outcome:
        watch = attempt.watch
        self.events.started(attempt.job.id)
        try:
            with Inside(attempt.job.client, lambda: attempt.session):
                outcome = Outcome(JobState.COMPLETED, result=watch.call(lambda: _run_handler(attempt)))
        except BaseException as error:
            outcome = attempt.outcome_of(error)
            if watch.outcome is None and not isinstance(error, TaskError | Defer):
                log.warning("The handler raised an exception", exc_info=error)
        watch.turn.acquire()
        attempt.remove_folders()
        if watch.outcome is not None:
            child_processes.kill_children()
        return replace(watch.outcome, exception=outcome.exception) if watch.outcome else outcome

    def _finish(self, attempt: PlainAttempt, outcome: Outcome, leases: Leases) -> Started | None:
        """Stores the outcome, and returns the next job if that has been started."""
        lease: Lease | None = None

        def next_lease() -> Lease | None:
            nonlocal lease
            # Failing to get the next job must not fail this job's completion, which may be about to commit.
            with suppress(*DATABASE_DOWN):
                lease = leases.next_due() if self._goes_on() else None
            return lease

        result = complete(attempt, outcome, next_lease) if outcome.state is JobState.COMPLETED else outcome
        if isinstance(result, Completed):
            self._report_completion(attempt, leases.batching)
            if result.next_job:
                return result.next_job
        else:
            self._requeue_or_end(attempt, attempt.observation.explain(result))
        if lease and self._owner.retired:
            leases.undo_start([lease])
            return None
        return leases.start(lease) if lease else None

    def _report_completion(self, attempt: PlainAttempt, batching: bool) -> None:
        self._heartbeat.attempt = None
        report_completion(self.events, attempt, batching)
        if attempt.job.concurrency_key:
            with suppress(*DATABASE_DOWN):
                unblock_next(self._owner.control)

    def _requeue_or_end(self, attempt: PlainAttempt, outcome: Outcome, run_hook: bool = True) -> None:
        job = requeue_or_end(attempt, outcome, run_hook)
        self._heartbeat.attempt = None
        report_outcome(self.events, attempt, job, outcome.traceback)
        if job is None:
            self._owner.retired = True
        elif job.ended and job.concurrency_key:
            with suppress(*DATABASE_DOWN):
                unblock_next(self._owner.control)

    def _abandon(self, stuck: PlainAttempt, reason: Outcome) -> NoReturn:
        """Called on the heartbeat's thread when a handler or hook does not stop. Celery replaces the process."""
        try:
            bind_contextvars(job_id=stuck.job.id, kind=stuck.kind.spec.name, attempt=stuck.job.attempt)
            log.warning(f"The {'end hook' if stuck.ending else 'handler'} does not stop, so its process ends")
            # A fresh attempt, because the stuck thread still has the old one's connection.
            attempt = PlainAttempt(stuck.owner, stuck.kind, stuck.job)
            attempt.skips_hook = stuck.ending is not None and stopped_by_timeout(stuck)
            with suppress(*DATABASE_DOWN):
                stuck.end_backend()
            outcome = stuck.ending or stuck.observation.explain(replace(reason, traceback=format_main_thread()))
            self._requeue_or_end(attempt, outcome, run_hook=False)
            child_processes.kill_children()
            stuck.remove_folders()
            self.events.flush()
            stuck.observation.end_before_exit()
        finally:
            os._exit(1)

    @contextmanager
    def _slice(self, kind: Kind, seconds: float = SLICE_SECONDS) -> Iterator[None]:
        self._slice_ends_at = time.monotonic() + seconds
        with self._watched(kind, seconds):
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
    def _watched(self, kind: Kind, seconds: float) -> Iterator[None]:
        terminated = []

        def interrupt(*_: object) -> None:
            if attempt := self._heartbeat.attempt:
                attempt.watch.on_signal()

        def terminate(*_: object) -> None:
            terminated.append(True)
            self.wind_down(0)
            # A signal to the whole group also ends the handler's tools, so what it returns from now on is no result.
            if attempt := self._heartbeat.attempt:
                attempt.watch.stop(HANDED_BACK)
            if self._async_runner:
                self._async_runner.stop_all(HANDED_BACK)

        signal.signal(INTERRUPT, interrupt)
        # The pool's own handler would raise SystemExit inside the job. It gets its turn after the hand-back.
        usual = signal.signal(signal.SIGTERM, terminate) if self._in_pool else None
        exit_if_stuck_for(seconds + kind.spec.timeout + self._owner.lease_seconds)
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


def _run_handler(attempt: PlainAttempt) -> str:
    """Returns the encoded result."""
    run, kind = Run(attempt), attempt.kind
    if attempt.job.submit_hook_due:
        if kind.on_submit:
            kind.on_submit(run.session, get_job(run.session, run.id))
        run.commit()
    result = json_limits.encode(kind.handler(run), "result")
    if attempt.transaction:
        attempt.session.flush()
    return result
