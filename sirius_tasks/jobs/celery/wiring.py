"""Fits the engine into a Celery app."""

import gc
import logging
import threading
from collections.abc import Container, Mapping
from contextlib import suppress
from typing import Any

from celery import Celery, bootsteps, signals
from kombu import Exchange, Queue

from sirius_tasks.core.database import DATABASE_DOWN
from sirius_tasks.core.logging import configure_logging
from sirius_tasks.core.settings import BadSetting, get_settings
from sirius_tasks.jobs.celery import consumer, intake
from sirius_tasks.jobs.celery.control_commands import replace_revoke
from sirius_tasks.jobs.celery.events import Events
from sirius_tasks.jobs.celery.node import Node
from sirius_tasks.jobs.celery.process import PoolProcess, wind_down_pool
from sirius_tasks.jobs.celery.waker import Waker
from sirius_tasks.jobs.kinds import REGISTRY, import_kinds
from sirius_tasks.jobs.upkeep.rounds import Upkeep

_TASK_OPTIONS = {"shared": False, "lazy": False, "send_events": False, "ignore_result": True, "typing": False}
_POOLS = ("celery.concurrency.prefork", "celery.concurrency.solo")


def install(
    app: Celery, queues: tuple[str, ...], reserves_slot_for: Mapping[str, str], open_kinds: Container[str]
) -> None:
    """Makes a task of each imported kind, and has the app's workers run upkeep and wake-ups.

    `reserves_slot_for` maps a queue of long jobs to a queue for which it leaves one of a worker's processes free.
    `open_kinds` may be submitted through the broker although they have a scope.
    """
    process = PoolProcess(app)

    def submit(**arguments: Any) -> None:
        intake.accept(arguments, open_kinds)

    name = intake.SUBMIT_TASK
    app.task(submit, name=name, queue=name, acks_late=True, Strategy=f"{intake.__name__}:strategy", **_TASK_OPTIONS)
    app.conf.update(
        task_queues=[*map(_wakeup_queue, queues), Queue(name, Exchange(name), name)],
        task_routes={name: {"queue": name}},
        sirius_tasks_reserves_slot_for=reserves_slot_for,
        worker_consumer=f"{consumer.__name__}:Consumer",
    )
    _add_kinds(app, process)

    def add_included_kinds(options: Mapping[str, Any], **_: Any) -> None:
        # Celery imports --include only after it has applied --queues, which is too late for a kind's own queue.
        import_kinds(options.get("include") or ())
        _add_kinds(app, process)

    app.steps["worker"].add(_Engine)
    signals.celeryd_init.connect(add_included_kinds, weak=False)
    signals.worker_process_init.connect(process.listen_for_shutdown, weak=False)
    signals.worker_process_shutdown.connect(process.flush, weak=False)
    signals.worker_shutdown.connect(process.flush, weak=False)
    signals.setup_logging.connect(_set_up_logging, weak=False)


def _add_kinds(app: Celery, process: PoolProcess) -> None:
    def drain(self: Any, *_: Any, **__: Any) -> None:
        process.drain(self.name, self.request.hostname)

    for name, kind in REGISTRY.items():
        if name in app.conf.task_routes:
            continue
        queue = kind.spec.queue
        app.task(drain, name=name, bind=True, queue=queue, Strategy=f"{consumer.__name__}:strategy", **_TASK_OPTIONS)
        app.conf.task_routes[name] = {"queue": queue}
        if queue not in app.amqp.queues:
            app.amqp.queues.select_add(_wakeup_queue(queue))


def _wakeup_queue(name: str) -> Queue:
    # A wake-up is worth nothing, and an unacknowledged one behind a long job makes RabbitMQ close the channel.
    return Queue(name, Exchange(name), name, no_ack=True)


class _Engine(bootsteps.StartStopStep):  # type: ignore[misc]
    """Threads, because Celery's timers stand still while the broker is down."""

    requires = ("celery.worker.components:Pool",)

    def create(self, worker: Any) -> None:
        get_settings().require("database_url")
        if worker.pool_cls.__module__ not in _POOLS:
            raise BadSetting("Only a process can be stopped at a job's timeout. Run the worker with --pool prefork.")
        replace_revoke()
        gc.freeze()  # the pool's processes then share what is loaded, and no collection walks it again
        worker.node = self.node = Node(worker, worker.app.conf.sirius_tasks_reserves_slot_for)

    def start(self, worker: Any) -> None:
        def wind_down(**_: Any) -> None:
            self.node.stopping.set()
            wind_down_pool(worker)

        self._wind_down = wind_down
        signals.worker_shutting_down.connect(wind_down)
        self._events = Events(worker.app, worker.hostname)
        self._upkeep = Upkeep(self.node, self._events)
        for target in (self._upkeep.keep_up, self._upkeep.do_chores, Waker(worker.app, self.node).wake_forever):
            threading.Thread(target=target, name=target.__name__, daemon=True).start()

    def close(self, worker: Any) -> None:
        """The first thing that any shutdown does, while jobs still run. Their heartbeats are their own processes'."""
        if hasattr(self, "_upkeep"):
            self._wind_down()
            if self.node.database_ready.is_set():
                with suppress(*DATABASE_DOWN):
                    self._upkeep.report()
            self._events.flush()


def _set_up_logging(loglevel: int | None, logfile: str | None, **_: Any) -> None:
    # Without --loglevel Celery passes WARNING, and then our own setting decides.
    configure_logging(None if loglevel == logging.WARNING else loglevel, logfile)
    for about_wakeups in ("celery.app.trace", "celery.worker.strategy"):
        logging.getLogger(about_wakeups).setLevel(logging.WARNING)
