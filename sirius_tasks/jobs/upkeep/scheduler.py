"""Makes delayed jobs due, and fires schedules and chores once per slot."""

from sirius_tasks.core.logging import get_logger
from sirius_tasks.jobs.kinds import REGISTRY
from sirius_tasks.jobs.schedules import CHORES, DUE, fire_slot, take_slot
from sirius_tasks.jobs.store import transitions
from sirius_tasks.jobs.store.connection import Connection, Statement, brief_transaction

CHORE_SECONDS = 60.0

_DUE = Statement(
    "due_schedules",
    f"SELECT name FROM sirius_tasks.job_schedules WHERE {DUE} AND (kind = ANY (:kinds) OR name = ANY (:names))",
    kinds="text[]",
    names="text[]",
)

log = get_logger(__name__)


def release_due(connection: Connection) -> None:
    connection.run(transitions.RELEASE_DUE)


def fire_schedules(connection: Connection) -> None:
    """Users' code must not run on this thread, so the other kinds' schedules are left to a pool process."""
    kinds = [name for name, kind in REGISTRY.items() if not kind.runs_code_at_submission]
    for (name,) in connection.run(_DUE, kinds=kinds, names=[]):
        with brief_transaction() as session:
            fire_slot(session, name)


def run_chores(connection: Connection) -> None:
    for (name,) in connection.run(_DUE, kinds=[], names=list(CHORES)):
        with brief_transaction() as session:
            slot = take_slot(session, name)
        try:
            if slot:
                with brief_transaction(CHORE_SECONDS, CHORE_SECONDS) as session:
                    CHORES[name].function(session)
        except Exception as error:
            log.warning("A chore failed, and waits for its next slot", chore=name, error=repr(error))
