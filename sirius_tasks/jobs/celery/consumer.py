"""How a worker treats wake-ups: it never keeps one that it cannot serve at once."""

from collections.abc import Callable
from typing import Any

from celery.worker import strategy as celery_strategy
from celery.worker.consumer import Consumer as CeleryConsumer

from sirius_tasks.core.logging import get_logger
from sirius_tasks.jobs.celery.intake import SUBMIT_TASK
from sirius_tasks.jobs.celery.node import Node
from sirius_tasks.jobs.celery.waker import HOPS_HEADER

log = get_logger(__name__)


class Consumer(CeleryConsumer):  # type: ignore[misc]
    def __init__(self, *arguments: Any, **options: Any) -> None:
        # Workers agree through PostgreSQL, so Celery's greeting of its neighbours would only delay the start.
        super().__init__(*arguments, **options | {"without_mingle": True, "without_gossip": True})

    def on_unknown_task(self, body: Any, message: Any, error: Exception) -> None:
        """With mixed versions on one queue, a wake-up may be for a kind that only other workers have."""
        if HOPS_HEADER in message.headers:
            _pass_on(self.controller.node, message)
        else:
            _drop(self, message)

    def on_unknown_message(self, body: Any, message: Any) -> None:
        _drop(self, message)

    def on_invalid_task(self, body: Any, message: Any, error: Exception) -> None:
        _drop(self, message)

    def on_decode_error(self, message: Any, error: Exception) -> None:
        _drop(self, message)


def strategy(task: Any, app: Any, consumer: Any, **_: Any) -> Callable[..., None]:
    node: Node = consumer.controller.node
    serve = celery_strategy.default(task, app, consumer)

    def on_message(message: Any, *rest: Any) -> None:
        if HOPS_HEADER not in message.headers:
            _drop(consumer, message)
        elif node.has_room(task.name):
            serve(message, *rest)
        else:
            _pass_on(node, message)

    return on_message


def _drop(consumer: Consumer, message: Any) -> None:
    """For what is neither a wake-up nor a submission. Celery would log the whole message, payload and all."""
    log.warning(
        f"Dropped a message. To submit a job, send the task {SUBMIT_TASK} to the queue of that name",
        task=(message.headers or {}).get("task"),
        queue=message.delivery_info.get("routing_key"),
    )
    message.ack_log_error(log, consumer.connection_errors)


def _pass_on(node: Node, message: Any) -> None:
    hops = message.headers.get(HOPS_HEADER)
    hops = min(hops, 2 * node.peers + 2) if isinstance(hops, int) else 0
    node.unserved.append((message.headers.get("task"), message.delivery_info["routing_key"], hops))
    node.ring()
