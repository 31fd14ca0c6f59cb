"""The user's own job kinds in a fault run.

`faults.work` writes one row at a checkpoint, if asked to, and one at its end, and so does `faults.work_async`.
`faults.limited` has a limit and a rate, and `faults.join` depends on jobs of both.
"""

import asyncio
import time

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


@job("faults.limited", attempts=100, limit=Limit(2, key=lambda payload: payload["customer"]), rate=Rate(20, per=1))
def limited(run):
    run.step("first", lambda: write(run.session, run, "step"))
    time.sleep(run.payload["seconds"])
    return {"number": run.payload["number"]}


@job("faults.join", attempts=100)
def join(run):
    write(run.session, run, "end")
    return [result["number"] for result in run.results()]
