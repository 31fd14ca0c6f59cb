"""The pool process's side of Celery: its one runner, and how it hears of a shutdown."""

import signal
from contextlib import suppress
from typing import Any

import psutil
from billiard.process import current_process
from celery import Celery

from sirius_tasks.core.settings import get_settings
from sirius_tasks.jobs.celery.events import Events
from sirius_tasks.jobs.kinds import REGISTRY
from sirius_tasks.jobs.running.runner import Runner

WIND_DOWN = signal.SIGUSR2


class PoolProcess:
    def __init__(self, app: Celery) -> None:
        self._app = app
        self._runner: Runner | None = None
        self._events: Events | None = None
        self._winding_down = False

    def drain(self, kind: str, node: str) -> None:
        # Made on first use, which is after the fork: connections and threads do not survive one.
        if self._runner is None:
            self._events = Events(self._app, node)
            self._runner = Runner(node, self._events, in_pool=current_process().name != "MainProcess")
        if not self._winding_down:
            self._runner.drain(REGISTRY[kind])

    def listen_for_shutdown(self, **_: Any) -> None:
        signal.signal(WIND_DOWN, self._wind_down)

    def flush(self, **_: Any) -> None:
        if self._events:
            self._events.flush()

    def _wind_down(self, *_: Any) -> None:
        self._winding_down = True
        if self._runner:
            self._runner.wind_down(get_settings().shutdown_seconds)


def wind_down_pool(worker: Any) -> None:
    """At a warm shutdown Celery only waits for its tasks, and a claim loop with work left would keep it waiting."""
    for pid in worker.pool.info["processes"]:
        with suppress(psutil.Error):
            psutil.Process(pid).send_signal(WIND_DOWN)
