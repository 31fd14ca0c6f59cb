"""The claim loop: a woken pool process works off one kind, for one time slice at most."""

import faulthandler
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from structlog.contextvars import bind_contextvars, clear_contextvars

from sirius_tasks.core.database import DATABASE_DOWN
from sirius_tasks.core.errors import TaskError
from sirius_tasks.core.logging import get_logger
from sirius_tasks.jobs.celery.events import Events
from sirius_tasks.jobs.kinds import Kind
from sirius_tasks.jobs.outcomes import HANDED_BACK, Defer, Outcome, from_exception
from sirius_tasks.jobs.running.claim import BATCH_SECONDS, Lease, Leases
from sirius_tasks.jobs.running.completion import settle
from sirius_tasks.jobs.running.heartbeat import UNWIND_SECONDS, Heartbeat
from sirius_tasks.jobs.running.interrupts import INTERRUPT, kill_children
from sirius_tasks.jobs.running.owner import Owner
from sirius_tasks.jobs.running.run import ActiveAttempt
from sirius_tasks.jobs.store import transitions
from sirius_tasks.jobs.store.concurrency_keys import unblock_next
from sirius_tasks.jobs.store.connection import Statement
from sirius_tasks.jobs.store.records import DURABLE_STATE, Started
from sirius_tasks.jobs.store.wakeups import wake
from sirius_tasks.schemas.jobs import JobState

SLICE_SECONDS = 1.0

_WAKE = Statement("wake", f"SELECT {wake(':kind')}", kind="text")

log = get_logger(__name__)


