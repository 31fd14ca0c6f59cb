"""The bodies of the HTTP API for errors, tokens and jobs."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any

from marshmallow import Schema, fields, validate

from sirius_tasks.schemas.api_fields import check_name, check_project
from sirius_tasks.schemas.choices import one_of
from sirius_tasks.schemas.job_state import JobState
from sirius_tasks.schemas.jobs import MAX_DEPENDENCIES, OnFailure, SubmitOptions, WaitsFor

MAX_JOBS = 1000
MAX_WAIT_SECONDS = 60
MAX_REASON_LENGTH = 1000

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}
_SPAN = re.compile(r"([0-9]{1,5}) ?([smhd]|(?:sec|second|min|minute|hour|day)s?)(?: ago)?")


class ProblemSchema(Schema):
    title = fields.String()
    status = fields.Integer()
    code = fields.String(metadata={"description": "Stable, for programs."})
    detail = fields.String(metadata={"description": "The cause and the next step, for people."})


class TokenSchema(Schema):
    name = fields.String(required=True)
    scopes = fields.List(fields.String(), required=True)
    project = fields.String(load_default=None, validate=check_project)
    refs = fields.List(
        fields.String(validate=[check_name, validate.Length(max=256)]),
        load_default=list,
        validate=validate.Length(max=100),
        metadata={"description": "The refs that it is bound to, such as pr/*."},
    )
    created_at = fields.DateTime(dump_only=True)
    revoked_at = fields.DateTime(dump_only=True, allow_none=True)


class CreatedTokenSchema(TokenSchema):
    token = fields.String()


class SignInLinkSchema(Schema):
    path = fields.String(metadata={"description": "Append it to the server's address. It works once."})
    expires_in = fields.Integer(metadata={"description": "Seconds."})


class InputSchema(Schema):
    id = fields.UUID()


class _SubmitRequest(SubmitOptions):
    kind = fields.String(required=True)
    after = fields.List(
        fields.String(),
        load_default=None,
        metadata={"description": f"The ids of up to {MAX_DEPENDENCIES:,} jobs that must complete first."},
    )
    on_failure = fields.String(load_default=None, validate=one_of(tuple(OnFailure)))


class JobRequestSchema(_SubmitRequest):
    payload = fields.Dict(load_default=None)
    input = fields.UUID(load_default=None, metadata={"description": "The id that POST /v1/inputs gave."})


class BatchRequestSchema(_SubmitRequest):
    payloads = fields.List(fields.Dict(), required=True, validate=validate.Length(max=MAX_DEPENDENCIES))


class BatchSchema(Schema):
    ids = fields.List(fields.UUID(), metadata={"description": "In the order of the payloads."})


class Since(fields.AwareDateTime):
    """A time with its zone, a date in UTC, or a span back from now such as 90m or 2 hours."""

    def _deserialize(self, value: Any, *arguments: Any, **options: Any) -> datetime:
        if isinstance(value, str) and (span := _SPAN.fullmatch(value.lower())):
            return datetime.now(UTC) - timedelta(**{_UNITS[span[2][0]]: int(span[1])})
        if isinstance(value, str):
            value = f"{value}T00:00Z" if len(value) == len("2030-01-31") else value.replace(" UTC", "Z")
        return super()._deserialize(value, *arguments, **options)


# An empty text, as from a shell variable that is not set, must not pass for a filter.
_GIVEN = validate.Regexp(r"\s*\S", error="Must not be empty.")
_SINCE_HELP = "Give a time such as 2030-01-31T08:00Z, a date, or a span such as 30m, 2h or 1d."


class JobFilterSchema(Schema):
    kinds = fields.List(fields.String(), data_key="kind")
    states = fields.List(fields.String(validate=one_of(JobState)), data_key="state")
    client = fields.String()
    since = Since(
        error_messages={"invalid": _SINCE_HELP, "invalid_awareness": _SINCE_HELP},
        metadata={"description": f"Submitted or ended since then. {_SINCE_HELP}"},
    )
    error = fields.String(validate=_GIVEN, metadata={"description": "The error's code, or a part of its detail."})
    key = fields.String(validate=_GIVEN, metadata={"description": "An idempotency key, or the key of a batch."})
    id_end = fields.String(
        data_key="id",
        validate=_GIVEN,
        metadata={"description": "A job's id, its last 8 characters or more, or Celery's id of an adopted task."},
    )
    unretried = fields.Boolean(metadata={"description": "Failed or cancelled, and without a successor."})
    due = fields.String(
        validate=one_of(("now", "later")), metadata={"description": "Could start now, or has a later start time."}
    )


class JobQuerySchema(JobFilterSchema):
    before = fields.UUID(metadata={"description": "The last job of the previous page."})
    limit = fields.Integer(load_default=100, validate=validate.Range(1, MAX_JOBS))


class BulkRequestSchema(JobFilterSchema):
    limit = fields.Integer(validate=validate.Range(1, 2**31), metadata={"description": "Only the newest so many."})
    dry_run = fields.Boolean(load_default=False)


class SkippedJobSchema(Schema):
    id = fields.UUID()
    code = fields.String()
    detail = fields.String()


class BulkResultSchema(Schema):
    matched = fields.Integer()
    kinds = fields.Dict(fields.String(), fields.Integer(), metadata={"description": "How many of each kind matched."})
    changed = fields.Integer(metadata={"description": "How many were retried or cancelled. 0 in a dry run."})
    skipped = fields.Integer()
    skipped_examples = fields.List(fields.Nested(SkippedJobSchema))


class DependencyQuerySchema(Schema):
    skip = fields.Integer(load_default=0, validate=validate.Range(0, MAX_DEPENDENCIES))
    limit = fields.Integer(load_default=100, validate=validate.Range(1, MAX_JOBS))


class DependencySchema(Schema):
    id = fields.UUID()
    kind = fields.String()
    state = fields.String(validate=one_of(JobState))


class PauseSchema(Schema):
    reason = fields.String(load_default="", validate=validate.Length(max=MAX_REASON_LENGTH))
    paused_by = fields.String(dump_only=True)
    paused_at = fields.DateTime(dump_only=True)


class LimitSchema(Schema):
    name = fields.String()
    count = fields.Integer()
    for_each_key = fields.Boolean()
    held = fields.Integer(metadata={"description": "How many jobs under it hold a lease now, over all keys."})


class RateSchema(Schema):
    name = fields.String()
    count = fields.Integer()
    seconds = fields.Float()
    left = fields.Integer(metadata={"description": "How many starts it allows now."})


class KindSchema(Schema):
    name = fields.String()
    queue = fields.String()
    scope = fields.String()
    limit = fields.Nested(LimitSchema, allow_none=True)
    rate = fields.Nested(RateSchema, allow_none=True)
    pause = fields.Nested(PauseSchema, allow_none=True)


class WaitingSchema(Schema):
    reason = fields.String(validate=one_of(tuple(WaitsFor)))
    detail = fields.String()
    job = fields.UUID(allow_none=True, metadata={"description": "The job that holds the key, or a dependency."})


class WaitSchema(Schema):
    wait = fields.Float(
        load_default=0,
        validate=validate.Range(0),
        metadata={"description": f"Seconds; more than {MAX_WAIT_SECONDS} count as that."},
    )


class JobErrorSchema(Schema):
    code = fields.String()
    detail = fields.String()
    refused = fields.Boolean(metadata={"description": "The input was at fault."})


class JobSchema(Schema):
    id = fields.UUID()
    kind = fields.String()
    state = fields.String(validate=one_of(JobState))
    attempt = fields.Integer()
    max_attempts = fields.Integer(allow_none=True)
    revision = fields.Integer()
    client = fields.String()
    key = fields.String(allow_none=True)
    run_id = fields.UUID()
    retry_of = fields.UUID(allow_none=True)
    successor = fields.UUID(allow_none=True, metadata={"description": "The job that a retry made of this one."})
    waiting = fields.Nested(WaitingSchema, allow_none=True, metadata={"description": "Why a queued job waits."})
    project = fields.String(allow_none=True)
    priority = fields.Integer()
    concurrency_key = fields.String(allow_none=True)
    payload = fields.Dict(metadata={"description": "As submitted, with secrets redacted."})
    has_input = fields.Boolean()
    protected = fields.Boolean(metadata={"description": "Past the boundary after which it cannot be cancelled."})
    irreversible = fields.String(allow_none=True, metadata={"description": "What a cancel does not undo."})
    progress = fields.Dict(allow_none=True)
    result: fields.Field[Any] = fields.Raw(allow_none=True)
    error = fields.Nested(JobErrorSchema, allow_none=True)
    worker = fields.String(allow_none=True)
    created_at = fields.DateTime()
    run_at = fields.DateTime()
    started_at = fields.DateTime(allow_none=True)
    ended_at = fields.DateTime(allow_none=True)
    deadline_at = fields.DateTime(allow_none=True)
    cancelled_by = fields.String(allow_none=True, metadata={"description": "Who or what asked for the cancel."})
    app = fields.String(metadata={"description": "The adopted Celery app whose task it is. Empty for a kind's job."})
    queue = fields.String(metadata={"description": "Of an adopted task."})
    task_id = fields.String(allow_none=True, metadata={"description": "Celery's id of an adopted task."})


class AttemptSchema(Schema):
    number = fields.Integer()
    worker = fields.String(allow_none=True)
    started_at = fields.DateTime(allow_none=True)
    ended_at = fields.DateTime(allow_none=True)
    outcome = fields.String()
    error = fields.Nested(JobErrorSchema, allow_none=True)
    traceback = fields.String(allow_none=True)
    log = fields.String(allow_none=True, metadata={"description": "The last lines that a failed attempt logged."})
