"""A scan's gate in the API's responses."""

from marshmallow import Schema, fields

from sirius_tasks.schemas.api_fields import Word
from sirius_tasks.schemas.evidence_enums import GateStatus


class GateChangeSchema(Schema):
    status = Word(GateStatus)
    at = fields.DateTime()
    cause = fields.String()


class GateSchema(Schema):
    status = Word(GateStatus)
    reasons = fields.List(fields.String())
    notes = fields.List(fields.String())
    first = fields.String(allow_none=True, metadata={"description": "Its first verdict, if today's is another."})
    history = fields.List(fields.Nested(GateChangeSchema), metadata={"description": "Its verdicts, oldest first."})
