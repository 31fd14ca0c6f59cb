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


limits._values = lambda *arguments: _values(*arguments) | {"limit_count": 1000, "rate_count": 1000}
dependants._DECIDE.prepare = dependants._DECIDE.prepare.replace("WHEN is_under_way", "WHEN false")
for _statement in (waker._DUE, transitions.LEASE, transitions.START, transitions.START_UNLOCKED):
    _statement.prepare = _statement.prepare.replace("WHERE pause.kind", "WHERE false AND pause.kind")
schedules.take_slot = take_slot
