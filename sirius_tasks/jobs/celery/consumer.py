"""How a worker treats messages. It never keeps a wake-up that it cannot serve at once."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any
from uuid import uuid4

from celery.exceptions import WorkerShutdown
from celery.worker import state
from celery.worker.consumer import Consumer as CeleryConsumer
from celery.worker.request import Request

from sirius_tasks.core.logging import get_logger
from sirius_tasks.jobs.celery import intake, process
from sirius_tasks.jobs.celery.broker import is_redis_cluster
from sirius_tasks.jobs.celery.errands import ERRANDS
from sirius_tasks.jobs.celery.queues import SUBMIT_TASK, is_wakeup_queue
from sirius_tasks.jobs.celery.waker import ERRAND_HEADER, HOPS_HEADER, QUEUE_HEADER
from sirius_tasks.jobs.upkeep.node import EXIT_REFUSED, Node, Unserved, Work

_CLUSTER_MODE = (
    "The broker is a Redis in cluster mode, where Celery's commands fail with CROSSSLOT. "
    "Give the worker a single Redis or Valkey, or RabbitMQ."
)
# Celery would send a heartbeat again until the broker is back. Meanwhile the worker would seem to be taking work.
_ONE_MORE_TRY = {"max_retries": 1, "interval_start": 0, "interval_step": 0}

log = get_logger(__name__)


class Consumer(CeleryConsumer):  # type: ignore[misc]
    def __init__(self, *arguments: Any, **options: Any) -> None:
        # Workers agree through PostgreSQL, so Celery's greeting of its neighbours would only delay the start.
        super().__init__(*arguments, **options | {"without_mingle": True, "without_gossip": True})

    def ensure_connected(self, connection: Any) -> Any:
        self._refuse_cluster(connection)  # a cluster has only database 0, and Celery would try another for ever
        connection = super().ensure_connected(connection)
        self._refuse_cluster(connection)  # it may have been down before
        return connection

    def _refuse_cluster(self, connection: Any) -> None:
        if is_redis_cluster(connection.as_uri(include_password=True)):
            self.controller.node.shut_down(_CLUSTER_MODE)
            raise WorkerShutdown(EXIT_REFUSED)

    def create_task_handler(self, *_: Any) -> Callable[[Any], None]:
        """Handles only wake-ups and submissions. Celery's handler would run any registered task, even another app's."""
        if events := self.event_dispatcher:  # each connection has a new one
            events.send = partial(type(events).send, events, retry_policy=_ONE_MORE_TRY)

        def on_message(message: Any) -> None:
            headers = message.headers or {}
            if headers.get("task") == SUBMIT_TASK or not is_wakeup_queue(message.delivery_info.get("routing_key")):
                self.take_other(message)
            elif HOPS_HEADER in headers:
                self._wake_up(message)
            else:
                self._drop(message)

        return on_message

    def take_other(self, message: Any) -> None:
        """Handles a message that is not a wake-up."""
        intake.take(self, message)

    def on_close(self) -> None:
        """Keeps the count of busy processes true when the broker's connection is lost, as Celery 5.7 does itself.

        Celery 5.6 makes the pool forget its calls and keeps their requests, so their processes would stay busy.
        """
        calls = getattr(getattr(self.pool, "_pool", None), "_cache", {})  # the solo pool has none
        running = {id: call for id, call in list(calls.items()) if call.accepted()}
        super().on_close()
        calls.update(running)
        for request in set(state.requests.values()) - set(state.active_requests):
            state.requests.pop(request.id, None)

    def on_decode_error(self, message: Any, error: Exception) -> None:
        self._drop(message)

    def add_task_queue(self, queue: str, *_: Any, **__: Any) -> None:
        super().add_task_queue(self.app.amqp.queues[queue].name)

    def cancel_task_queue(self, queue: str) -> None:
        super().cancel_task_queue(self.app.amqp.queues[queue].name)

    def _wake_up(self, message: Any) -> None:
        node: Node = self.controller.node
        headers, queue = message.headers, str(message.headers.get(QUEUE_HEADER) or "")
        work = Work(str(headers.get("task")), headers.get(ERRAND_HEADER), node.app if queue else "", queue)
        if node.has(work) and work.errand in (None, *ERRANDS) and node.room(work):
            request = WakeUp(message, work, self)
            state.task_reserved(request)
            for callback in self.on_task_message or ():
                callback(request)
            self.on_task_request(request)
        else:
            hops = message.headers[HOPS_HEADER]
            hops = min(hops, 2 * node.peers + 2) if isinstance(hops, int) else 0
            node.unserved.append(Unserved(work, message.delivery_info["routing_key"], hops))
            node.ring()

    def _drop(self, message: Any) -> None:
        """Discards what is neither a wake-up nor a submission. Celery would log the whole message, payload and all."""
        log.warning(
            f"Dropped a message. To submit a job, send the task {SUBMIT_TASK} to the queue of that name",
            task=(message.headers or {}).get("task"),
            queue=message.delivery_info.get("routing_key"),
        )
        message.ack_log_error(log, self.connection_errors)


class WakeUp(Request):  # type: ignore[misc]
    """Goes to the pool past Celery's task tracer, so that it makes no signal, span or Sentry transaction."""

    def __init__(self, message: Any, work: Work, consumer: Consumer) -> None:
        headers, task = {"id": f"wake-{uuid4()}", "task": work.channel}, consumer.app.tasks["celery.accumulate"]
        super().__init__(message, app=consumer.app, task=task, headers=headers, body=((), {}, {}), decoded=True)
        self.work = work
        self._node: Node = consumer.controller.node

    def execute_using_pool(self, pool: Any, **_: Any) -> None:
        node = self._node
        settings = process.WorkerSettings(
            node=node.name,
            slots=node.slots(),
            has_one_process=node.has_one_process(),
            timeouts=node.timeouts,
            changed_tasks=node.changed_tasks,
            max_jobs=node.max_jobs_per_process,
            max_kibibytes=node.max_kibibytes_per_process,
            send_events=node.events.enabled,
        )
        pool.apply_async(
            process.serve,
            args=(self.work, settings),
            accept_callback=self.on_accepted,
            callback=self.on_success,
            error_callback=self.on_failure,
            correlation_id=self.id,
        )

    def cancel(self, pool: Any, *_: Any, **__: Any) -> None:
        """Signals the process to stop, at a cold shutdown. Celery's SIGTERM would not stop a job with `attempts=1`."""
        if self.worker_pid:
            process.send_signal(self.worker_pid, process.STOP_NOW)

    def on_accepted(self, pid: int, time_accepted: float) -> None:
        self._node.served_by.append(pid)
        super().on_accepted(pid, time_accepted)

    def on_success(self, attempts: object, **_: Any) -> None:
        # Celery has counted one task. `inspect stats` and Flower should count the attempts that the process made.
        counted = Counter[str](attempts if isinstance(attempts, dict) else ())
        counted.subtract([self.name])
        state.total_count.update(counted)
        state.all_total_count[0] += counted.total()
        if self.work.app and not state.total_count[self.name]:
            del state.total_count[self.name]
        state.task_ready(self)
        self._node.ring()

    def on_failure(self, failure: Any, *_: Any, **__: Any) -> None:
        error = getattr(failure.exception, "exc", failure.exception)  # billiard may have wrapped it
        log.warning("A pool process was lost", kind=self.name, error=repr(error))
        state.task_ready(self)
        self._node.ring()
