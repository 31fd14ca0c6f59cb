"""Kinds with limits, rates, dependencies and steps. Workers load this module through IMPORTS."""

from sirius_tasks import Backoff, PermanentError, job
from tests.support.kinds import pause, write

HASTY_DEADLINE = 5  # short enough to wait for, and long enough for a busy machine to meet


@job("flow.part")
def part(run):
    pause(run)
    if run.payload.get("fail") and run.id == run.run_id:
        raise PermanentError(run.payload.get("message", "broken"), code=run.payload.get("code", "broken"))
    return run.payload.get("n")


@job("flow.join")
def join(run):
    write(run.session, run, "joined")
    return list(run.results())


@job("flow.hasty", deadline=HASTY_DEADLINE)
def hasty(run):
    return {}


@job("flow.patient", backoff=Backoff(3600, max=7200))
def patient(run):
    raise RuntimeError("broken")


@job("flow.unserved", queue="nobody")
def unserved(run):
    return {}
