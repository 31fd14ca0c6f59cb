"""Kinds that call others as a Celery user would."""

from concurrent.futures import ThreadPoolExecutor

from celery import signals

from sirius_tasks import job
from tests.support.kinds import echo


@signals.task_failure.connect
def on_failure(**_):
    raise AssertionError("Jobs send no signals.")


def call_from_hook(session, job):
    if job.payload["how"] == "hook":
        echo.delay(child_of=str(job.id))


@job("calling.parent", attempts=1, on_end=call_from_hook)
def parent(run):
    how = run.payload["how"]
    if how == "thread":
        with ThreadPoolExecutor(1) as pool:
            pool.submit(echo.delay, child_of=str(run.id)).result()
    elif how != "hook":
        child = echo.delay(child_of=str(run.id))
        assert child.state == "PENDING"
        if how == "get":
            child.get()
        if how == "raise":
            raise RuntimeError("Broken after its delay.")
