"""Celery's task events, for each job under its own id, so that Flower shows jobs and not wake-ups.

They carry no payload and no result. A thread sends them in batches, so a job never waits for the broker.
"""

import os
import threading
import time
from collections import deque
from datetime import datetime
from typing import Any

import msgspec
from celery import Celery
from celery.events import get_exchange
from celery.utils.time import utcoffset

from sirius_tasks.core.errors import TaskError
from sirius_tasks.core.logging import get_logger
from sirius_tasks.core.redaction import redact
from sirius_tasks.jobs.celery.broker import TIMEOUT_SECONDS, Publisher
from sirius_tasks.jobs.store.records import Job
from sirius_tasks.schemas.job_state import JobState

FLUSH_SECONDS = 0.1
RETRY_SECONDS = 1.0
MAX_BUFFERED = 30_000
MAX_BATCH = 1000

log = get_logger(__name__)


class Events:
    def __init__(self, app: Celery, hostname: str) -> None:
        self.enabled = True
        self.attempts = 0  # how many have started, whether or not events are enabled
        self._app = app
        self._origin = {"hostname": hostname, "pid": os.getpid(), "utcoffset": utcoffset()}
        self._publisher = Publisher(app, confirm=True)
        self._buffer: deque[dict[str, Any]] = deque(maxlen=MAX_BUFFERED)
        self._filled = threading.Event()
        self._hurried = threading.Event()
        self._sending = threading.Lock()
        threading.Thread(target=self._send_forever, name="events", daemon=True).start()

    def received(self, id: str, kind: str, attempt: int) -> None:
        self._add("task-received", id, name=kind, args="()", kwargs="{}", retries=max(attempt - 1, 0))

    def waiting(self, id: str, kind: str, run_at: datetime) -> None:
        """As `received`, since Flower offers to revoke a task only in that state."""
        self._add("task-received", id, name=kind, args="()", kwargs="{}", retries=0, eta=run_at.isoformat())

    def refused(self, message_id: str, name: str, refusal: TaskError) -> None:
        self.received(message_id, redact(name), 0)
        self._add("task-failed", message_id, exception=redact(f"{refusal.code}: {refusal.detail}"), traceback="")

    def started(self, id: str) -> None:
        self.attempts += 1
        self._add("task-started", id)

    def succeeded(self, id: str, seconds: float) -> None:
        self._add("task-succeeded", id, result=None, runtime=seconds)

    def moved(self, job: Job, traceback: str | None = None) -> None:
        id = str(job.id)
        error = f"{job.error['code']}: {job.error['detail']}" if job.error else "Handed back"
        if job.state is JobState.COMPLETED and job.ended_at and job.started_at:
            self.succeeded(id, (job.ended_at - job.started_at).total_seconds())
        elif job.state is JobState.CANCELLED:
            self._add("task-revoked", id, terminated=job.worker is not None, signum=None, expired=False)
        else:
            # Without a traceback, Flower keeps that of the job's last failed attempt.
            details = {"exception": error, "traceback": traceback} if traceback else {"exception": error}
            self._add("task-failed" if job.ended else "task-retried", id, **details)

    def hurry(self) -> None:
        """No more are coming for now, so the batch need not wait."""
        if self._buffer:
            self._hurried.set()

    def flush(self) -> bool:
        with self._sending:
            while self._buffer:
                batch = [self._buffer.popleft() for _ in range(min(len(self._buffer), MAX_BATCH))]
                try:
                    self._publish(batch)
                except Exception as error:
                    log.debug("Events are waiting for the broker", error=error)
                    # Flower lets "retried" override any state, so a late one would hide the job's true end.
                    self._buffer.extendleft(event for event in reversed(batch) if event["type"] != "task-retried")
                    return False
        return True

    def _add(self, type: str, id: str, **fields: Any) -> None:
        if not self.enabled:
            return
        self._buffer.append({"type": type, "uuid": id, "timestamp": time.time(), **self._origin, **fields})
        if not self._filled.is_set():
            self._filled.set()

    def _publish(self, batch: list[dict[str, Any]]) -> None:
        with self._publisher.producer() as producer:
            exchange = get_exchange(producer.connection, name=self._app.conf.event_exchange)
            producer.publish(
                msgspec.json.encode(batch),
                content_type="application/json",
                content_encoding="utf-8",
                exchange=exchange.name,
                routing_key="task.multi",
                declare=[exchange],
                headers={"hostname": self._origin["hostname"]},
                delivery_mode=1,
                timeout=TIMEOUT_SECONDS,
            )

    def _send_forever(self) -> None:
        while self._filled.wait():
            self._hurried.wait(FLUSH_SECONDS)
            self._hurried.clear()
            self._filled.clear()
            while not self.flush():
                time.sleep(RETRY_SECONDS)
