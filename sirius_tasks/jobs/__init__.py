"""The job engine's public API. PostgreSQL owns the work, and Celery carries it out."""

from sirius_tasks.core.errors import PermanentError
from sirius_tasks.jobs.kinds import KindSpec, find_kind, import_kinds, job, list_kinds
from sirius_tasks.jobs.outcomes import Defer
from sirius_tasks.jobs.running.run import Run
from sirius_tasks.jobs.schedules import chore, schedule, unschedule
from sirius_tasks.jobs.scratch import scratch_folder
from sirius_tasks.jobs.store.control import cancel_job, retry_job
from sirius_tasks.jobs.store.inputs import discard_input, receive_input, store_input
from sirius_tasks.jobs.store.records import Attempt, Job, find_jobs, get_job, job_attempts
from sirius_tasks.jobs.store.states import ACTIVE, ENDED, STATES
from sirius_tasks.jobs.store.stats import (
    counters,
    kind_stats,
    last_upkeep,
    list_workers,
    run_time_histogram,
    throughput,
)
from sirius_tasks.jobs.store.submission import enqueue, submit
from sirius_tasks.schemas.jobs import JobState

__all__ = [
    "ACTIVE",
    "ENDED",
    "STATES",
    "Attempt",
    "Defer",
    "Job",
    "JobState",
    "KindSpec",
    "PermanentError",
    "Run",
    "cancel_job",
    "chore",
    "counters",
    "discard_input",
    "enqueue",
    "find_jobs",
    "find_kind",
    "get_job",
    "import_kinds",
    "job",
    "job_attempts",
    "kind_stats",
    "last_upkeep",
    "list_kinds",
    "list_workers",
    "receive_input",
    "retry_job",
    "run_time_histogram",
    "schedule",
    "scratch_folder",
    "store_input",
    "submit",
    "throughput",
    "unschedule",
]
