"""Messages in an adopted app's own queues: old ones, and those of senders that are not adopted.

The worker's main process stores each as a job before it acknowledges it. It decodes no body.
"""

import hashlib
from typing import Any
from uuid import uuid4

from celery.worker.strategy import hybrid_to_proto2
from kombu.utils.encoding import ensure_bytes, safe_repr, safe_str

from sirius_tasks.core.errors import Refused
from sirius_tasks.core.logging import get_logger
from sirius_tasks.jobs.celery import intake
from sirius_tasks.jobs.celery.adopted import destination
from sirius_tasks.jobs.celery.adopted.messages import PROPERTIES, Message
from sirius_tasks.jobs.celery.adopted.names import READ_TASK, name_of
from sirius_tasks.jobs.celery.adopted.sending import owners_of
from sirius_tasks.jobs.store.adopted import reading
from sirius_tasks.jobs.store.adopted.writes import Call

log = get_logger(__name__)


def take(consumer: Any, received: Any, queue: str) -> None:
    app, headers = consumer.app, received.headers or {}
    try:
        if "" in owners_of(app, headers.get("task")):
            intake.take(consumer, received)
            return
        call = _as_call(app, received, queue)
        # A sender may well send the same message twice. Only the broker's own repeat is dropped.
        is_repeat = (received.delivery_info.get("redelivered") or headers.get("redelivered")) and destination.run(
            reading.IS_STORED, app=name_of(app), task_id=call.task_id, digest=call.digest
        )
        if not is_repeat:
            destination.write(name_of(app), lambda writes: writes.calls.append(call))
    except Exception as error:
        intake.put_back(consumer, received, error)
    else:
        received.ack_log_error(log, consumer.connection_errors)


def _as_call(app: Any, received: Any, queue: str) -> Call:
    headers = {name: value for name, value in (received.headers or {}).items() if name != "redelivered"}
    message = Message(
        headers,
        ensure_bytes(received.body or b""),
        received.content_type,
        received.content_encoding,
        {name: received.properties[name] for name in PROPERTIES if received.properties.get(name) is not None},
        {name: received.delivery_info.get(name) for name in ("exchange", "routing_key")},
    )
    digest = f"{headers.get('retries') or 0} {hashlib.sha256(message.body).hexdigest()}"
    try:
        call: Call = app.amqp.as_call(message, queue, any_size=True)
    except Exception as error:
        # Celery's first protocol has the task's name in the body. A pool process reads that, or fails the job.
        task_id = safe_str(headers.get("id") or message.properties.get("correlation_id") or "")
        message.headers = {"task": READ_TASK, "id": f"read-{_printable(task_id) or uuid4()}"}
        message.headers |= {"own_headers": safe_repr(headers), "own_properties": safe_repr(message.properties)}
        if "task" in headers:
            message.headers["fault"] = f"The message of {safe_str(headers['task'])} has a bad header: {error!r}"
        message.properties = {}
        call = app.amqp.as_call(message, queue, any_size=True)
    call.digest = digest
    return call


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, text))[:100]


def read_message(task: Any) -> None:
    """Sends a message of the first protocol again, in the second."""
    traced = destination.TRACED.get()
    assert traced is not None
    message = Message.from_text(traced.job.message or "")
    body = message.decode(task.app)
    if "fault" in message.headers or not (isinstance(body, dict) and body.get("task") and body.get("id")):
        raise Refused(message.headers.get("fault", "The message names no task."), code="undecodable_message")
    payload, headers, _, _ = hybrid_to_proto2(Message({}, b"", None, None), body)
    headers["group"] = headers["group"] or body.get("taskset")
    again = Message.encoding(payload, traced.serializer, headers=headers, delivery_info=message.delivery_info)
    traced.followers.calls.append(task.app.amqp.as_call(again, traced.job.queue))
