"""Sending a task. Celery routes it, builds its message and sends its signals. We store it as a job."""

import inspect
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from celery import Celery
from celery.app.amqp import AMQP
from kombu.common import Broadcast
from kombu.serialization import prepare_accept_content
from kombu.transport.virtual.exchange import TopicExchange

from sirius_tasks.jobs.celery import calling
from sirius_tasks.jobs.celery.adopted import destination, relay
from sirius_tasks.jobs.celery.adopted.messages import PROPERTIES, Message, check_size
from sirius_tasks.jobs.celery.adopted.names import name_of
from sirius_tasks.jobs.celery.queues import SUBMIT_TASK
from sirius_tasks.jobs.kinds import REGISTRY
from sirius_tasks.jobs.store.adopted import reading
from sirius_tasks.jobs.store.adopted.writes import Call

# For a countdown on RabbitMQ's quorum queues, Celery puts 28 digits in front of the routing key.
_DELAYED_EXCHANGE, _DELAY_DIGITS = "celery_delayed_27", 28
_POSITIONAL_OPTIONS = list(inspect.signature(Celery.send_task).parameters)[4:-1]


class StoringAMQP(AMQP):  # type: ignore[misc]
    @cached_property
    def create_task_message(self) -> Any:
        return self.as_task_v2  # only in this protocol is the task's name outside the body

    @cached_property
    def accepted(self) -> Any:
        return prepare_accept_content(self.app.conf.accept_content)

    @cached_property
    def low_priority_is_first(self) -> bool:
        return bool(self.app.connection_for_write().transport.driver_type == "redis")

    def as_call(self, message: Message, queue: str, any_size: bool = False) -> Call:
        if not any_size:
            check_size(f"The message of {message.headers['task']}", message.body)
        return message.as_call(self.app, queue, self.low_priority_is_first)

    def exchanges_named(self, exchange: Any) -> list[Any]:
        """The exchange to declare before a publish. On Redis, kombu otherwise loses a broadcast."""
        name = getattr(exchange, "name", exchange)
        return [queue.exchange for queue in self.queues.values() if queue.exchange and queue.exchange.name == name][:1]

    def to_declare(self, exchange: Any, routing_key: str) -> list[Any]:
        """What Celery declares before it publishes a call. RabbitMQ drops a message whose queue does not exist yet."""
        queues = self.queues_for(exchange, routing_key, None)
        queues = [
            (self.queues.get(each) or self.queues.new_missing(each)) if isinstance(each, str) else each
            for each in queues
        ]
        return [*self.exchanges_named(exchange), *(each for each in queues if not isinstance(each, Broadcast))]

    def queues_for(self, exchange: Any, routing_key: str, declared: Any) -> list[Any]:
        """The queues that the broker would deliver to, as far as this app knows them."""
        exchange = getattr(exchange, "name", exchange)
        if exchange == _DELAYED_EXCHANGE:
            exchange, routing_key = None, routing_key.split(".", _DELAY_DIGITS)[-1]
        elif not exchange:
            return [routing_key]
        queues = {queue.name: queue for queue in (*self.queues.values(), *(declared or ()))}
        return [queue for queue in queues.values() if _is_bound(queue, exchange, routing_key)]


