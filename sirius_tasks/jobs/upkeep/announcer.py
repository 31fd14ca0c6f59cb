"""Sends the Celery event of each job that a cancel or upkeep has ended."""

from uuid import UUID

from sirius_tasks.jobs.celery.events import Events
from sirius_tasks.jobs.store.connection import Connection, Statement, brief_transaction
from sirius_tasks.jobs.store.records import find_jobs

_TAKE = Statement(
    "take_announcements",
    "",
    """
    DELETE FROM sirius_tasks.job_announcements
    WHERE job_id = ANY (ARRAY(SELECT job_id FROM sirius_tasks.job_announcements LIMIT 500 FOR UPDATE SKIP LOCKED))
    RETURNING job_id
    """,
)


def announce_ended(connection: Connection, events: Events) -> None:
    if ids := [UUID(id) for (id,) in connection.run(_TAKE)]:
        with brief_transaction() as session:
            ended = find_jobs(session, ids=ids, limit=None)
        for job in ended:
            events.received(str(job.id), job.kind, job.attempt)
            events.moved(job)
