"""The handler of an adopted task: Celery's own tracer. What it sends after the task's code is kept for the commit."""

import logging
import sys
from collections.abc import Callable
from contextvars import Token
from functools import partial, wraps
from typing import Any, Self

from billiard.einfo import ExceptionInfo
from celery import _state, signals, states
from celery.app import trace
from celery.app.task import Context
from celery.exceptions import Ignore, Reject, SoftTimeLimitExceeded, TaskRevokedError
from celery.utils.imports import symbol_by_name
from celery.worker import strategy
from kombu import serialization
from kombu.utils.encoding import safe_repr
from msgspec import Struct
from msgspec.structs import replace

from sirius_tasks.core.errors import Refused
from sirius_tasks.jobs import current, json_limits
from sirius_tasks.jobs.celery.adopted.control import is_revoked_by_stamp
from sirius_tasks.jobs.celery.adopted.destination import TRACED, Traced
from sirius_tasks.jobs.celery.adopted.messages import Message
from sirius_tasks.jobs.celery.adopted.names import JOIN_TASK, READ_TASK, name_of
from sirius_tasks.jobs.job_record import Started
from sirius_tasks.jobs.outcomes import (
    CANCELLED,
    WORKER_LOST,
    NotTheJobsFault,
    Outcome,
    describe,
    failure,
    from_exception,
    timed_out,
)
from sirius_tasks.jobs.running.attempt import ActiveAttempt
from sirius_tasks.jobs.running.run import Run
from sirius_tasks.jobs.store import transitions
from sirius_tasks.jobs.store.adopted.revocations import BY_REVOKE
from sirius_tasks.jobs.store.adopted.writes import Call, Writes
from sirius_tasks.schemas.job_state import JobState
from sirius_tasks.schemas.jobs import MAX_SECONDS

_REQUEUED = Outcome(JobState.QUEUED, error=describe("rejected", "The task asked to run again."), spends_attempt=False)
_NOT_IN_A_SUCCESSOR = ("group", "group_index", "eta", "expires", "retries")


class Running(Traced, kw_only=True):
    """Sets the current task and app. Use it in a `with` around the tracer, or around hooks that run without one."""

    attempt: ActiveAttempt
    task: Any
    has_entered: bool = False
    is_replaced: bool = False
    is_rolled_back: bool = False  # a transaction that it has after that is one of its hooks or error callbacks
    _before_success: tuple[list[Call], list[Any], list[Any]] | None = None  # its calls, its chain, and a copy of that
    _before: tuple[Token[Traced | None], Any] | None = None

    def __enter__(self) -> Self:
        self._before = TRACED.set(self), _state._tls.current_app
        self.task.app.set_current()  # as in a worker. In a test it may not be, and a decoded canvas would use another
        return self

    def __exit__(self, *_: object) -> None:
        if self._before:
            token, _state._tls.current_app = self._before
            TRACED.reset(token)

    def expect_success(self) -> None:
        """Notes what to go back to, should the task fail although it has returned or sent its replacement."""
        chain = self.task.request.chain or []
        self._before_success = [] if self.is_replaced else list(self.followers.calls), chain, list(chain)

    def take_back_success(self) -> None:
        """As when its result can't be encoded. Its callbacks and its next link must go with its writes."""
        if self._before_success is not None:
            (calls, chain, whole_chain), self._before_success = self._before_success, None
            self.followers = Writes(self.followers.app, calls)
            chain[:] = whole_chain  # Celery 5.6 has taken the next link out, which must now hear of the failure
            self.roll_back()

    def roll_back(self) -> None:
        self.attempt.close_transaction()
        self.is_rolled_back = True

    def keeps_writes(self, state: str) -> bool:
        """Whether its transaction commits with an end in this state, which is no success."""
        if state == states.IGNORED:
            return self.is_replaced
        return self.is_rolled_back and state in (states.FAILURE, states.RETRY)


class Delivery(Struct):
    """A job's message, decoded, in the shape that Celery's `Request` reads."""

    headers: dict[str, Any]
    payload: tuple[Any, Any, dict[str, Any]]
    properties: dict[str, Any]
    delivery_info: dict[str, Any]
    serializer: str
    hostname: str

    def as_dict(self) -> dict[str, Any]:
        args, kwargs, canvas = self.payload
        return self.headers | {
            **canvas,
            "reply_to": self.properties.get("reply_to"),
            "correlation_id": self.properties.get("correlation_id"),
            "args": args,
            "kwargs": kwargs,
            "properties": self.properties,
            "delivery_info": self.delivery_info,
            "hostname": self.hostname,
            "is_eager": False,
        }

    def as_request(self, task: Any, **options: Any) -> Any:
        """The task's own class of request, whose hooks Celery calls for what happens outside the tracer."""
        request_class = symbol_by_name(task.Request)
        return request_class(
            self, app=task.app, task=task, hostname=self.hostname, body=self.payload, decoded=True, **options
        )