class _Producer:
    """Stands in for kombu's. What is no task for a queue of the app, such as an event, goes to the broker."""

    def __init__(self, amqp: StoringAMQP, real: Any, is_the_apps: bool, retry: bool) -> None:
        """Without a real one, it takes one from the app's pool only when it needs the broker.

        `is_the_apps` says whether the app or one of its workers has the task. `retry` is for the broker.
        """
        self._amqp, self._real, self._is_the_apps, self._retry = amqp, real, is_the_apps, retry

    @property
    def connection(self) -> Any:
        return (self._real or self._amqp.producer_pool.connections).connection

    def publish(self, body: Any, **options: Any) -> Any:
        amqp, headers = self._amqp, options.get("headers") or {}
        queues = "task" in headers and amqp.queues_for(options["exchange"], options["routing_key"], options["declare"])
        # Each worker has a broadcast queue of its own, and stores the message when it arrives.
        needs_broker = not queues or any(isinstance(queue, Broadcast) for queue in queues)
        needs_broker = needs_broker or not (self._is_the_apps or _has_default_queue(amqp.app, queues or ()))
        if needs_broker and not ("task" in headers and destination.waits_for_a_commit(name_of(amqp.app))):
            declare = options.get("declare") or amqp.exchanges_named(options.get("exchange"))
            with amqp.app.producer_or_acquire(self._real) as real:
                return real.publish(body, **options | {"declare": declare, "retry": self._retry})
        exchange = getattr(options["exchange"], "name", options["exchange"])
        message = Message.encoding(
            body,
            options["serializer"],
            headers=headers,
            properties={name: options[name] for name in PROPERTIES if options.get(name) is not None},
            delivery_info={"exchange": exchange, "routing_key": options["routing_key"]},
        )
        if needs_broker:
            calls = [relay.relay_call(amqp.app, message, options["serializer"])]
        else:
            calls = [amqp.as_call(message, getattr(queue, "name", queue)) for queue in queues or ()]
        for call in calls:
            call.limit_key = _limit_key(amqp.app.tasks.get(call.kind), *body[:2])
        destination.write(name_of(amqp.app), lambda writes: writes.calls.extend(calls))
        return None


def owners_of(app: Any, name: object) -> set[str]:
    """The names of the apps that have such a task. "" stands for a `@job` kind, whose scope and rules then apply.

    A name that cannot be stored counts as the app's own, so that it is refused like any other bad call.
    """
    if not (isinstance(name, str) and name.isprintable()) or name in app.tasks:
        return {name_of(app)}
    if name in REGISTRY or name == SUBMIT_TASK:
        return {""}
    return {row.app for row in destination.run(reading.OWNERS, name=name)}


def storing_calls(app: Any) -> Callable[..., Any]:
    """Wraps the app's `send_task`, which tasks, signatures and beat all call. It can submit a `@job` kind too."""
    celerys = app.send_task

    def send_task(name: str, args: Any = None, kwargs: Any = None, *rest: Any, **options: Any) -> Any:
        options.update(zip(_POSITIONAL_OPTIONS, rest, strict=False))
        if name == SUBMIT_TASK:
            return celerys(name, args, kwargs, **options)
        if "" in (owners := owners_of(app, name)):
            return calling.store_job(name, args, kwargs, options, open_kinds=())
        real = options.get("producer") or options.get("publisher")
        if connection := options.pop("connection", None):
            real = app.amqp.Producer(connection, auto_declare=False)
        retry = app.conf.task_publish_retry if options.get("retry") is None else options["retry"]
        options.update(producer=_Producer(app.amqp, real, name_of(app) in owners, retry), retry=False)
        with destination.joining(options.pop("session", None)):
            return celerys(name, args, kwargs, **options)

    return send_task


def _has_default_queue(app: Any, queues: Iterable[Any]) -> bool:
    """Outside it, an unknown task is another service's. A worker of the app that gets it stores it all the same."""
    return any(getattr(queue, "name", queue) == app.conf.task_default_queue for queue in queues)


def _is_bound(queue: Any, exchange: str | None, routing_key: str) -> bool:
    for binding in queue.bindings or [queue]:
        if binding.exchange and exchange in (None, binding.exchange.name):
            if binding.exchange.type == "fanout" or binding.routing_key == routing_key:
                return True
            topic = TopicExchange(None)
            if binding.exchange.type == "topic" and topic._match(
                topic.key_to_pattern(binding.routing_key), routing_key
            ):
                return True
    return False


def _limit_key(task: Any, args: Any, kwargs: Any) -> str | None:
    """The call's key under the task's limit, if that has a key function. The function gets the arguments by name."""
    limit = getattr(task, "limit", None)
    if not getattr(limit, "key", None):
        return None
    arguments = inspect.signature(task.run).bind_partial(*args, **kwargs)
    arguments.apply_defaults()
    key: str | None = limit.key_of(dict(arguments.arguments))  # type: ignore[union-attr]
    return key
