"""Takes out the waiting.

Limits and rates always have room, a job starts whatever its dependencies do, a pause holds no job without a limit, and
a schedule forgets every other time that it has taken its slot.
"""

import itertools

from sirius_tasks.jobs import schedules
from sirius_tasks.jobs.celery import waker
from sirius_tasks.jobs.store import transitions
from sirius_tasks.jobs.store.waiting import dependants, limits

_values, _take_slot, _forgets = limits._values, schedules.take_slot, itertools.cycle([True, False])


def take_slot(session, name):
    with session.begin_nested() as savepoint:
        slot = _take_slot(session, name)
        if slot and next(_forgets):
            savepoint.rollback()
    return slot


def rewrite(statement, old, new):
    assert old in statement.prepare, f"The statement {statement.name} has changed, so this mutant must too."
    statement.prepare = statement.prepare.replace(old, new)


limits._values = lambda *arguments: _values(*arguments) | {"limit_count": 1000, "rate_count": 1000}
rewrite(dependants._DECIDE, "WHEN is_under_way", "WHEN false")
for _statement in (waker._DUE, transitions.LEASE, transitions.START, transitions.START_UNLOCKED):
    rewrite(_statement, "sirius_tasks.job_pauses", "(TABLE sirius_tasks.job_pauses LIMIT 0)")
schedules.take_slot = take_slot
