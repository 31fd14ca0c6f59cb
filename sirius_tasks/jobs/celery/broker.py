"""A connection for publishing to Celery's broker, which fails quickly and is made again on the next use."""

from collections.abc import Iterator
from contextlib import contextmanager

from celery import Celery
from kombu import Producer

TIMEOUT_SECONDS = 3


class Publisher:
    """For one thread. It keeps clear of Celery's shared pools, whose locks a fork could copy while they are held."""

    def __init__(self, app: Celery, confirm: bool) -> None:
        self._app = app
        self._options = {
            **dict.fromkeys(
                ("socket_timeout", "socket_connect_timeout", "read_timeout", "write_timeout"), TIMEOUT_SECONDS
            ),
            "confirm_publish": confirm,
            "max_retries": 0,
        }
        self._producer: Producer | None = None

    @contextmanager
    def producer(self) -> Iterator[Producer]:
        if self._producer is None:
            connection = self._app.connection_for_write(
                transport_options=self._options, connect_timeout=TIMEOUT_SECONDS
            )
            self._producer = Producer(connection, auto_declare=False)
        try:
            yield self._producer
        except Exception:
            broken, self._producer = self._producer, None
            broken.__connection__.collect()
            raise
