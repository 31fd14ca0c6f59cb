"""Deletes what adopted tasks leave behind: expired results, old revocations, and chords that were never opened.

It also cancels a broadcast's jobs once their worker has gone, since their queue was that worker's own.
"""

from sqlalchemy import text
from sqlalchemy.orm import Session

from sirius_tasks.jobs.schedules import Batch
from sirius_tasks.jobs.store import transitions
from sirius_tasks.jobs.store.adopted.reading import IS_KEPT
from sirius_tasks.jobs.upkeep.cleaner import JOBS_KEPT

ROWS_PER_BATCH = 2000

_IS_OLD = "created_at < now() - :kept"
# A part that is reported again after its chord was closed makes a chord without a size.
_NEEDLESS = {
    "task_results": f"expires_at <= now() AND NOT {IS_KEPT}",
    "task_revocations": _IS_OLD,
    "task_chords": f"size IS NULL AND {_IS_OLD}",
    "task_chord_parts": f"{_IS_OLD} AND (app, chord) NOT IN (SELECT app, id FROM sirius_tasks.task_chords)",
}

_DELETES = [
    text(f"""
    DELETE FROM sirius_tasks.{table} WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM sirius_tasks.{table} WHERE {condition} LIMIT {ROWS_PER_BATCH} FOR UPDATE SKIP LOCKED
    ))
    """)
    for table, condition in _NEEDLESS.items()
]

# It steps through the index jobs_ready, and reads one job for each task and queue. A worker that is only silent keeps
# its row for an hour, and the minute is for one that has yet to report its queue.
_READY = "SELECT kind, app, queue, payload FROM sirius_tasks.jobs WHERE lane = 'ready'"
_ORPHANS = f"""
    WITH RECURSIVE lines AS (
        ({_READY} ORDER BY 1, 2, 3 LIMIT 1)
        UNION ALL SELECT next.* FROM lines, LATERAL (
            {_READY} AND (kind, app, queue) > (lines.kind, lines.app, lines.queue) ORDER BY 1, 2, 3 LIMIT 1
        ) next
    )
    SELECT id FROM lines, LATERAL (
        SELECT id FROM sirius_tasks.jobs
        WHERE lane = 'ready' AND (kind, app, queue) = (lines.kind, lines.app, lines.queue)
            AND run_at < now() - interval '1 minute'
        FOR NO KEY UPDATE SKIP LOCKED
    ) waiting
    WHERE CASE WHEN app <> '' THEN payload -> 'broadcast' IS NOT NULL END AND NOT EXISTS (
        SELECT FROM sirius_tasks.job_workers worker
        WHERE worker.app = lines.app AND queue = ANY (queues) AND taking_work
    ) LIMIT {ROWS_PER_BATCH}
"""
_CANCEL_ORPHANS = text(transitions.request_cancel(f"id = ANY (ARRAY({_ORPHANS}))", by="'the end of its worker'"))


def prune_tasks(session: Session) -> Batch | None:
    changed = [
        session.connection().execute(each, {"kept": JOBS_KEPT}).rowcount for each in (*_DELETES, _CANCEL_ORPHANS)
    ]
    return prune_tasks if ROWS_PER_BATCH in changed else None
