"""The job schemas that need the engine's states or redaction, which the schemas package may not import."""

from typing import Any

from marshmallow import fields, post_dump

from sirius_tasks.core.redaction import redact_structure
from sirius_tasks.jobs import STATES
from sirius_tasks.schemas import api
from sirius_tasks.schemas.choices import one_of
from sirius_tasks.web.auth import principal


class JobSchema(api.JobSchema):
    state = fields.String(validate=one_of(STATES))

    @post_dump
    def _redact(self, job: dict[str, Any], **_: Any) -> dict[str, Any]:
        # Every token with `read` sees these. A payload may hold a git URL with a password, and a result a signed URL.
        caller = principal()
        if caller.name != job["client"] and not caller.has("admin"):
            job["result"] = redact_structure(job["result"])
        return job | {"payload": redact_structure(job["payload"])}


class JobQuerySchema(api.JobQuerySchema):
    states = fields.List(fields.String(validate=one_of(STATES)), data_key="state")
