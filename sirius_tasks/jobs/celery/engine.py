"""The step that a Celery worker takes to run jobs: our own app's worker, or an adopted app's."""

import gc
import threading
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from celery import bootsteps, signals

from sirius_tasks.core.database import DATABASE_DOWN
from sirius_tasks.core.settings import BadSetting, get_settings
from sirius_tasks.jobs import child_processes
from sirius_tasks.jobs.celery import control_commands, versions
from sirius_tasks.jobs.celery.broker import events_on
from sirius_tasks.jobs.celery.process import THIS_PROCESS, wind_down_pool
from sirius_tasks.jobs.celery.waiting_jobs import announce_waiting_jobs
from sirius_tasks.jobs.celery.waker import Waker
from sirius_tasks.jobs.kinds import REGISTRY
from sirius_tasks.jobs.observing import without_sentry_spans
from sirius_tasks.jobs.upkeep import busy_processes
from sirius_tasks.jobs.upkeep.dead_processes import DeadProcesses
from sirius_tasks.jobs.upkeep.node import Node
from sirius_tasks.jobs.upkeep.rounds import Upkeep

_PREFORK, _SOLO = "celery.concurrency.prefork", "celery.concurrency.solo"

# Settings that would have Celery count, stop or hold back wake-ups as if they were tasks.
FOR_WAKE_UPS = {
    "worker_enable_prefetch_count_reduction": False,
    "worker_cancel_long_running_tasks_on_connection_loss": False,
    "worker_disable_prefetch": False,
}


class Engine(bootsteps.StartStopStep):  # type: ignore[misc]
    """The bootstep that runs our threads. They are no Celery timers, since those stop while the broker is down."""

    # Both fork. A copy made after our threads have started could inherit a lock that one of them holds.
    requires = ("celery.worker.components:Pool", "celery.worker.components:Beat")

    def __init__(self, worker: Any, queues: Collection[str], spares: Sequence[Collection[str]], **options: Any) -> None:
        """Celery calls this after it has chosen the pool's size, and before it makes the pool.

        For each of the `spares` that has a kind on one of the `queues`, the pool gets one more process.
        """
        super().__init__(worker, **options)
        served = {name for name, kind in REGISTRY.items() if kind.spec.queue in queues}
        async_kinds = sorted(name for name in served if REGISTRY[name].is_async)
        versions.exit_if_async_is_missing(async_kinds)
        if worker.pool_cls.__module__ not in (_PREFORK, _SOLO):
            versions.refuse("Only a process can be stopped at a job's timeout. Run the worker with --pool prefork.")
        try:
            get_settings().require("database_url")
        except BadSetting as error:
            versions.refuse(error.detail)
        self._has_pool = worker.pool_cls.__module__ == _PREFORK
        wanted = [*spares, [name for name, kind in REGISTRY.items() if kind.is_async]]
        self.spares = [kinds for kinds in wanted if self._has_pool and served.intersection(kinds)]
        if self.spares:
            worker.min_concurrency += len(self.spares)
            worker.max_concurrency = worker.max_concurrency and worker.max_concurrency + len(self.spares)
        # The pool would apply these to wake-ups. Each process counts its jobs itself, and asks to be replaced.
        self._max_jobs, worker.max_tasks_per_child = worker.max_tasks_per_child, None
        worker.time_limit = worker.soft_time_limit = None
        worker.pool_restarts = worker.pool_restarts or bool(self._max_jobs)
        worker.app.conf.update(FOR_WAKE_UPS)
        THIS_PROCESS.app = worker.app
        signals.worker_process_init.connect(THIS_PROCESS.listen_for_shutdown, weak=False)
        signals.worker_process_shutdown.connect(THIS_PROCESS.flush, weak=False)
        signals.worker_shutdown.connect(THIS_PROCESS.flush, weak=False)

    def make_node(self, worker: Any) -> Node:
        raise NotImplementedError

    def say_what_differs(self, worker: Any) -> None:
        """Warns of what its user may expect of Celery, and will not get."""

    def create(self, worker: Any) -> None:
        control_commands.replace_celerys()
        gc.freeze()  # the pool's processes then share what is loaded, and no collection walks it again
        worker.node = self.node = self.make_node(worker)
        self.node.max_jobs_per_process = self._max_jobs

    def start(self, worker: Any) -> None:
        node = self.node

        def wind_down(**_: Any) -> None:
            node.stopping.set()
            wind_down_pool(worker)

        self._wind_down = wind_down
        signals.worker_shutting_down.connect(wind_down)
        child_processes.adopt_orphans()
        if self._has_pool and node.app:
            threading.Thread(target=busy_processes.renew_forever, args=[node], name="leases", daemon=True).start()
        if self._has_pool:
            threading.Thread(target=DeadProcesses(node).watch_forever, name="dead_processes", daemon=True).start()
        node.events = events_on(worker.app, worker.hostname)
        node.events.enabled = bool(worker.task_events)
        self.say_what_differs(worker)
        self._upkeep = Upkeep(node, node.events)
        for target in (self._upkeep.keep_up, self._upkeep.do_chores, Waker(worker.app, node).wake_forever):
            threading.Thread(target=without_sentry_spans, args=[target], name=target.__name__, daemon=True).start()
        threading.Thread(target=announce_waiting_jobs, args=[node], name="waiting_jobs", daemon=True).start()

    def close(self, worker: Any) -> None:
        """Stops taking work, at the start of any shutdown. Running jobs go on, and renew their leases themselves."""
        if hasattr(self, "_upkeep"):
            self._wind_down()
            if self.node.database_ready.is_set():
                with suppress(*DATABASE_DOWN):
                    self._upkeep.report()
            self.node.events.flush()
