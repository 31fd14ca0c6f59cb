"""The job schemas that need the engine's states or redaction, which the schemas package may not import."""

from typing import Any

from marshmallow import fields, post_dump, validate

from sirius_tasks.core.redaction import redact_structure
from sirius_tasks.jobs import STATES
from sirius_tasks.schemas import api


class JobSchema(api.JobSchema):
    state = fields.String(validate=validate.OneOf(STATES))

    @post_dump
    def _redact_payload(self, job: dict[str, Any], **_: Any) -> dict[str, Any]:
        # Every token with `read` sees it, and it may hold a git URL with a password.
        return job | {"payload": redact_structure(job["payload"])}


class JobQuerySchema(api.JobQuerySchema):
    states = fields.List(fields.String(validate=validate.OneOf(STATES)), data_key="state")
