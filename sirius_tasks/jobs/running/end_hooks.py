"""Running a kind's on_end hook in a pool process: under the kind's timeout, and without waiting long for a lock."""

from contextlib import suppress

from sqlalchemy import text
from sqlalchemy.orm import Session

from sirius_tasks.core.database import DATABASE_DOWN, sqlstate
from sirius_tasks.jobs.outcomes import Outcome
from sirius_tasks.jobs.running.attempt import PlainAttempt
from sirius_tasks.jobs.running.interrupts import Watch, exit_if_stuck_for
from sirius_tasks.jobs.store.changes import run_end_hook
from sirius_tasks.jobs.store.records import Job

LOCK_SECONDS = 0.5

_LOCK_IS_HELD = ("55P03", "40P01")  # lock_timeout has passed, or a deadlock was broken
_SET_LOCK_TIMEOUT = text("SELECT set_config('lock_timeout', :value, true)")


class HookMustWait(Exception):
    """The hook needs a lock that someone else holds. Its writes were rolled back, and it is to be tried again."""


def try_end_hook(session: Session, job: Job, outcome: Outcome, timeout: float) -> None:
    session.execute(_SET_LOCK_TIMEOUT, {"value": f"{max(1, 1000 * min(LOCK_SECONDS, timeout / 2)):.0f}"})
    try:
        run_end_hook(session, job, outcome)
    except DATABASE_DOWN as error:
        if sqlstate(error) in _LOCK_IS_HELD:
            raise HookMustWait from error
        raise
    # The transition that follows may wait for the job's row for as long as it takes.
    session.execute(_SET_LOCK_TIMEOUT, {"value": "0"})


def try_end_hook_watched(attempt: PlainAttempt, job: Job, outcome: Outcome) -> None:
    """Raises Interrupted where the hook was stopped. The reason is then in `attempt.watch.outcome`."""
    timeout, session = attempt.kind.spec.timeout, attempt.session
    watch = attempt.watch = Watch(timeout)
    exit_if_stuck_for(timeout + attempt.owner.lease_seconds)
    try:
        watch.call(lambda: try_end_hook(session, job, outcome, timeout))
    finally:
        watch.turn.acquire()
        if watch.outcome is not None:
            watch.check()


def run_end_hook_patiently(attempt: PlainAttempt, job: Job, outcome: Outcome) -> None:
    """For a completion, whose writes cannot be put aside: it tries until the hook gets its locks, or is stopped."""
    while True:
        with suppress(HookMustWait):
            return try_end_hook_watched(attempt, job, outcome)