def deliver(app: Any, attempt: ActiveAttempt) -> Delivery:
    job = attempt.job
    try:
        message = Message.from_text(job.message or "")
        body = message.decode(app)
        args, kwargs, canvas = ((), {}, {}) if job.kind == READ_TASK else body
        payload = (list(args), dict(kwargs), dict(canvas or {}))
    except Exception as error:
        raise Refused(f"The message cannot be decoded: {error!r}", code="undecodable_message") from None
    headers = message.headers | {"id": job.task_id}
    if job.id != job.run_id:  # `jobs retry` runs the task alone, and its old chain or chord stays as it ended
        headers = {name: value for name, value in headers.items() if name not in _NOT_IN_A_SUCCESSOR}
        payload, message.properties["correlation_id"] = (*payload[:2], {}), job.task_id
    redelivered = job.attempt > 1 or job.error is not None
    delivery_info = message.delivery_info | {"priority": message.properties.get("priority"), "redelivered": redelivered}
    serializer = serialization.registry.type_to_name[message.content_type]
    return Delivery(headers, payload, message.properties, delivery_info, serializer, attempt.owner.node)


def following(attempt: ActiveAttempt, task: Any, serializer: str, at_once: bool) -> Running:
    return Running(attempt.job, serializer, Writes(name_of(task.app)), at_once, attempt=attempt, task=task)


def run_task(task: Any, run: Run) -> Outcome:
    attempt = run._attempt
    if _is_revoked(task.app, attempt.job):
        attempt.owner.control.run(transitions.REQUEST_CANCEL, id=attempt.job.id, by=BY_REVOKE)
        return CANCELLED
    delivery = deliver(task.app, attempt)
    _limit_time(attempt, task, delivery.headers.get("timelimit") or (None, None))
    _announce(task, delivery)
    args, kwargs, _ = delivery.payload
    with following(attempt, task, delivery.serializer, at_once=False) as running:
        try:
            _, info, seconds, shown = _tracer(task, delivery.hostname)(
                attempt.job.task_id, args, kwargs, delivery.as_dict()
            )
            state, error = (info.state, info.retval) if info else (states.SUCCESS, None)
        except Reject as rejection:  # from one of the task's hooks
            state, error = states.REJECTED, rejection
        running.is_following = True
        if state == states.SUCCESS:
            outcome = _completed(state, "task-succeeded", result=shown or "", runtime=seconds)
        else:
            if not running.keeps_writes(state):
                attempt.close_transaction()
            outcome = _without_success(task, delivery, state, error)
    followers = running.followers
    return replace(outcome, writes=followers.statements(), calls=followers.calls) if outcome.state.ended else outcome


def _without_success(task: Any, delivery: Delivery, state: str, error: Any) -> Outcome:
    if state == states.RETRY:
        note = describe(state, f"Did not succeed. {error}")["detail"]
        retried = _completed(state, "task-retried", exception=safe_repr(error.exc))
        return replace(retried, result=json_limits.encode({"state": state, "note": note}, "result"))
    if state == states.IGNORED:
        return _completed(state, None)
    if state == states.REJECTED:
        if error.requeue:
            return _REQUEUED
        delivery.as_request(task).on_failure(exception_info(error), return_ok=True)
        end_what_waits(task, delivery.as_dict(), error)
    return failure(error)


def end_what_waits(task: Any, request: dict[str, Any], error: Exception) -> None:
    """Gives the task, the rest of its chain and its chord an outcome, without users' code. Doing so twice is harmless.

    Celery leaves some failures to the broker, and lets a revoked link leave its chain and its chord waiting.
    """
    ignored = task.ignore_result if request.get("ignore_result") is None else request["ignore_result"]
    task.backend.mark_as_failure(
        request["id"],
        error,
        request=Context(request),
        store_result=not ignored or task.store_errors_even_if_ignored,
        call_errbacks=False,
        state=states.REVOKED if isinstance(error, TaskRevokedError) else states.FAILURE,
    )


def _completed(state: str, event: str | None, **details: Any) -> Outcome:
    """A completed job's outcome, which names only the task's state. The task's own result is in the backend."""
    return Outcome(JobState.COMPLETED, result=f'{{"state":"{state}"}}', event=(event, details))


def exception_info(error: BaseException) -> Any:
    try:
        raise error
    except BaseException:
        return ExceptionInfo(sys.exc_info())


