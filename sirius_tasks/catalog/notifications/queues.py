"""The agents' queues, used exactly as Sirius's Go services use them."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import kombu
from amqp.exceptions import AMQPError, ConnectionForced
from amqp.exceptions import NotFound as NoSuchQueue
from kombu.entity import PERSISTENT_DELIVERY_MODE, TRANSIENT_DELIVERY_MODE
from kombu.exceptions import ChannelError

from sirius_tasks.core.errors import Unavailable
from sirius_tasks.core.logging import get_logger
from sirius_tasks.core.network.tls import verified_tls
from sirius_tasks.core.redaction import redact

_TIMEOUT = 5

log = get_logger(__name__)


class BrokerDown(Unavailable):
    code = "notify_unreachable"


@contextmanager
def connect(url: str) -> Iterator[kombu.Connection]:
    """Opens a new connection each time, because kombu caches declarations that a broker's restart may have dropped."""
    timeouts = ("read_timeout", "write_timeout", "socket_timeout", "socket_connect_timeout")
    options = {"confirm_publish": True, "max_retries": 0, **dict.fromkeys(timeouts, _TIMEOUT)}
    connection = kombu.Connection(url, ssl=verified_tls(url), connect_timeout=_TIMEOUT, transport_options=options)
    try:
        connection.ensure_connection(max_retries=0)
        yield connection
        with suppress(OSError, AMQPError):  # all is confirmed, and a refused canary may have closed the connection
            connection.release()
    except (kombu.exceptions.OperationalError, *connection.connection_errors, *connection.channel_errors) as error:
        cause = redact(str(error)) or "timed out"
        raise BrokerDown(f"The agents' broker (SIRIUS_TASKS_NOTIFY_URL) fails: {cause}") from None
    finally:
        connection.collect()  # close() would wait for a broker that does not answer


def length_of(connection: kombu.Connection, queue: str) -> int | None:
    """How many messages wait in the queue. None if it does not exist, which on Redis goes for any empty one."""
    channel = connection.channel()
    try:
        length: int = channel.queue_declare(queue, passive=True).message_count
    except ChannelError as error:
        if isinstance(error, NoSuchQueue) or str(error.reply_code) == "404":
            return None
        raise
    channel.close()
    return length


def declare(connection: kombu.Connection, queue: str) -> None:
    """Creates a missing queue as Sirius declares it. With other options, the Go consumer's declaration would fail."""
    if length_of(connection, queue) is None:
        connection.default_channel.queue_declare(queue, durable=False, auto_delete=False)


def publish(connection: kombu.Connection, queue: str, bodies: Iterable[Mapping[str, Any]]) -> None:
    """Returns once the broker has confirmed that the queue took each message."""
    declare(connection, queue)
    _send(connection, queue, bodies, PERSISTENT_DELIVERY_MODE)


def _send(connection: kombu.Connection, queue: str, bodies: Iterable[Mapping[str, Any]], delivery_mode: int) -> None:
    def returned(*_: object) -> None:
        raise BrokerDown(f"The queue {queue} vanished while we published to it.")

    on_return = returned if connection.transport.driver_type == "amqp" else None
    producer = kombu.Producer(connection.default_channel, auto_declare=False, on_return=on_return)
    for body in bodies:
        producer.publish(
            json.dumps(body).encode(),
            routing_key=queue,
            content_type="text/plain",
            content_encoding="utf-8",
            delivery_mode=delivery_mode,
            mandatory=True,
            timeout=_TIMEOUT,
            confirm_timeout=_TIMEOUT,
        )


def has_consumer(connection: kombu.Connection, queue: str) -> bool:
    """Whether anyone consumes the queue. Always False on Redis, which can't tell."""
    is_amqp = connection.transport.driver_type == "amqp"
    return is_amqp and bool(connection.default_channel.queue_declare(queue, passive=True).consumer_count)


def plant_canary(connection: kombu.Connection, queue: str) -> bool:
    """Leaves a message that does not survive a restart of the broker. Returns False if the broker refuses that.

    Its queue is durable, since RabbitMQ 4.3 refuses any other, and classic, since the other types keep every message.
    A broken connection still raises, because the broker may have restarted and dropped what was published before.
    """
    try:
        if (length := length_of(connection, queue)) is None:
            classic = {"x-queue-type": "classic"}
            connection.default_channel.queue_declare(queue, durable=True, auto_delete=False, arguments=classic)
        if not length:
            _send(connection, queue, [{}], TRANSIENT_DELIVERY_MODE)
    except ConnectionForced:
        raise
    except (AMQPError, TimeoutError) as error:
        log.warning("Without a canary queue, a restart of the agents' broker goes unnoticed", error=redact(str(error)))
        return False
    return True
