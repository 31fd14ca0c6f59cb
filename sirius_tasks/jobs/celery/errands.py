"""Work other than a job that calls users' code, and therefore needs a pool process.

The waker looks for errands whenever it looks for a kind's jobs. Each errand takes at most one process of a worker.
"""

from collections.abc import Callable
from dataclasses import dataclass

from sirius_tasks.jobs.celery import inbox
from sirius_tasks.jobs.celery.events import Events
from sirius_tasks.jobs.kinds import Kind


@dataclass(frozen=True)
class Errand:
    # A query on `wanted.kind` for an id, as text, of the first item that is waiting. It gives no row if there is none.
    due: str
    # Works on the kind's items for about a second, under a timeout of its own. It is called again if any are left.
    run: Callable[[Kind, Events], object]


ERRANDS = {"submissions": Errand(inbox.DUE, inbox.make_jobs)}
