"""Asking the advisor: the API's request, and the payload of its job."""

from collections.abc import Mapping
from typing import Any

from marshmallow import Schema, ValidationError, fields, validate, validates_schema

from sirius_tasks.schemas.evidence import FindingFilterSchema, check_project

MAX_ASKED = 1000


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
