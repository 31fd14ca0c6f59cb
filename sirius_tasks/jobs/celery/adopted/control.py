"""`revoke` and `purge` of an adopted app. They change the database, so they need no worker to be listening."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from celery import states
from celery.app.control import Control
from celery.utils.functional import maybe_list

from sirius_tasks.jobs.celery.adopted import destination
from sirius_tasks.jobs.celery.adopted.messages import stamps_of
from sirius_tasks.jobs.celery.adopted.names import name_of
from sirius_tasks.jobs.celery.results import own_session
from sirius_tasks.jobs.store import transitions
from sirius_tasks.jobs.store.adopted import revocations
from sirius_tasks.jobs.store.control.cancels import cancel_waiting_tasks

_NOT_STARTED = (states.PENDING, states.RECEIVED, states.RETRY, states.REJECTED)


class StoringControl(Control):  # type: ignore[misc]
    def broadcast(self, command: str, arguments: Any = None, *rest: Any, **options: Any) -> Any:
        """Stores a revocation in the database, and sends it to workers only if the caller wants their replies."""
        if command not in REVOKING:
            return super().broadcast(command, arguments, *rest, **options)
        REVOKING[command](self.app, **arguments)
        return super().broadcast(command, arguments, *rest, **options) if options.get("reply") else None

    def purge(self, connection: Any = None) -> int:
        queues = list(self.app.amqp.queues.consume_from)
        return int(super().purge(connection) or 0) + purge(self.app, queues)

    discard_all = purge


def revoke(app: Any, task_id: Any, terminate: bool = False, **_: Any) -> dict[str, str]:
    """Stores the revocations and cancels the tasks' jobs. As in Celery, only `terminate` stops a running task."""
    ids = [str(each) for each in maybe_list(task_id) or ()]
    tasks = {"app": name_of(app), "task_ids": ids}
    _remember(app, [{"stamp": "", "value": id} for id in ids])
    destination.run(revocations.AWAIT_NEXT_LINKS, **tasks)
    destination.run(transitions.CANCEL_TASKS, **tasks, terminate=bool(terminate), by=revocations.BY_REVOKE)
    running = {job.task_id for job in destination.run(revocations.RUNNING, **tasks)}
    for id in ids:
        if id not in running and app.backend.get_state(id) in _NOT_STARTED:
            app.backend.mark_as_revoked(id, reason="revoked")
    return {"ok": f"tasks {set(ids)} flagged as revoked"}


def terminate(app: Any, task_id: Any, **_: Any) -> dict[str, str]:
    return revoke(app, task_id, terminate=True)


def revoke_by_stamped_headers(app: Any, headers: Any, terminate: bool = False, **_: Any) -> dict[str, str]:
    given: Mapping[str, Any] = dict(each.split("=", 1) for each in headers) if isinstance(headers, list) else headers
    _remember(app, stamps := stamps_of(given))
    if not terminate:
        return {"ok": f"headers {given} flagged as revoked, but not terminated"}
    running = destination.run(revocations.RUNNING_WITH_STAMPS, app=name_of(app))
    revoke(app, [job.task_id for job in running if any(each in stamps for each in job.stamps)], terminate=True)
    return {"ok": f"headers {given} revoked"}


REVOKING = {each.__name__: each for each in (revoke, terminate, revoke_by_stamped_headers)}


def is_revoked_by_stamp(app: Any, stamps: list[dict[str, str]]) -> bool:
    return bool(destination.run(revocations.MATCHING, app=name_of(app), revoked=msgspec.json.encode(stamps).decode()))


def purge(app: Any, queues: Iterable[str]) -> int:
    with own_session() as session:
        return cancel_waiting_tasks(session, name_of(app), list(queues))


def _remember(app: Any, revoked: list[dict[str, str]]) -> None:
    destination.run(revocations.ADD, app=name_of(app), revoked=msgspec.json.encode(revoked).decode())
