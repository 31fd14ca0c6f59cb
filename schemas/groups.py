"""A group of findings in the API's responses."""

from marshmallow import Schema, fields

from sirius_tasks.schemas.api_fields import Word
from sirius_tasks.schemas.evidence_enums import Severity


class FindingGroupSchema(Schema):
    """Only a group by fix has the fields from `fix` on."""

    name = fields.String(allow_none=True)
    severity = Word(Severity)
    findings = fields.Integer()
    counting = fields.Integer()
    message = fields.String()
    fix = fields.String(metadata={"description": "Its worst finding's id, which names it in the filter `fix`."})
    blocking = fields.Boolean(metadata={"description": "It has a counting finding that is past the policy's limit."})
    remedy = fields.String(allow_none=True)
    lapse = fields.String(allow_none=True, metadata={"description": "Which lines made a decision or a mark lapse."})
    help_url = fields.String(allow_none=True)
    path = fields.String(allow_none=True, metadata={"description": "In the tree, from the repository's root."})
    line = fields.Integer(allow_none=True)
    end_line = fields.Integer(allow_none=True)
    package = fields.String(allow_none=True)
    secret = fields.Boolean()
    rules = fields.List(fields.String())
    tools = fields.List(fields.String())
    ids = fields.List(fields.String(), metadata={"description": "Those of its 200 worst findings."})
