"""Running a kind's on_end hook in a pool process: under the kind's timeout, and without waiting long for a lock."""

from collections.abc import Callable

from sqlalchemy import text
from sqlalchemy.orm import Session

from sirius_tasks.core.database import DATABASE_DOWN, sqlstate
from sirius_tasks.jobs.outcomes import Outcome
from sirius_tasks.jobs.running.attempt import PlainAttempt
from sirius_tasks.jobs.running.interrupts import Watch, exit_if_stuck_for
from sirius_tasks.jobs.store.changes import run_end_hook
from sirius_tasks.jobs.store.connection import DEADLOCK, LOCK_IS_HELD
from sirius_tasks.jobs.store.records import Job

LOCK_SECONDS = 0.5

MAX_DEADLOCKS = 2
_SECONDS_TO_FIND_A_DEADLOCK = text(
    "SELECT setting::float8 / 1000 + 0.25 FROM pg_settings WHERE name = 'deadlock_timeout'"
)
_SET_LOCK_TIMEOUT = text("SELECT set_config('lock_timeout', :value, true)")


class HookMustWait(Exception):
    """The hook needs a lock that someone else holds. Its writes were rolled back, and it is to be tried again."""


def try_end_hook(session: Session, job: Job, outcome: Outcome, timeout: float, patience: float = 0) -> None:
    """Runs the hook, and raises HookMustWait if a lock that it needs is held.

    `patience` replaces the usual wait for a lock, in seconds. The caller adds it to the hook's timeout.
    """
    seconds = patience or min(LOCK_SECONDS, timeout / 2)
    session.execute(_SET_LOCK_TIMEOUT, {"value": f"{max(1, 1000 * seconds):.0f}"})
    try:
        run_end_hook(session, job, outcome)
    except DATABASE_DOWN as error:
        if sqlstate(error) in LOCK_IS_HELD:
            raise HookMustWait from error
        raise
    # The transition that follows may wait for the job's row for as long as it takes.
    session.execute(_SET_LOCK_TIMEOUT, {"value": "0"})


def try_end_hook_watched(attempt: PlainAttempt, job: Job, outcome: Outcome, patience: float = 0) -> None:
    """Raises Interrupted where the hook was stopped. The reason is then in `attempt.watch.outcome`."""
    timeout, session = attempt.kind.spec.timeout + patience, attempt.session
    watch = attempt.watch = Watch(timeout)
    exit_if_stuck_for(timeout + attempt.owner.lease_seconds)
    try:
        watch.call(lambda: try_end_hook(session, job, outcome, timeout, patience))
    finally:
        watch.turn.acquire()
        if watch.outcome is not None:
            watch.check()


def try_until_unlocked(session: Session, try_hook: Callable[[float], None]) -> None:
    """Retries a completion's hook until it gets its locks, since the handler's uncommitted writes can't be set aside.

    `try_hook` is called with the `patience` to pass to `try_end_hook`.
    The handler's locks stay held between tries, so two completions can wait for each other. Further tries therefore
    wait long enough for PostgreSQL to find that, and a deadlock that comes back fails the attempt.
    """
    patience, deadlocks = 0.0, 0
    while True:
        try:
            return try_hook(patience)
        except HookMustWait as wait:
            if wait.__cause__ and sqlstate(wait.__cause__) == DEADLOCK:
                deadlocks += 1
                if deadlocks == MAX_DEADLOCKS:
                    raise wait.__cause__ from None
        patience = patience or session.execute(_SECONDS_TO_FIND_A_DEADLOCK).scalar_one()
