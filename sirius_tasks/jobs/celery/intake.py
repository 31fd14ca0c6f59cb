"""The task `sirius_tasks.submit`, for services that have only a Celery client.

It runs in the worker's main process, so it never waits behind a job, and its arguments reach no event and no listing
of active tasks. The message is acknowledged once the job's row exists, or once it has been refused.
"""

from collections.abc import Callable, Container
from typing import Any

from kombu.exceptions import ContentDisallowed, DecodeError
from marshmallow import ValidationError

from sirius_tasks.core.errors import Forbidden, PermanentError, Refused, describe_invalid
from sirius_tasks.core.logging import get_logger
from sirius_tasks.jobs.kinds import find_kind
from sirius_tasks.jobs.store.connection import brief_transaction
from sirius_tasks.jobs.store.stats import REFUSED_SUBMISSIONS, count
from sirius_tasks.jobs.store.submission import submit
from sirius_tasks.schemas.jobs import SubmitMessage

SUBMIT_TASK = "sirius_tasks.submit"
REDELIVER_SECONDS = 1.0

log = get_logger(__name__)


def accept(arguments: Any, open_kinds: Container[str]) -> None:
    try:
        message = SubmitMessage().load(arguments)
    except ValidationError as error:
        raise Refused(describe_invalid(error)) from None
    with brief_transaction() as session:
        spec = find_kind(session, message["kind"])
        if spec.scope != "jobs" and spec.name not in open_kinds:
            raise Forbidden(f"{spec.name} needs a token with the scope {spec.scope}. Submit it over HTTP.")
        submit(session, **message)


def strategy(task: Any, _app: Any, consumer: Any, **_: Any) -> Callable[..., None]:
    def on_message(message: Any, _body: Any, ack: Any, reject: Any, _callbacks: Any) -> None:
        try:
            try:
                task.run(**_keyword_arguments(message))
            except PermanentError as refusal:
                log.warning(
                    "Refused a submission",
                    message_id=message.headers.get("id"),
                    code=refusal.code,
                    detail=refusal.detail,
                )
                with brief_transaction() as session:
                    count(session, REFUSED_SUBMISSIONS)
        except Exception as error:
            # This message is the only copy. Holding it for long would pass RabbitMQ's acknowledgement timeout.
            log.warning("A submission goes back to the broker", error=repr(error))
            consumer.timer.call_after(REDELIVER_SECONDS, reject, (log, consumer.connection_errors, True))
        else:
            ack(log, consumer.connection_errors)

    return on_message


def _keyword_arguments(message: Any) -> dict[str, Any]:
    try:
        body = message.payload
    except (ContentDisallowed, DecodeError):
        raise Refused("The message is not JSON.") from None
    match body:
        case [[], dict(arguments), _]:
            return _with_start(arguments, message.headers.get("eta"))
        case {"kwargs": dict(arguments)}:
            return _with_start(arguments, body.get("eta"))
    raise Refused("The task takes the keyword arguments client, kind, key and payload.")


def _with_start(arguments: dict[str, Any], eta: object) -> dict[str, Any]:
    """A sender's `countdown` or `eta` becomes the job's start time, so the delay lives in PostgreSQL."""
    return {"run_at": eta, **arguments}
