"""What this worker can take on right now. Its consumer, waker and upkeep threads share one `Node`."""

import socket
import threading
from collections import deque
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from celery.bootsteps import RUN
from celery.worker import state

from sirius_tasks.core.logging import get_logger
from sirius_tasks.jobs.celery.events import Events
from sirius_tasks.jobs.kinds import REGISTRY

EXIT_REFUSED = 2

log = get_logger(__name__)


@dataclass(frozen=True)
class Work:
    """What a wake-up is for: a kind's jobs, or one of its errands."""

    kind: str
    errand: str | None = None


@dataclass(frozen=True)
class Unserved:
    """A wake-up that this worker had no process for."""

    work: Work
    broker_queue: str
    hops_left: int


class Node:
    events: Events  # set when the worker starts, since its thread must not exist before the pool is forked

    def __init__(self, worker: Any, reserves_slot_for: Mapping[str, str], spare_process_for: Collection[str]) -> None:
        self.name: str = worker.hostname
        self.peers = 0  # other workers that are taking work
        self.leads = False  # true in one of the workers, for what only one of them should do
        self.database_ready = threading.Event()
        self.stopping = threading.Event()
        self.monitor_joined = threading.Event()
        self.timeouts: dict[str, float] = {}  # by kind, from `celery control time_limit`
        self.unserved: deque[Unserved] = deque(maxlen=1000)
        self.doorbell, self._button = socket.socketpair()
        self._button.setblocking(False)
        self._worker = worker
        self._reserves_slot_for = reserves_slot_for
        self._spare_process_for = spare_process_for

    def queues(self) -> set[str]:
        """Empty while the broker is away. It follows -Q, and queues that are added or cancelled at run time."""
        consumer = self._worker.consumer
        tasks = consumer.task_consumer if consumer.blueprint.state == RUN and consumer.connection else None
        queues = list(tasks.queues) if tasks else []
        return {queue.alias or queue.name for queue in queues if tasks and tasks.consuming_from(queue.name)}

    def kinds(self) -> list[str]:
        queues = self.queues()
        return sorted(name for name, kind in REGISTRY.items() if kind.spec.queue in queues)

    def taking_work(self) -> bool:
        return self.database_ready.is_set() and not self.stopping.is_set() and bool(self.queues())

    def slots(self) -> int:
        """The processes that any kind may use."""
        return max(self._processes() - bool(self._spare_process_for), 1)

    def busy(self) -> list[Work]:
        """What each of those processes is working on."""
        busy = self._in_progress()
        on_spare = [work for work in busy if work.kind in self._spare_process_for]
        if on_spare and self._processes() > 1:
            busy.remove(on_spare[0])
        return busy

    def room(self, work: Work) -> int:
        """How many more processes could start on this work now."""
        if not self.database_ready.is_set() or self.stopping.is_set():
            return 0
        in_progress = self._in_progress()
        room = self._processes() - len(in_progress)
        if work.kind not in self._spare_process_for:
            queue, busy, slots = REGISTRY[work.kind].spec.queue, self.busy(), self.slots()
            room = min(room, slots - len(busy))
            if slots > 1 and queue in self._reserves_slot_for and self._reserves_slot_for[queue] in self.queues():
                room = min(room, slots - 1 - sum(REGISTRY[each.kind].spec.queue == queue for each in busy))
        if work.errand:
            room = min(room, 1 - sum(each.errand == work.errand for each in in_progress))
        return max(room, 0)

    def pool_pids(self) -> list[int | None]:
        return list(self._worker.pool.info["processes"])

    def ring(self) -> None:
        """Tells the waker that a process has become free, or that a wake-up must be passed on."""
        with suppress(BlockingIOError):
            self._button.send(b".")

    def shut_down(self, reason: str) -> None:
        log.error(reason)
        self.stopping.set()
        state.should_stop = EXIT_REFUSED

    def _processes(self) -> int:
        autoscaler = getattr(self._worker, "autoscaler", None)
        return int(autoscaler.max_concurrency if autoscaler else self._worker.pool.num_processes)

    def _in_progress(self) -> list[Work]:
        return [request.work for request in list(state.requests.values())]
