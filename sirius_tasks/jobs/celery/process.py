"""The pool process's side of Celery: it serves wake-ups with one runner, and hears of a shutdown by a signal."""

import random
import signal
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import psutil
from billiard.process import current_process
from celery import Celery

from sirius_tasks.core.database import DATABASE_DOWN
from sirius_tasks.core.logging import get_logger
from sirius_tasks.core.settings import get_settings
from sirius_tasks.jobs import current, django_projects, observing
from sirius_tasks.jobs.celery.errands import ERRANDS, others_starve
from sirius_tasks.jobs.celery.events import Events
from sirius_tasks.jobs.celery.node import Work
from sirius_tasks.jobs.kinds import REGISTRY
from sirius_tasks.jobs.running.runner import Runner
from sirius_tasks.jobs.running.slices import MAX_SLICE_SECONDS, SLICE_SECONDS

WIND_DOWN = signal.SIGUSR2

log = get_logger(__name__)


@dataclass(frozen=True)
class WorkerSettings:
    """What the main process sends along with each wake-up, because it can change while the worker runs."""

    node: str
    slots: int
    timeout: float | None  # in place of the kind's own
    send_events: bool

    def slice_seconds(self) -> float:
        """A process gives other kinds a turn after each slice. In a large pool, some process always soon does.

        So there the slices are longer, which keeps the wake-ups within what Celery's main process can hand out.
        They vary, so that processes which started together do not all end together.
        """
        return random.uniform(SLICE_SECONDS, min(max(self.slots / 10, 1) * SLICE_SECONDS, MAX_SLICE_SECONDS))


class PoolProcess:
    app: Celery
    services_app: Celery | None = None  # a Celery app that the modules of the kinds have made

    def __init__(self) -> None:
        self._runner: Runner | None = None
        self._events: Events | None = None
        self._winding_down = False

    def serve(self, work: Work, settings: WorkerSettings) -> int:
        node, timeout = settings.node, settings.timeout
        # Made on first use, which is after the fork: connections and threads do not survive one.
        events = self._events = self._events or Events(self.app, node)
        self._runner = self._runner or Runner(node, events, in_pool=current_process().name != "MainProcess")
        events.enabled, before, kind = settings.send_events, events.attempts, REGISTRY[work.kind]
        if timeout is not None:
            kind = replace(kind, spec=replace(kind.spec, timeout=timeout))
        current.process_runs_jobs = True
        if self._winding_down:
            return 0
        if self.services_app is not None:
            # A `shared_task` is sent through Celery's current app, and ours does not know the service's tasks.
            self.services_app.set_current()
            self.services_app.set_default()
        django_projects.close_stale_connections()
        if work.errand:
            ERRANDS[work.errand].run(self._runner, kind)
        elif kind.is_async:
            self._runner.drain_async(kind, partial(others_starve, node=node, kind=work.kind))
        else:
            self._runner.drain(kind, settings.slice_seconds())
        django_projects.close_stale_connections()
        return events.attempts - before

    def listen_for_shutdown(self, **_: Any) -> None:
        signal.signal(WIND_DOWN, self._wind_down)

    def flush(self, **_: Any) -> None:
        if self._events:
            self._events.flush()
        observing.flush()

    def _wind_down(self, *_: Any) -> None:
        self._winding_down = True
        if self._runner:
            self._runner.wind_down(get_settings().shutdown_seconds)


THIS_PROCESS = PoolProcess()


def serve(work: Work, settings: WorkerSettings) -> int:
    """What the pool calls for a wake-up. Returns how many attempts it made."""
    try:
        return THIS_PROCESS.serve(work, settings)
    except DATABASE_DOWN as error:
        log.warning("The database is out of reach", error=error)
    except Exception:
        log.exception("A wake-up failed", kind=work.kind)
    return 0


def wind_down_pool(worker: Any) -> None:
    """At a warm shutdown Celery only waits for its tasks, and a claim loop with work left would keep it waiting."""
    for pid in worker.pool.info["processes"]:
        with suppress(psutil.Error):
            psutil.Process(pid).send_signal(WIND_DOWN)
