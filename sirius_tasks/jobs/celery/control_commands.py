"""Celery's `revoke` and `terminate`, as sent by Flower and `celery control`, cancel the job of that id."""

from typing import Any

from celery.utils.functional import maybe_list
from celery.worker.control import control_command, nok, ok

from sirius_tasks.core.database import DATABASE_DOWN
from sirius_tasks.core.errors import Refused
from sirius_tasks.core.logging import get_logger
from sirius_tasks.jobs.store.connection import brief_transaction
from sirius_tasks.jobs.store.control import cancel_job

log = get_logger(__name__)


def replace_revoke() -> None:
    control_command(name="revoke", variadic="task_id", signature="[id1 [id2 [... [idN]]]]")(_cancel)
    control_command(name="terminate", variadic="task_id", args=[("signal", str)], signature="<signal> [id1 ...]")(
        _cancel
    )


def _cancel(_state: Any, task_id: str | list[str], **_: Any) -> Any:
    """Cancel jobs by id."""
    ids, refusals = maybe_list(task_id), []
    for id in ids:
        try:
            with brief_transaction() as session:
                cancel_job(session, id)
        except (Refused, *DATABASE_DOWN) as error:
            refusals.append(error.detail if isinstance(error, Refused) else "The database is out of reach.")
            log.warning("A revoke was refused", job_id=id, detail=refusals[-1])
    return nok(" ".join(refusals)) if refusals else ok(f"cancelling {', '.join(ids)}")
