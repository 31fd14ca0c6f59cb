"""The API's requests and responses for the lists across projects, and for asking the advisor."""

from collections.abc import Mapping
from typing import Any

from marshmallow import Schema, ValidationError, fields, post_load, validate, validates_schema
from msgspec import Struct

from sirius_tasks.schemas.api_fields import (
    MAX_PAGE,
    Duration,
    Word,
    check_project,
    name_field,
    number_field,
    with_tuples,
)
from sirius_tasks.schemas.evidence_enums import DecisionStatus, OnMain, Severity, TriageState
from sirius_tasks.schemas.finding_queries import FindingFilterSchema, FindingQuerySchema
from sirius_tasks.schemas.findings import ScanFindingSchema
from sirius_tasks.schemas.scanner_fields import MAX_NAME

MAX_ASKED = 1000  # findings in one request to the advisor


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
    advisory = fields.String(
        allow_none=True,
        metadata={"description": "What was searched for, if it is an advisory that affects components."},
    )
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
        return data | {"where": DecisionFilter(**with_tuples(given))}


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
    requested_by = fields.String(allow_none=True, metadata={"description": "If the author approved a request."})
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
    main_status = Word(OnMain, metadata={"description": "What the finding is in that scan."})
    main_note = fields.String(allow_none=True, metadata={"description": "Why it counts there, or why that is unknown."})
    refs = fields.List(fields.String(), metadata={"description": "The patterns of the refs it holds on. None: all."})
    ended_by = fields.String(allow_none=True)
    ended_at = fields.DateTime(allow_none=True)
    ended_because = fields.String(allow_none=True)


class DecisionPageSchema(Schema):
    items = fields.List(fields.Nested(DecisionSchema))
    next_cursor = fields.String(allow_none=True)


def _ids(**options: Any) -> fields.List[str]:
    count = validate.Length(1, MAX_ASKED, error=f"Give from 1 to {MAX_ASKED:,} findings.")
    return fields.List(fields.String(validate=validate.Length(max=30)), validate=count, **options)


class AdviceRequestSchema(Schema):
    """Either `ids`, or `scan` with or without a filter."""

    ids = _ids()
    scan = fields.String(validate=validate.Length(1, 100))
    where = fields.Nested(FindingFilterSchema, data_key="filter")

    @validates_schema
    def _one_choice(self, data: Mapping[str, Any], **_: Any) -> None:
        if ("ids" in data) == ("scan" in data) or {"ids", "where"} <= data.keys():
            raise ValidationError("Give either ids, or scan with a filter.")


class AskPayloadSchema(Schema):
    project = fields.String(required=True, validate=check_project)
    ids = _ids(required=True)