def _is_revoked(app: Any, job: Started) -> bool:
    stamps = job.payload.get("stamps")
    return bool(job.cancelled_by or (stamps and is_revoked_by_stamp(app, stamps)))


def _limit_time(attempt: ActiveAttempt, task: Any, of_call: tuple[float | None, float | None]) -> None:
    hard, soft = of_call[0] or attempt.kind.spec.timeout, of_call[1] or attempt.kind.soft_timeout
    if hard == MAX_SECONDS and not soft:
        return
    runs_again = task.acks_late and not getattr(task, "acks_on_timeout", task.acks_on_failure_or_timeout)
    outcome = timed_out(hard) if runs_again else replace(timed_out(hard), state=JobState.FAILED)
    attempt.limit_time(hard, outcome, (soft, SoftTimeLimitExceeded) if soft else None)


def _announce(task: Any, delivery: Delivery) -> None:
    """Logs the task as received and sends `task_received`, as Celery's main process would."""
    if strategy.logger.isEnabledFor(logging.INFO):
        headers = delivery.headers
        context = {"id": headers["id"], "name": headers.get("shadow") or task.name, "eta": headers.get("eta")}
        context |= {"args": headers.get("argsrepr"), "kwargs": headers.get("kwargsrepr")}
        strategy.logger.info(trace.LOG_RECEIVED, context, extra={"data": context})
    if signals.task_received.receivers:
        signals.task_received.send(sender=task.app, request=delivery.as_request(task))


def _tracer(task: Any, hostname: str) -> Callable[..., Any]:
    """Celery's tracer for the task. It is built on first use, which is in the pool process."""
    if "_sirius_tasks_tracer" not in vars(task):
        _mark_own_code(task)
        task._sirius_tasks_tracer = trace.build_tracer(task.name, task, task.app.loader, hostname, app=task.app)
    tracer: Callable[..., Any] = task._sirius_tasks_tracer
    return tracer


def _mark_own_code(task: Any) -> None:
    """Gives the task a subclass that notes where its own code ends, and when that sends a retry or a replacement."""
    base, has_own_call = type(task), trace.task_has_custom(task, "__call__")
    trace._install_stack_protection()

    def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        running = TRACED.get()
        if not isinstance(running, Running) or running.task is not self or running.has_entered:
            return base.__call__(self, *args, **kwargs)
        running.has_entered = True
        return _run_own_code(running, partial(base.__call__, self) if has_own_call else self.run, args, kwargs)

    methods = {name: _sending_followers(getattr(base, name)) for name in ("retry", "on_replace")}
    task.__class__ = type(base.__name__, (base,), {"__call__": call, "__module__": base.__module__, **methods})


def _sending_followers(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def call(self: Any, *args: Any, **kwargs: Any) -> Any:
        running = TRACED.get()
        if not isinstance(running, Running) or running.is_following or self.request.id != running.job.task_id:
            return method(self, *args, **kwargs)
        running.is_following = True
        try:
            return method(self, *args, **kwargs)
        except Ignore:  # which is how `replace` ends the task
            running.is_replaced = True
            raise
        finally:
            running.is_following = False

    return call


def _run_own_code(running: Running, code: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Calls the task's body. An exception rolls its transaction back, before Celery calls hooks and callbacks.

    The one with which `replace` ends the task does not, since the task has done its part.
    """
    attempt, replaced = running.attempt, None
    try:
        if attempt.kind.atomic:
            attempt.open_transaction()
        try:
            returned = code(*args, **kwargs)
        except Ignore as error:
            if not running.is_replaced:
                raise
            returned, replaced = None, error
        if attempt.transaction or replaced:
            running.expect_success()
        if attempt.mistake:
            raise attempt.mistake
        if attempt.transaction:
            attempt.transaction.check()  # raises now what the commit would, which fails the task and not only its job
    except Exception as error:
        is_lost = attempt.kind.atomic and attempt.transaction and attempt.transaction.is_lost
        running.roll_back()
        if is_lost:  # the error is only what that looks like to the task, which has had no effect and runs again
            attempt.abort(WORKER_LOST)
        # It has had no effect, so it can wait for the database.
        if isinstance(error, NotTheJobsFault) and (attempt.kind.atomic or running.task.name == JOIN_TASK):
            attempt.abort(from_exception(error))
        raise
    finally:
        running.is_following = True
        attempt.end_soft_limit()
        if inside := current.INSIDE.get():
            inside.atomic = attempt.transaction is not None and inside.atomic  # for what its hooks call
    if replaced:
        raise replaced
    return returned