class Runner:
    """One for each pool process, made after the fork."""

    def __init__(self, node: str, events: Events, in_pool: bool) -> None:
        self._in_pool = in_pool
        self._node = node
        self._events = events
        self._owner = Owner(node)
        self._heartbeat = Heartbeat(self._abandon)
        self._disowned = False

    def wind_down(self, seconds: float) -> None:
        """Starts no more jobs, and hands the running one back unless it ends within `seconds`."""
        self._heartbeat.hand_back_at = min(self._heartbeat.hand_back_at or float("inf"), time.monotonic() + seconds)

    def drain(self, kind: Kind) -> None:
        leases = self._heartbeat.leases = Leases(self._owner, kind.spec.name)
        with self._watched(kind):
            try:
                if self._run_slice(kind, leases):
                    self._owner.control.run(_WAKE, kind=kind.spec.name)
                leases.hand_back()
            except DATABASE_DOWN as error:
                log.warning("The database is out of reach", error=error)
                self._disowned = True
        if self._disowned:
            # Upkeep ends the backends of a name whose lease has expired. The next job must not run under that name.
            self._owner.close()
            self._owner, self._disowned = Owner(self._node), False

    def _run_slice(self, kind: Kind, leases: Leases) -> bool:
        """Whether it stopped with jobs possibly left."""
        ends_at = time.monotonic() + SLICE_SECONDS

        def goes_on() -> bool:
            return time.monotonic() < ends_at and self._heartbeat.hand_back_at is None and not self._disowned

        job = None
        while job or goes_on():
            if job is None:
                lease = leases.claim_next_job()
                if lease is None:
                    return False
                job = self._start(lease)
                continue
            attempt = ActiveAttempt(self._owner, kind, job)
            outcome = self._call_handler(attempt)
            if outcome.state is JobState.COMPLETED and not attempt.transaction and not kind.on_end:
                job = self._complete_and_start(attempt, outcome, leases if goes_on() else None)
            else:
                job = None
                self._settle(attempt, outcome)
        return True

    def _start(self, lease: Lease) -> Started | None:
        owner = self._owner
        try:
            rows = owner.control.run(transitions.START, ids=[lease[0]], attempts=[lease[1]], **owner.lease_values)
        except DATABASE_DOWN:
            self._undo_start(lease)
            return None
        return Started(*rows[0]) if rows else None

    def _call_handler(self, attempt: ActiveAttempt) -> Outcome:
        job, watch = attempt.job, attempt.watch
        bind_contextvars(job_id=job.id, kind=attempt.kind.spec.name, attempt=job.attempt)
        self._events.received(job.id, attempt.kind.spec.name, job.attempt)
        self._events.started(job.id)
        self._heartbeat.attempt = attempt
        try:
            outcome = Outcome(JobState.COMPLETED, result=watch.call(attempt.call_handler))
        except BaseException as error:
            outcome = from_exception(error)
            if watch.outcome is None and not isinstance(error, TaskError | Defer):
                log.warning("The handler raised an exception", exc_info=error)
        watch.turn.acquire()
        attempt.remove_folders()
        if watch.outcome is not None:
            kill_children()
        return watch.outcome or outcome

    def _complete_and_start(self, attempt: ActiveAttempt, outcome: Outcome, leases: Leases | None) -> Started | None:
        owner, job, lease = self._owner, attempt.job, None
        seconds = time.monotonic() - attempt.watch.started_at
        completion = attempt.fence_values | {"results": [outcome.result], "progress": [attempt.encoded_progress()]}
        try:
            lease = leases.next_due() if leases else None
            start = {"next_ids": lease and [lease[0]], "next_attempts": lease and [lease[1]]}
            [row] = owner.control.run(transitions.COMPLETE_AND_START, **start, **completion)
        except DATABASE_DOWN:
            self._disowned = True
            self._settle(attempt, outcome, in_doubt=True)
            if lease:
                self._undo_start(lease)
            return None
        if row[0]:
            self._heartbeat.attempt = None
            self._events.succeeded(job.id, seconds)
            # Amid thousands of jobs a second, a line for each would cost more than the job.
            if not (leases and leases.batching) or seconds > BATCH_SECONDS:
                log.info("Job completed", seconds=round(seconds, 3))
            if job.concurrency_key:
                with suppress(*DATABASE_DOWN):
                    unblock_next(owner.control)
        else:
            self._settle(attempt, outcome)
        return Started(*row[1:]) if row[1] else None

    def _undo_start(self, lease: Lease) -> None:
        """The answer to a start was lost. If it happened, no handler was called, so the attempt is given back."""
        self._disowned = True
        for _ in self._owner.tries():
            with suppress(*DATABASE_DOWN):
                self._owner.end_other_backends()
                self._owner.control.run(DURABLE_STATE, id=lease[0])
                self._owner.control.run(
                    transitions.UNDO_START, worker=self._owner.name, ids=[lease[0]], attempts=[lease[1]]
                )
                return

    def _settle(self, attempt: ActiveAttempt, outcome: Outcome, in_doubt: bool = False) -> None:
        job = settle(attempt, outcome, in_doubt)
        self._heartbeat.attempt = None
        if job is None:
            log.warning("The job is no longer this worker's, and the attempt stored nothing more")
            self._disowned = True
            return
        self._events.moved(job)
        seconds = round(time.monotonic() - attempt.watch.started_at, 3)
        report = log.warning if job.error and job.error["code"] != "deferred" else log.info
        report(f"Job {job.state if job.ended else 'queued again'}", seconds=seconds, **dict(job.error or ()))
        if job.ended and job.concurrency_key:
            unblock_next(attempt.owner.control)

    def _abandon(self, attempt: ActiveAttempt, outcome: Outcome) -> NoReturn:
        """From the heartbeat's thread, when a handler will not unwind. Celery replaces the process."""
        try:
            bind_contextvars(job_id=attempt.job.id, kind=attempt.kind.spec.name, attempt=attempt.job.attempt)
            log.error("The handler does not stop, so its process ends")
            # A fresh attempt, because the handler's thread still has the old one's connection.
            self._settle(ActiveAttempt(attempt.owner, attempt.kind, attempt.job), outcome, in_doubt=True)
            kill_children()
            attempt.remove_folders()
            self._events.flush()
        finally:
            os._exit(1)

    @contextmanager
    def _watched(self, kind: Kind) -> Iterator[None]:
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

        signal.signal(INTERRUPT, interrupt)
        # The pool's own handler would raise SystemExit inside the job. It gets its turn after the hand-back.
        usual = signal.signal(signal.SIGTERM, terminate) if self._in_pool else None
        # The last resort, which needs no Python: a call that never lets go of the interpreter ends the process.
        limit = SLICE_SECONDS + kind.spec.timeout + UNWIND_SECONDS + self._owner.lease_seconds
        faulthandler.dump_traceback_later(limit, exit=True, file=sys.__stderr__ or 2)
        self._heartbeat.awake.set()
        try:
            yield
        finally:
            self._heartbeat.awake.clear()
            self._heartbeat.attempt = None
            faulthandler.cancel_dump_traceback_later()
            clear_contextvars()
            self._events.hurry()
            if usual is not None:
                signal.signal(signal.SIGTERM, usual)
            if terminated:
                self._events.flush()
                signal.raise_signal(signal.SIGTERM)
