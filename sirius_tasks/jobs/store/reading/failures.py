"""Takes failed jobs off the outbox. They are put there only while the SQL function `failure_is_watched` says so."""

from typing import NamedTuple
from uuid import UUID

from sqlalchemy.orm import Session

from sirius_tasks.jobs.store import outbox
from sirius_tasks.jobs.store.connection import Statement, execute

MAX_TAKEN = 100_000


class Failure(NamedTuple):
    id: UUID
    kind: str
    project: str | None
    code: str | None


def _failed_before(order: str, seconds: str) -> str:
    """SQL for whether the oldest or the newest failure is that old. It is true also where its job has been pruned."""
    return f"""
        NOT EXISTS (
            SELECT FROM sirius_tasks.jobs WHERE ended_at BETWEEN now() - make_interval(secs => {seconds})
                AND clock_timestamp()
            AND id = (
                SELECT subject::uuid FROM sirius_tasks.job_outbox WHERE topic = '{outbox.Topic.FAILURE}'
                ORDER BY id {order} LIMIT 1
            )
        )
    """


_SETTLED = f"({_failed_before('DESC', ':quiet')} OR {_failed_before('ASC', ':longest')})"
_TAKE = Statement(
    "take_failures",
    f"""
    WITH taken AS ({outbox.take(outbox.Topic.FAILURE, MAX_TAKEN, _SETTLED)})
    SELECT id::text, kind, project, sirius_tasks.json_text(error, 'code') FROM sirius_tasks.jobs
    WHERE id = ANY (ARRAY(SELECT subject::uuid FROM taken)) ORDER BY ended_at
    """,
    quiet="float8",
    longest="float8",
)


def take_failures(session: Session, *, quiet: float, longest: float) -> list[Failure]:
    """Oldest first. Gives none until the newest is `quiet` seconds old or the oldest `longest`, so a flood is whole."""
    return [Failure(UUID(id), *rest) for id, *rest in execute(session, _TAKE, quiet=quiet, longest=longest)]
