"""The user's own job kind in a fault run. It writes one row at a checkpoint, if asked to, and one at its end."""

import time

from sirius_tasks import job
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


job("faults.hanging_hook", deadline=0.001, timeout=5, on_end=lambda session, job: time.sleep(600))(lambda run: None)
