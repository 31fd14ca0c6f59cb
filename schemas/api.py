"""The bodies of the HTTP API for errors, tokens and jobs."""

from typing import Any

from marshmallow import Schema, fields, validate

from sirius_tasks.schemas.evidence import check_project
from sirius_tasks.schemas.jobs import SubmitOptions

MAX_JOBS = 1000
MAX_WAIT_SECONDS = 60


class ProblemSchema(Schema):
    title = fields.String()
    status = fields.Integer()
    code = fields.String(metadata={"description": "Stable, for programs."})
    detail = fields.String(metadata={"description": "The cause and the next step, for people."})


class TokenSchema(Schema):
    name = fields.String(required=True)
    scopes = fields.List(fields.String(), required=True)
    project = fields.String(load_default=None, validate=check_project)
    created_at = fields.DateTime(dump_only=True)
    revoked_at = fields.DateTime(dump_only=True, allow_none=True)


class CreatedTokenSchema(TokenSchema):
    token = fields.String()


class SignInLinkSchema(Schema):
    path = fields.String(metadata={"description": "Append it to the server's address. It works once."})
    expires_in = fields.Integer(metadata={"description": "Seconds."})


class InputSchema(Schema):
    id = fields.UUID()


class JobRequestSchema(SubmitOptions):
    kind = fields.String(required=True)
    payload = fields.Dict(load_default=None)
    input = fields.UUID(load_default=None, metadata={"description": "The id that POST /v1/inputs gave."})


class JobQuerySchema(Schema):
    kinds = fields.List(fields.String(), data_key="kind")
    client = fields.String()
    before = fields.UUID(metadata={"description": "The last job of the previous page."})
    limit = fields.Integer(load_default=100, validate=validate.Range(1, MAX_JOBS))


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
    state = fields.String()
    attempt = fields.Integer()
    max_attempts = fields.Integer(allow_none=True)
    revision = fields.Integer()
    client = fields.String()
    key = fields.String(allow_none=True)
    run_id = fields.UUID()
    retry_of = fields.UUID(allow_none=True)
    priority = fields.Integer()
    concurrency_key = fields.String(allow_none=True)
    payload = fields.Dict(metadata={"description": "As submitted, with secrets redacted."})
    has_input = fields.Boolean()
    protected = fields.Boolean(metadata={"description": "Past the boundary after which it cannot be cancelled."})
    progress = fields.Dict(allow_none=True)
    result: fields.Field[Any] = fields.Raw(allow_none=True)
    error = fields.Nested(JobErrorSchema, allow_none=True)
    worker = fields.String(allow_none=True)
    created_at = fields.DateTime()
    run_at = fields.DateTime()
    started_at = fields.DateTime(allow_none=True)
    ended_at = fields.DateTime(allow_none=True)
    deadline_at = fields.DateTime(allow_none=True)


class AttemptSchema(Schema):
    number = fields.Integer()
    worker = fields.String(allow_none=True)
    started_at = fields.DateTime(allow_none=True)
    ended_at = fields.DateTime(allow_none=True)
    outcome = fields.String()
    error = fields.Nested(JobErrorSchema, allow_none=True)
