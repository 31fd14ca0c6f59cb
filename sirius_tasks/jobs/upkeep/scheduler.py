"""Makes delayed jobs due, and fires schedules and chores once per slot."""

from sqlalchemy import text

from sirius_tasks.core.database import DATABASE_DOWN
from sirius_tasks.core.logging import get_logger
from sirius_tasks.jobs.kinds import REGISTRY
from sirius_tasks.jobs.schedules import CHORES
from sirius_tasks.jobs.store import transitions
from sirius_tasks.jobs.store.connection import Connection, Statement, brief_transaction
from sirius_tasks.jobs.store.submission import enqueue

CHORE_SECONDS = 60.0

_DUE = Statement(
    "due_schedules",
    """
    SELECT name FROM sirius_tasks.job_schedules WHERE next_at <= now() AND (kind = ANY (:kinds) OR name = ANY (:names))
    """,
    kinds="text[]",
    names="text[]",
)

# Slots that passed while no worker ran are made up for once, not once each.
_TAKE_SLOT = text("""
UPDATE sirius_tasks.job_schedules
SET next_at = next_at + make_interval(secs => every * (floor(extract(epoch FROM now() - next_at) / every) + 1))
WHERE name = (
    SELECT name FROM sirius_tasks.job_schedules WHERE name = :name AND next_at <= now() FOR UPDATE SKIP LOCKED
)
RETURNING kind, payload, client
""")

log = get_logger(__name__)


def release_due(connection: Connection) -> None:
    connection.run(transitions.RELEASE_DUE)


def fire_schedules(connection: Connection) -> None:
    """The slot is taken in the transaction that makes its job, so there is exactly one."""
    for (name,) in connection.run(_DUE, kinds=list(REGISTRY), names=[]):
        with brief_transaction() as session:
            slot = session.execute(_TAKE_SLOT, {"name": name}).first()
            try:
                if slot:
                    with session.begin_nested():
                        enqueue(session, slot.kind, slot.payload, client=slot.client)
            except DATABASE_DOWN:
                raise
            except Exception:
                log.exception("A schedule's job was refused", schedule=name)


def run_chores(connection: Connection) -> None:
    for (name,) in connection.run(_DUE, kinds=[], names=list(CHORES)):
        with brief_transaction() as session:
            slot = session.execute(_TAKE_SLOT, {"name": name}).first()
        try:
            if slot:
                with brief_transaction(CHORE_SECONDS, CHORE_SECONDS) as session:
                    CHORES[name].function(session)
        except Exception as error:
            log.warning("A chore failed, and waits for its next slot", chore=name, error=repr(error))
