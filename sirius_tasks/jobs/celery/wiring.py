"""Fits the engine into our own Celery app, whose workers run job kinds."""

import logging
import weakref
from collections.abc import Collection, Mapping
from typing import Any

from celery import _state, signals

from sirius_tasks.core.logging import configure_logging, get_logger
from sirius_tasks.jobs.celery import consumer, queues, versions
from sirius_tasks.jobs.celery.app import App, refuse_purge, replace_purge_command
from sirius_tasks.jobs.celery.engine import Engine
from sirius_tasks.jobs.celery.process import THIS_PROCESS
from sirius_tasks.jobs.kinds import REGISTRY, import_kinds
from sirius_tasks.jobs.upkeep.node import Node

_TASK_SIGNALS = ("task_prerun", "task_postrun", "task_success", "task_failure", "task_retry", "task_revoked")
_KNOWN_RECEIVERS = ("celery.", "opentelemetry.", "sentry_sdk.")  # what these do is done for jobs in other ways

log = get_logger(__name__)


def install(
    app: App,
    standard_queues: tuple[str, ...],
    reserves_slot_for: Mapping[str, str],
    spare_processes: Collection[Collection[str]],
    open_kinds: Collection[str],
) -> None:
    """Makes a task of each imported kind, and has the app's workers run upkeep and wake-ups.

    `reserves_slot_for` maps a queue of long jobs to a queue for which it leaves one of a worker's processes free.
    For each set in `spare_processes` of which a worker has a kind, it gets one more process that only those may use.
    `open_kinds` may be submitted through the broker although they have a scope.
    """
    app.amqp.queues_cls = queues.Queues
    app.conf.update(
        queues.EXCHANGE_SETTINGS,
        task_queues=[*map(queues.wakeup_queue, standard_queues), queues.submit_queue()],
        task_default_queue=queues.SUBMIT_QUEUE,
        task_routes=None,
        # These queues are not durable, which RabbitMQ 4.3 allows only for exclusive ones. It is Celery 5.7's default.
        control_queue_exclusive=True,
        event_queue_exclusive=True,
        worker_consumer=f"{consumer.__name__}:Consumer",
        sirius_tasks_reserves_slot_for=reserves_slot_for,
        sirius_tasks_spare_processes=[sorted(kinds) for kinds in spare_processes],
        sirius_tasks_open_kinds=list(open_kinds),
    )
    replace_purge_command(app, refuse_purge)
    app.add_task(queues.SUBMIT_TASK)
    _add_kinds(app)

    def add_included_kinds(options: Mapping[str, Any], **_: Any) -> None:
        # Celery imports --include only after it has applied --queues, which is too late for a kind's own queue.
        import_kinds(options.get("include") or ())
        _add_kinds(app)

    app.steps["worker"].add(_Engine)
    signals.celeryd_init.connect(lambda **_: versions.exit_if_too_old(), weak=False)
    signals.celeryd_init.connect(add_included_kinds, weak=False)
    signals.setup_logging.connect(_set_up_logging, weak=False)


def _add_kinds(app: App) -> None:
    # `celery.current_app` would make an app where there is none.
    if _state._tls.current_app not in (None, app):
        THIS_PROCESS.services_app = _state._tls.current_app
    for name, kind in REGISTRY.items():
        app.add_task(name)
        if queues.broker_name(kind.spec.queue) not in app.amqp.queues:
            app.amqp.queues.select_add(queues.wakeup_queue(kind.spec.queue))


class _Engine(Engine):
    def __init__(self, worker: Any, **options: Any) -> None:
        conf, consumed = worker.app.conf, {queue.alias for queue in worker.app.amqp.queues.consume_from.values()}
        super().__init__(worker, consumed, conf.sirius_tasks_spare_processes, **options)

    def make_node(self, worker: Any) -> Node:
        return Node(worker, worker.app.conf.sirius_tasks_reserves_slot_for, self.spares)

    def say_what_differs(self, worker: Any) -> None:
        _warn_of_unsent_signals()


def _warn_of_unsent_signals() -> None:
    for name in _TASK_SIGNALS:
        for _, receiver in getattr(signals, name).receivers:
            module = getattr(receiver() if isinstance(receiver, weakref.ref) else receiver, "__module__", None) or ""
            if not module.startswith(_KNOWN_RECEIVERS):
                log.warning(f"Jobs do not send Celery's signal {name}. Use on_submit or on_end", receiver_in=module)


def _set_up_logging(loglevel: int | None, logfile: str | None, **_: Any) -> None:
    # Without --loglevel Celery passes WARNING, and then our own setting decides.
    configure_logging(None if loglevel == logging.WARNING else loglevel, logfile)
