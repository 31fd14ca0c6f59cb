"""Sends a Celery wake-up message when a job kind has due jobs and this worker has a free process for it."""

import select
import time
from collections import deque

from celery import Celery

from sirius_tasks.core.database import DATABASE_DOWN
from sirius_tasks.core.logging import get_logger
from sirius_tasks.jobs.celery.broker import Publisher
from sirius_tasks.jobs.celery.node import Node
from sirius_tasks.jobs.kinds import REGISTRY
from sirius_tasks.jobs.store.concurrency_keys import unblock_next
from sirius_tasks.jobs.store.connection import Connection, Statement
from sirius_tasks.jobs.store.transitions import CLAIM_ORDER, not_paused
from sirius_tasks.jobs.store.wakeups import CHANNEL, OUTBOX

HOPS_HEADER = "sirius_tasks_hops"
POLL_SECONDS = 0.25
ROOM_SECONDS = 0.005  # between looks for a free process, while a kind is waiting for one
# Submissions that come faster than BURST_SIZE in BURST_SECONDS share one wake-up for each such period.
BURST_SIZE = 12
BURST_SECONDS = 0.05

# Notifications and messages both get lost. This is what makes that harmless.
_DUE_KINDS = Statement(
    "due_kinds",
    f"""
    SELECT name FROM unnest(:kinds) name
    WHERE {not_paused("name")} AND (
        SELECT true FROM sirius_tasks.jobs WHERE kind = name AND lane = 'ready'
        {CLAIM_ORDER} LIMIT 1
    )
    """,
    kinds="text[]",
)

log = get_logger(__name__)


class Waker:
    def __init__(self, app: Celery, node: Node) -> None:
        self._app = app
        self._node = node
        self._connection = Connection("sirius-tasks waker")
        self._publisher = Publisher(app, confirm=False)
        self._wanted: dict[str, None] = {}  # in order, so that kinds take turns at a free process
        self._heard_at: deque[float] = deque([0.0] * BURST_SIZE, maxlen=BURST_SIZE)
        self._polled_at = 0.0

    def wake_forever(self) -> None:
        while self._node.database_ready.wait() and not self._node.stopping.is_set():
            try:
                self._listen()
            except Exception as error:
                # Celery and upkeep each say when their server is away.
                report = log.debug if isinstance(error, (*DATABASE_DOWN, OSError)) else log.info
                report("Wake-ups are interrupted", error=repr(error))
                self._connection.close()
                self._node.stopping.wait(POLL_SECONDS)

    def _listen(self) -> None:
        node, driver = self._node, self._connection.driver
        driver.cursor().execute(f"LISTEN {CHANNEL}")
        while not node.stopping.is_set():
            if time.monotonic() - self._polled_at >= POLL_SECONDS:
                self._polled_at = time.monotonic()
                self._wanted |= {kind: None for (kind,) in self._connection.run(_DUE_KINDS, kinds=node.kinds())}
            driver.poll()
            heard = [notification.payload for notification in driver.notifies]
            driver.notifies.clear()
            self._wanted |= dict.fromkeys(kind for kind in heard if kind in REGISTRY)
            if OUTBOX in heard:
                unblock_next(self._connection)
            self._send()
            self._heard_at.extend([time.monotonic()] * len(heard))
            if heard and time.monotonic() - self._heard_at[0] < BURST_SECONDS:
                time.sleep(BURST_SECONDS)
            wait = 0 if driver.notifies else ROOM_SECONDS if self._wanted else POLL_SECONDS
            if node.doorbell.fileno() in select.select([driver.fileno(), node.doorbell.fileno()], [], [], wait)[0]:
                node.doorbell.recv(4096)

    def _send(self) -> None:
        node = self._node
        while node.unserved:
            kind, queue, hops = node.unserved.popleft()
            if kind in REGISTRY:
                self._wanted[kind] = None
            if hops > 0:
                self._publish(kind, queue, hops - 1)
        queues = node.queues() if self._wanted else set()
        room = node.slots() - len(node.busy())
        for kind in list(self._wanted):
            queue = REGISTRY[kind].spec.queue
            if queue not in queues:
                del self._wanted[kind]
            elif room > 0 and node.has_room(kind):
                del self._wanted[kind]
                room -= 1
                # The broker deals messages out in turn, so this one may have to pass every busy worker to reach us.
                self._publish(kind, queue, hops=2 * node.peers)

    def _publish(self, kind: str, queue: str, hops: int) -> None:
        message = self._app.amqp.as_task_v2(f"wake-{time.monotonic_ns():x}-{self._node.name}", kind, ignore_result=True)
        with self._publisher.producer() as producer:
            producer.publish(
                message.body,
                headers={**message.headers, HOPS_HEADER: hops},
                routing_key=queue,
                serializer="json",
                delivery_mode=1,
                **message.properties,
            )
