"""The thread beside a running handler. It renews the lease, and stops the handler when there is a reason to."""

import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from sirius_tasks.core.database import DATABASE_DOWN
from sirius_tasks.core.logging import get_logger
from sirius_tasks.jobs.outcomes import CANCELLED, HANDED_BACK, WORKER_LOST, Outcome, timed_out
from sirius_tasks.jobs.running.claim import Leases
from sirius_tasks.jobs.running.interrupts import INTERRUPT
from sirius_tasks.jobs.running.run import ActiveAttempt
from sirius_tasks.jobs.store import transitions
from sirius_tasks.schemas.jobs import JobState

TICK_SECONDS = 0.1
# Far more often than a lease needs, because a heartbeat also stores progress and learns of a cancel.
MAX_RENEWAL_SECONDS = 0.5
UNWIND_SECONDS = 3.0

log = get_logger(__name__)


class Heartbeat:
    def __init__(self, abandon: Callable[[ActiveAttempt, Outcome], None]) -> None:
        self.attempt: ActiveAttempt | None = None
        self.leases: Leases | None = None
        self.hand_back_at: float | None = None  # set at shutdown
        self.awake = threading.Event()
        self._abandon = abandon
        self._renewed_at = 0.0
        self._interrupted: ActiveAttempt | None = None
        threading.Thread(target=self._beat_forever, name="heartbeat", daemon=True).start()

    def _beat_forever(self) -> None:
        while self.awake.wait():
            time.sleep(TICK_SECONDS)
            attempt = self.attempt
            if attempt is None or time.monotonic() - attempt.watch.started_at < TICK_SECONDS:
                continue
            try:
                self._beat(attempt)
            except Exception:
                log.exception("The heartbeat failed", job_id=attempt.job.id, attempt=attempt.job.attempt)

    def _beat(self, attempt: ActiveAttempt) -> None:
        watch, leases = attempt.watch, self.leases
        if leases:
            # This job is not a short one, so the rest of its batch must not wait for it.
            with suppress(*DATABASE_DOWN):
                leases.hand_back()
        reason = self._renew(attempt) or watch.outcome
        now = time.monotonic()
        if now - watch.started_at >= watch.timeout:
            reason = reason or timed_out(watch.timeout)
        if self.hand_back_at is not None and now >= self.hand_back_at:
            reason = reason or HANDED_BACK
        if reason and watch.turn.acquire(blocking=False):
            try:
                self._interrupt(attempt, reason)
            finally:
                watch.turn.release()

    def _renew(self, attempt: ActiveAttempt) -> Outcome | None:
        owner, now = attempt.owner, time.monotonic()
        silent = now - max(self._renewed_at, attempt.watch.started_at)
        if silent < min(owner.lease_seconds / 4, MAX_RENEWAL_SECONDS):
            return None
        try:
            progress = attempt.encoded_progress()
            rows = owner.control.run(transitions.RENEW, progress=[progress], **attempt.fence_values)
        except DATABASE_DOWN:
            # Only the database says whether the lease holds. Cut off for this long, we had better not carry on.
            return WORKER_LOST if silent > owner.lease_seconds else None
        self._renewed_at = now
        if not rows:
            return WORKER_LOST
        return CANCELLED if rows[0][0] == JobState.CANCELLING else None

    def _interrupt(self, attempt: ActiveAttempt, reason: Outcome) -> None:
        watch = attempt.watch
        if self._interrupted is not attempt:
            self._interrupted = attempt
            watch.stop(reason)
            signal.pthread_kill(threading.main_thread().ident or 0, INTERRUPT)
            # A signal does not end a wait for PostgreSQL.
            with suppress(*DATABASE_DOWN):
                attempt.owner.end_other_backends()
        elif time.monotonic() - watch.stopped_at > UNWIND_SECONDS:
            self._abandon(attempt, watch.outcome or reason)
