"""`celery inspect` and `celery control`, which Flower uses too. Ours speak of jobs, where Celery's would of wake-ups.

Each replaces Celery's command of the same name, and takes its arguments. A kind's payload appears in no answer.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any
from uuid import UUID

from celery.utils.functional import maybe_list
from celery.worker import control
from celery.worker.control import Panel, nok, ok
from sqlalchemy import func

from sirius_tasks.core.database import DATABASE_DOWN
from sirius_tasks.core.errors import Refused
from sirius_tasks.core.logging import get_logger
from sirius_tasks.jobs.celery import unsupported
from sirius_tasks.jobs.kinds import REGISTRY, TASKS
from sirius_tasks.jobs.limits import to_seconds
from sirius_tasks.jobs.states import LANES, Lane
from sirius_tasks.jobs.store.adopted.revocations import BY_REVOKE
from sirius_tasks.jobs.store.connection import brief_transaction
from sirius_tasks.jobs.store.control.cancels import cancel_job
from sirius_tasks.jobs.store.models import jobs
from sirius_tasks.jobs.upkeep.node import Node
from sirius_tasks.schemas.job_state import JobState
from sirius_tasks.schemas.jobs import MAX_SECONDS

MAX_LISTED = 1000

_COLUMNS = jobs.select().with_only_columns(
    *jobs.c["id", "kind", "state", "worker", "priority", "run_at", "started_at", "app", "queue", "task_id", "payload"]
)

log = get_logger(__name__)


def replace_celerys() -> None:
    commands: list[Callable[..., Any]] = [
        *(active, reserved, scheduled, revoked, query_task),
        *(revoke, terminate, revoke_by_stamped_headers, rate_limit, time_limit),
        *(enable_events, disable_events, heartbeat, autoscale),
    ]
    for command in commands:
        for name in filter(None, (command.__name__, Panel.meta[command.__name__].alias)):
            Panel.data[name] = command


def active(state: Any, **_: Any) -> list[dict[str, Any]]:
    return [_describe(job) for job in _owned(state) if job.state != JobState.LEASED]


def reserved(state: Any, **_: Any) -> list[dict[str, Any]]:
    return [_describe(job) for job in _owned(state) if job.state == JobState.LEASED]


def scheduled(state: Any, **_: Any) -> list[dict[str, Any]]:
    """Lists the jobs whose start time has not come. They belong to no worker, so one worker answers for all."""
    if not _node(state).leads:
        return []
    waiting = _read(jobs.c.lane.in_(LANES[JobState.QUEUED]), jobs.c.run_at > func.now(), _is_its_own(state))
    waiting.sort(key=lambda job: job.run_at)
    return [{"eta": job.run_at.isoformat(), "priority": job.priority, "request": _describe(job)} for job in waiting]


def revoked(state: Any, **_: Any) -> list[str]:
    if not _node(state).leads:
        return []
    cancelled = _read(
        jobs.c.lane == Lane.CANCELLED, jobs.c.ended_at.is_not(None), _is_its_own(state), order=jobs.c.ended_at.desc()
    )
    return [_id(job) for job in cancelled]


def query_task(state: Any, ids: str | list[str], **_: Any) -> dict[str, Any]:
    """A worker answers for the jobs that it holds, and one worker for all that wait."""
    node, found = _node(state), {}
    is_named = jobs.c.id.in_(list(_uuids(ids))) | jobs.c.task_id.in_(maybe_list(ids))
    for job in _read(is_named, jobs.c.ended_at.is_(None)):
        if job.worker is None and node.leads:
            found[_id(job)] = ("scheduled", _describe(job))
        elif job.worker is not None and job.worker.startswith(f"{node.name}/"):
            found[_id(job)] = ("reserved" if job.state == JobState.LEASED else "active", _describe(job))
    return found


def revoke(_state: Any, task_id: str | list[str], **_: Any) -> Any:
    ids, refusals = maybe_list(task_id), []
    for id in ids:
        try:
            with brief_transaction() as session:
                cancel_job(session, id, run_hook=False, by=BY_REVOKE)
        except (Refused, *DATABASE_DOWN) as error:
            refusals.append(error.detail if isinstance(error, Refused) else "The database is out of reach.")
            log.warning("A revoke was refused", job_id=id, detail=refusals[-1])
    return nok(" ".join(refusals)) if refusals else ok(f"cancelling {', '.join(ids)}")


def terminate(state: Any, task_id: str | list[str], **_: Any) -> Any:
    return revoke(state, task_id)


def revoke_by_stamped_headers(_state: Any, **_: Any) -> Any:
    return _refuse(unsupported.STAMPS)


def rate_limit(_state: Any, **_: Any) -> Any:
    return _refuse(unsupported.RATE_LIMIT)


def time_limit(state: Any, task_name: str, hard: float | None = None, soft: float | None = None, **_: Any) -> Any:
    """Sets time limits. A kind has one timeout, so it gets the shorter one, or its own again if neither is given."""
    is_a_task = task_name in TASKS.get(_node(state).app, ())
    if task_name not in REGISTRY and not is_a_task:
        return _refuse(f"This worker has no kind {task_name}.")
    try:
        limits = [to_seconds(limit, "A time limit") for limit in (hard, soft) if limit]
    except (TypeError, ValueError) as error:
        return _refuse(str(error))
    if is_a_task:
        _node(state).timeouts[task_name] = (float(hard or MAX_SECONDS), float(soft) if soft else None)
        return ok("time limits set successfully")
    seconds = min(limits, default=REGISTRY[task_name].spec.timeout)
    _node(state).timeouts[task_name] = (seconds, None)
    return ok(f"Until this worker restarts, its new attempts at {task_name} time out after {seconds:g} s.")


def enable_events(state: Any) -> Any:
    _node(state).events.enabled = True
    return ok("task events enabled")


def disable_events(state: Any) -> Any:
    _node(state).events.enabled = False
    return ok("task events disabled")


def heartbeat(state: Any) -> None:
    """Also announces the waiting jobs, since a monitor sends this when it connects and has missed their events."""
    _node(state).monitor_joined.set()
    control.heartbeat(state)


def autoscale(state: Any, max: int, min: int, **_: Any) -> Any:
    """Sets the pool's bounds. As with --autoscale, the worker's spare processes come on top."""
    spares = len(_node(state).spares)
    return control.autoscale(state, max + spares, min + spares)


def _node(state: Any) -> Node:
    node: Node = state.consumer.controller.node
    return node


def _id(job: Any) -> str:
    return str(job.task_id or job.id)


def _is_its_own(state: Any) -> Any:
    return jobs.c.app == _node(state).app


def _refuse(detail: str) -> Any:
    # The sender need not wait for the answer.
    log.warning("A control command was refused", detail=detail)
    return nok(detail)


def _uuids(ids: str | list[str]) -> Iterator[UUID]:
    for id in maybe_list(ids):
        with suppress(ValueError):
            yield UUID(str(id))


def _read(*conditions: Any, order: Any = None) -> list[Any]:
    with brief_transaction() as session:
        return list(session.execute(_COLUMNS.where(*conditions).order_by(order).limit(MAX_LISTED)))


def _owned(state: Any) -> list[Any]:
    return _read(jobs.c.lane == Lane.OWNED, jobs.c.worker.startswith(f"{state.hostname}/", autoescape=True))


def _describe(job: Any) -> dict[str, Any]:
    """In the shape of Celery's `Request.info()`. An owner's name is NODE/PID/TOKEN."""
    node, pid, _ = job.worker.rsplit("/", 2) if job.worker else (None, None, None)
    started = job.state in (JobState.RUNNING, JobState.CANCELLING) and job.started_at
    return {
        "id": _id(job),
        "name": job.kind,
        "type": job.kind,
        "args": job.payload["args"] if job.app else [],
        "kwargs": job.payload["kwargs"] if job.app else {},
        "hostname": node,
        "time_start": started.timestamp() if started else None,
        "acknowledged": True,
        "delivery_info": {"priority": abs(job.priority), "routing_key": job.queue}
        if job.app
        else {"priority": job.priority},
        "worker_pid": pid and int(pid),
    }
