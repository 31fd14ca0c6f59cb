"""What this worker can take on right now."""

import socket
import threading
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from celery.bootsteps import RUN
from celery.worker import state

from sirius_tasks.core.logging import get_logger
from sirius_tasks.jobs.kinds import REGISTRY

EXIT_REFUSED = 2

log = get_logger(__name__)


class Node:
    def __init__(self, worker: Any, reserves_slot_for: Mapping[str, str]) -> None:
        self.name: str = worker.hostname
        self.peers = 0
        self.database_ready = threading.Event()
        self.stopping = threading.Event()
        self.unserved: deque[tuple[str, str, int]] = deque(maxlen=1000)  # kind, queue, hops left
        self.doorbell, self._button = socket.socketpair()
        self._button.setblocking(False)
        self._worker = worker
        self._reserves_slot_for = reserves_slot_for

    def queues(self) -> set[str]:
        """Empty while the broker is away. It follows -Q, and queues that are added or cancelled at run time."""
        consumer = self._worker.consumer
        tasks = consumer.task_consumer if consumer.blueprint.state == RUN and consumer.connection else None
        return {queue.name for queue in list(tasks.queues) if tasks.consuming_from(queue.name)} if tasks else set()

    def kinds(self) -> list[str]:
        queues = self.queues()
        return sorted(name for name, kind in REGISTRY.items() if kind.spec.queue in queues)

    def taking_work(self) -> bool:
        return self.database_ready.is_set() and not self.stopping.is_set() and bool(self.queues())

    def slots(self) -> int:
        return int(getattr(self._worker, "max_concurrency", None) or self._worker.pool.num_processes)

    def busy(self) -> list[str]:
        """The queue of each wake-up that a process is working on."""
        return [
            REGISTRY[request.name].spec.queue for request in list(state.requests.values()) if request.name in REGISTRY
        ]

    def has_room(self, kind: str) -> bool:
        queue, busy, slots = REGISTRY[kind].spec.queue, self.busy(), self.slots()
        if len(busy) >= slots or not self.database_ready.is_set() or self.stopping.is_set():
            return False
        leaves_one_free = slots > 1 and self._reserves_slot_for.get(queue) in self.queues()
        return busy.count(queue) < slots - leaves_one_free

    def ring(self) -> None:
        """Has the waker look again."""
        with suppress(BlockingIOError):
            self._button.send(b".")

    def shut_down(self, reason: str) -> None:
        log.error(reason)
        self.stopping.set()
        state.should_stop = EXIT_REFUSED
