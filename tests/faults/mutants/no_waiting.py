"""Takes out the waiting: limits and rates always have room, and a job starts whatever its dependencies do."""

from sirius_tasks.jobs.store.waiting import dependants, limits

_values = limits._values

limits._values = lambda *arguments: _values(*arguments) | {"limit_count": 1000, "rate_count": 1000}
dependants._DECIDE.prepare = dependants._DECIDE.prepare.replace("WHEN is_under_way", "WHEN false")
