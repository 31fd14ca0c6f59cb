"""The agents' queues, used exactly as Sirius's Go services use them."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import kombu
from amqp.exceptions import AMQPError, ConnectionForced
from amqp.exceptions import NotFound as NoSuchQueue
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


def exists(connection: kombu.Connection, queue: str) -> bool:
    channel = connection.channel()
    try:
        channel.queue_declare(queue, passive=True)
    except ChannelError as error:
        if isinstance(error, NoSuchQueue) or str(error.reply_code) == "404":
            return False
        raise
    channel.close()
    return True


def declare(connection: kombu.Connection, queue: str) -> None:
    """Creates a missing queue as Sirius declares it. With other options, the Go consumer's declaration would fail."""
    if not exists(connection, queue):
        connection.default_channel.queue_declare(queue, durable=False, auto_delete=False)


def publish(connection: kombu.Connection, queue: str, bodies: Iterable[Mapping[str, Any]]) -> None:
    """Returns once the broker has confirmed that the queue took each message."""
    declare(connection, queue)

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
            mandatory=True,
            timeout=_TIMEOUT,
            confirm_timeout=_TIMEOUT,
        )


def has_consumer(connection: kombu.Connection, queue: str) -> bool:
    """Whether anyone consumes the queue. Always False on Redis, which can't tell."""
    is_amqp = connection.transport.driver_type == "amqp"
    return is_amqp and bool(connection.default_channel.queue_declare(queue, passive=True).consumer_count)


def plant_canary(connection: kombu.Connection, queue: str) -> bool:
    """Creates a queue that does not survive a restart of the broker. Returns False if the broker refuses that.

    A broken connection still raises, because the broker may have restarted and dropped what was published before.
    """
    try:
        declare(connection, queue)
        if not exists(connection, queue):  # on Redis, a queue exists only while it holds a message
            publish(connection, queue, [{}])
    except ConnectionForced:
        raise
    except (AMQPError, TimeoutError) as error:
        log.warning("Without a canary queue, a restart of the agents' broker goes unnoticed", error=redact(str(error)))
        return False
    return True
