"""The user's own job kinds in a fault run.

`faults.work` writes one row at a checkpoint, if asked to, and one at its end, and so does `faults.work_async`.
`faults.limited` and `faults.limited_async` share a limit and a rate, and `faults.join` depends on jobs of all four.
The kinds `faults.scheduled*` have schedules.
"""

import asyncio
import time

from marshmallow import Schema

from sirius_tasks import Limit, Rate, job
from tests.support.kinds import write


@job("faults.work", attempts=100)
def work(run):
    if run.payload["checkpoint"] and not run.checkpoint:
        time.sleep(run.payload["seconds"])
        write(run.session, run, "checkpoint")
        run.commit(checkpoint={"done": True})
    time.sleep(run.payload["seconds"])
    if run.payload["writes"]:
        write(run.session, run, "end")
    return {"number": run.payload["number"]}


@job("faults.work_async", attempts=100, concurrency=3)
async def work_async(run):
    # Longer than the plain kind's waits, so that faults find several of these under way.
    seconds = 0.2 + 3 * run.payload["seconds"]
    if run.payload["checkpoint"] and not run.checkpoint:
        await asyncio.sleep(seconds)
        await run.session.run_sync(write, run, "checkpoint")
        await run.commit(checkpoint={"done": True})
    await asyncio.sleep(seconds)
    if run.payload["writes"]:
        await run.session.run_sync(write, run, "end")
    return {"number": run.payload["number"]}


job("faults.hanging_hook", deadline=0.001, timeout=5, on_end=lambda session, job: time.sleep(600))(lambda run: None)


_SHARED = {"limit": Limit(2, key=lambda payload: payload["customer"], name="shared"), "rate": Rate(20, name="shared")}


@job("faults.limited_async", attempts=100, **_SHARED)
async def limited_async(run):
    await run.step("first", lambda: run.session.run_sync(write, run, "step"))
    await asyncio.sleep(run.payload["seconds"])
    return {"number": run.payload["number"]}


@job("faults.limited", attempts=100, **_SHARED)
def limited(run):
    run.step("first", lambda: write(run.session, run, "step"))
    time.sleep(run.payload["seconds"])
    return {"number": run.payload["number"]}


@job("faults.join", attempts=100)
def join(run):
    write(run.session, run, "end")
    return [result["number"] for result in run.results()]


job("faults.scheduled_by_cron", attempts=100, cron="* * * * *", tz="Europe/Berlin")(lambda run: None)
job("faults.scheduled", attempts=100, every=1)(lambda run: None)
# A schema is the user's code, so a pool process fires this one's slots, where upkeep fires the others'.
job("faults.scheduled_with_schema", attempts=100, every=1, payload=Schema)(lambda run: None)
