"""What the console says of a job beyond its stored state."""

from flask import g

from sirius_tasks import jobs
from sirius_tasks.jobs import Job, LostWorker
from sirius_tasks.web.session import db


def lost_workers() -> list[LostWorker]:
    if "lost_workers" not in g:
        g.lost_workers = jobs.lost_workers(db())
    found: list[LostWorker] = g.lost_workers
    return found


def has_lost_its_worker(job: Job) -> bool:
    """A job stays `running` until another worker takes it over, which may be never."""
    return job.lane == "owned" and any(job.worker in worker.processes for worker in lost_workers())


def has_lost_its_input(job: Job) -> bool:
    return job.input_id is not None and not jobs.is_input_kept(db(), job.input_id)
