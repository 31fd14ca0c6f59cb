"""A finding in the API's responses, with its history and the advice on it."""

from marshmallow import Schema, fields, validate

from sirius_tasks.schemas.api_fields import MAX_REASON, Word, many_of, prose_field, texts_field
from sirius_tasks.schemas.evidence_enums import (
    MarkStatus,
    Severity,
    TriageState,
)


class AdviceSchema(Schema):
    summary = fields.String(required=True, validate=validate.Length(1, MAX_REASON))
    remediation = prose_field(16_000, allow_none=True)
    suggested_state = Word(TriageState, allow_none=True)
    confidence = fields.Float(validate=validate.Range(0, 1), allow_none=True)
    advisor = fields.String(dump_only=True)
    at = fields.DateTime(dump_only=True)


class FindingLocationSchema(Schema):
    path = fields.String(allow_none=True)
    line = fields.Integer(allow_none=True)
    end_line = fields.Integer(allow_none=True)
    column = fields.Integer(allow_none=True)


class FindingPackageSchema(Schema):
    purl = fields.String(allow_none=True)
    name = fields.String()
    version = fields.String(allow_none=True)
    fixed = fields.String(allow_none=True, metadata={"description": "The first version without the flaw."})


class ScanFindingSchema(Schema):
    id = fields.String()
    scan = fields.UUID()
    revision = fields.Integer()
    tool = fields.String()
    rule = fields.String()
    severity = Word(Severity)
    severity_source = fields.String()
    secret = fields.Boolean()
    path = fields.String(allow_none=True)
    line = fields.Integer(allow_none=True)
    end_line = fields.Integer(allow_none=True)
    column = fields.Integer(allow_none=True)
    message = fields.String()
    snippet = fields.String(allow_none=True)
    fingerprint = fields.String()
    cwe = texts_field()
    cve = texts_field()
    help = fields.String(allow_none=True)
    help_url = fields.String(allow_none=True)
    truncated = fields.Boolean()
    state = Word(TriageState)
    reason = fields.String(allow_none=True)
    triaged_by = fields.String(allow_none=True)
    triaged_at = fields.DateTime(allow_none=True)
    until = fields.DateTime(allow_none=True, metadata={"description": "When its state expires, and it counts again."})
    lapse = fields.String(allow_none=True, metadata={"description": "Which lines made its decision or mark lapse."})
    suppressed = fields.Boolean()
    excluded = fields.String(allow_none=True, metadata={"description": "The reason of the exclusion that matched."})
    new = fields.Boolean(allow_none=True)
    counting = fields.Boolean()
    other_locations = many_of(FindingLocationSchema)
    package = fields.Nested(FindingPackageSchema, allow_none=True)
    aliases = texts_field()
    host = fields.String(allow_none=True, metadata={"description": "The name under which the host was scanned."})
    commit = fields.String(allow_none=True, metadata={"description": "The commit that added a secret."})
    archive = fields.String(allow_none=True, metadata={"description": "The file that a secret was unpacked from."})
    mark = Word(MarkStatus, allow_none=True, metadata={"description": "What became of its inline mark, if it has one."})
    tracked = fields.String(metadata={"description": "The same in every scan that has this finding."})


class FindingPageSchema(Schema):
    items = many_of(ScanFindingSchema)
    revision = fields.Integer()
    notes = fields.List(fields.String(), metadata={"description": "Why the list may lack something."})
    next_cursor = fields.String(allow_none=True)


class FindingChangeSchema(Schema):
    finding = fields.String()
    revision = fields.Integer()
    action = fields.String()
    old_state = fields.String()
    state = fields.String(allow_none=True)
    reason = fields.String(allow_none=True)
    actor = fields.String()
    at = fields.DateTime()
    detail = fields.Dict(allow_none=True)
    until = fields.DateTime(allow_none=True)


class SightingSchema(Schema):
    scan = fields.UUID()
    number = fields.Integer()
    commit = fields.String(allow_none=True)
    at = fields.DateTime()


class FindingDetailSchema(ScanFindingSchema):
    project = fields.String()
    ref = fields.String(allow_none=True)
    collection_revision = fields.Integer()
    first_seen = fields.Nested(SightingSchema)
    last_seen = fields.Nested(SightingSchema)
    times_seen = fields.Integer()
    changes = many_of(FindingChangeSchema)
    advice = fields.Nested(AdviceSchema, allow_none=True)
