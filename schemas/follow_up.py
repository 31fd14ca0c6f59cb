"""The API's requests and responses for the lists across projects."""

from collections.abc import Mapping
from typing import Any

from marshmallow import Schema, fields, post_load
from msgspec import Struct

from sirius_tasks.schemas.evidence import (
    MAX_PAGE,
    Duration,
    FindingQuerySchema,
    ScanFindingSchema,
    Word,
    check_project,
    name_field,
    number_field,
)
from sirius_tasks.schemas.evidence_enums import DecisionStatus, Severity, TriageState
from sirius_tasks.schemas.scanner import MAX_NAME


class DecisionFilter(Struct, frozen=True, kw_only=True):
    project: str | None = None
    status: tuple[DecisionStatus, ...] = (DecisionStatus.STANDING,)
    state: tuple[TriageState, ...] = ()
    author: str | None = None
    expires_within: str | None = None  # a duration


class AllFindingsQuerySchema(FindingQuerySchema):
    class Meta:
        exclude = ("revision",)

    project = fields.String(validate=check_project)
    cursor = name_field(MAX_NAME + 30)


class ProjectFindingSchema(ScanFindingSchema):
    project = fields.String()
    ref = fields.String(allow_none=True)


class ProjectFindingPageSchema(Schema):
    items = fields.List(fields.Nested(ProjectFindingSchema))
    notes = fields.List(fields.String(), metadata={"description": "Why the list may lack something."})
    next_cursor = fields.String(allow_none=True)


class DecisionFilterSchema(Schema):
    project = fields.String(validate=check_project)
    status = fields.List(Word(DecisionStatus), metadata={"description": "By default, standing."})
    state = fields.List(Word(TriageState))
    author = name_field()
    expires_within = Duration(metadata={"description": "Such as 14d. The list is then in order of expiry."})

    @post_load
    def _make(self, data: dict[str, Any], **_: Any) -> Mapping[str, Any]:
        """Gathers the filter's parameters under `where`."""
        given = {name: data.pop(name) for name in DecisionFilter.__struct_fields__ if name in data}
        where: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value for name, value in given.items()
        }
        return data | {"where": DecisionFilter(**where)}


class DecisionQuerySchema(DecisionFilterSchema):
    cursor = name_field()
    limit = number_field(1, MAX_PAGE, load_default=100)


class DecisionSchema(Schema):
    id = fields.Integer()
    project = fields.String()
    finding = fields.String(metadata={"description": "The one that it was given for. It may have been deleted since."})
    state = Word(TriageState)
    status = Word(DecisionStatus)
    author = fields.String()
    reason = fields.String(allow_none=True)
    decided_at = fields.DateTime()
    until = fields.DateTime(allow_none=True)
    severity = Word(Severity)
    tool = fields.String(allow_none=True)
    rule = fields.String(allow_none=True)
    path = fields.String(allow_none=True)
    line = fields.Integer(allow_none=True)
    ref = fields.String(allow_none=True)
    scan = fields.UUID()
    tracked = fields.String()
    on_main = fields.String(allow_none=True, metadata={"description": "Its id in the main ref's newest scan."})


class DecisionPageSchema(Schema):
    items = fields.List(fields.Nested(DecisionSchema))
    next_cursor = fields.String(allow_none=True)
