"""The payloads of the catalog's job kinds, and the bodies of its API."""

from typing import Any

from marshmallow import Schema, ValidationError, fields, validate, validates_schema

from sirius_tasks.schemas.choices import one_of
from sirius_tasks.schemas.storage import DETECTION_TYPES, SEVERITIES

MAX_GENERATION = 2**31 - 1
MAX_EVERY_SECONDS = 366 * 86400
MAX_LINKS = 200


def _name(length: int = 500, **options: Any) -> fields.String:
    one_line = validate.Regexp(r"^[^\x00-\x1f\x7f\ud800-\udfff]*\Z", error="Must not hold control characters.")
    return fields.String(validate=[validate.Length(1, length), one_line], **options)


def _flag(description: str) -> fields.Boolean:
    return fields.Boolean(load_default=False, metadata={"description": description})


class AuditSchema(Schema):
    pass


class _ChangeSchema(Schema):
    dry_run = _flag("Report the change, and write nothing.")


class UploadSchema(_ChangeSchema):
    content = fields.String(
        metadata={"description": "One template's YAML. Larger or several templates go as an input."}
    )
    detection_type = fields.String(load_default="agent", validate=one_of(DETECTION_TYPES))


class DeleteSchema(_ChangeSchema):
    id = _name(1000, required=True)


class SyncSchema(_ChangeSchema):
    url = _name(metadata={"description": "A git URL. Without one, the files go as an input."})
    branch = _name(250, allow_none=True)
    name = _name(metadata={"description": "The source's name, by default its URL."})
    overwrite = _flag("Take the source's version of entries that others edited, deleted or own.")
    every = fields.Integer(
        strict=True,
        validate=validate.Range(0, MAX_EVERY_SECONDS),
        metadata={"description": "Sync again every so many seconds. 0 ends the schedule."},
    )
    links = fields.List(
        fields.String(),
        validate=validate.Length(max=MAX_LINKS),
        metadata={"description": "Links that were left out of the input. They are reported as rejected."},
    )
    scheduled = _flag("Set by the source's schedule.")

    @validates_schema
    def _only_a_url_has_a_branch_or_schedule(self, data: dict[str, Any], **_: Any) -> None:
        for name in ("every", "branch"):
            if data.get(name) and "url" not in data:
                raise ValidationError("Only a git URL can have this: the workers can't read your folder again.", name)


class RollbackSchema(_ChangeSchema):
    generation = fields.Integer(strict=True, validate=validate.Range(1, MAX_GENERATION))
    overwrite = _flag("Also remove what others have written since.")


class RemoveSourceSchema(_ChangeSchema):
    name = _name(required=True)
    keep_entries = _flag("Forget the source, and leave its entries in the catalog.")


class NotifySchema(Schema):
    template_id = _name(1000, allow_none=True)
    generation = fields.Integer(
        strict=True,
        validate=validate.Range(1, MAX_GENERATION),
        metadata={"description": "Set by the change that is announced."},
    )


class _FilterSchema(Schema):
    search = fields.String(metadata={"description": "Words to find in id, name, description, author and tags."})
    tag = fields.String()
    source = fields.String()


class TemplateFilterSchema(_FilterSchema):
    severity = fields.String(validate=one_of(SEVERITIES))
    platform = fields.String()
    type = fields.String()
    custom = fields.Boolean()


class ScriptFilterSchema(_FilterSchema):
    protocol = fields.String()


class HistoryQuerySchema(Schema):
    before = fields.Integer(validate=validate.Range(1, MAX_GENERATION))
    limit = fields.Integer(load_default=100, validate=validate.Range(1, 10_000))


class _EntrySchema(Schema):
    id = fields.String()
    name = fields.String()
    description = fields.String()
    author = fields.String()
    tags = fields.List(fields.String())
    checksum = fields.String()
    source = fields.String(allow_none=True)
    edited = fields.Boolean(metadata={"description": "Someone changed it after its source gave it."})
    content = fields.String(metadata={"description": "Left out of lists."})


class TemplateEntrySchema(_EntrySchema):
    type = fields.String()
    severity = fields.String()
    version = fields.String()
    platforms = fields.List(fields.String())
    detection_type = fields.String()
    vulnerability_ids = fields.List(fields.String())
    size = fields.Integer()
    created = fields.String()
    updated = fields.String()
    is_custom = fields.Boolean()
    shadows_standard = fields.Boolean()


class ScriptEntryViewSchema(_EntrySchema):
    path = fields.String()
    protocol = fields.String()
    updated_at = fields.Integer()


class UnreadableSchema(Schema):
    key = fields.String()
    reason = fields.String()


class _WithUnreadableSchema(Schema):
    unreadable = fields.List(fields.Nested(UnreadableSchema))


class TemplateListSchema(_WithUnreadableSchema):
    entries = fields.List(fields.Nested(TemplateEntrySchema))


class ScriptListSchema(_WithUnreadableSchema):
    entries = fields.List(fields.Nested(ScriptEntryViewSchema))


class ScriptExportSchema(_WithUnreadableSchema):
    scripts = fields.Dict(keys=fields.String(), values=fields.String())


class GenerationSchema(Schema):
    id = fields.Integer()
    generation = fields.Integer()
    action = fields.String()
    source = fields.String(allow_none=True)
    client = fields.String()
    job_id = fields.UUID()
    added = fields.Integer()
    updated = fields.Integer()
    removed = fields.Integer()
    created_at = fields.DateTime()


class KeptSchema(Schema):
    id = fields.String()
    reason = fields.String()


class CatalogSourceSchema(Schema):
    id = fields.String()
    catalog = fields.String()
    name = fields.String()
    url = fields.String(allow_none=True)
    branch = fields.String(allow_none=True)
    commit = fields.String(allow_none=True)
    every = fields.Integer(allow_none=True)
    entries = fields.Integer()
    kept = fields.List(fields.Nested(KeptSchema))
    rejected = fields.Integer()
    synced_at = fields.DateTime()


class RejectedFileSchema(Schema):
    path = fields.String()
    line = fields.Integer(allow_none=True)
    reason = fields.String()


class ChangeReportSchema(Schema):
    catalog = fields.String()
    action = fields.String()
    source = fields.String(allow_none=True)
    dry_run = fields.Boolean()
    generation = fields.Integer()
    added = fields.Integer()
    updated = fields.Integer()
    removed = fields.Integer()
    unchanged = fields.Integer()
    kept = fields.List(fields.Nested(KeptSchema))
    rejected = fields.List(fields.Nested(RejectedFileSchema))
    changes = fields.Dict(keys=fields.String(), values=fields.List(fields.String()))
