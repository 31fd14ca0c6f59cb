"""One finding as the scanner hands it over: its shape, its limits and its place in a result."""

from collections.abc import Sequence
from typing import Annotated, Any

import msgspec
from marshmallow import ValidationError, fields, validate
from msgspec import Meta, Struct

from sirius_tasks.schemas.evidence_enums import Severity
from sirius_tasks.schemas.history import (
    COMMIT_ID,
    CommitId,
)
from sirius_tasks.schemas.scanner_fields import (
    MAX_NAME,
    MAX_PATH,
    MAX_POSITION,
    StrictFlag,
    StrictText,
    StructSchema,
    integer_field,
    list_field,
    matching_field,
    text_field,
)
from sirius_tasks.schemas.scanner_manifest import MAX_FINDINGS

MAX_FINDING_BYTES = 32 << 10
MAX_REFERENCES = 32
MAX_LOCATIONS = 1000
MAX_TRAITS = 20_000
MARKED = "suppressed"  # the reason under which a result with an inline mark is skipped
POLICY_SOURCE = "policy: "  # begins the severity_source of a finding that the policy rates

RANK = {severity: rank for rank, severity in enumerate(Severity)}  # 0 is the worst

_FINGERPRINT = r"\A[0-9a-f]{32}:[1-9][0-9]{0,6}\Z"
_HEX = r"\A[0-9a-f]*\Z"
_Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME)]
_Position = Annotated[int, Meta(ge=1, le=MAX_POSITION)]
_Path = Annotated[str, Meta(min_length=1, max_length=MAX_PATH)]
_References = Annotated[list[_Name], Meta(max_length=MAX_REFERENCES)]


class Location(Struct, frozen=True, forbid_unknown_fields=True, gc=False):
    path: _Path | None
    line: _Position | None
    end_line: _Position | None
    column: _Position | None


class Package(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, gc=False):
    purl: _Path | None = None
    name: _Path
    version: _Path | None = None
    fixed: _Path | None = None  # the first version without the flaw


class Extras(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """What only some findings have."""

    other_locations: Annotated[list[Location], Meta(max_length=MAX_LOCATIONS)] = []
    package: Package | None = None
    aliases: _References = []  # the advisory's other ids
    host: _Name | None = None  # the name under which a host was scanned
    commit: CommitId | None = None  # that added a secret
    archive: _Path | None = None  # the file of the tree that a secret was unpacked from


class Finding(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    ordinal: Annotated[int, Meta(ge=0, lt=MAX_FINDINGS)]  # its place in the result, from 0
    fingerprint: Annotated[str, Meta(pattern=_FINGERPRINT)]  # "<shared by identical findings>:<occurrence from 1>"
    tool: _Name
    rule: _Name
    severity: Severity
    severity_source: _Name  # what decided it, such as "rule property security-severity"
    secret: bool
    path: _Path | None  # under its tree's name if there are several
    line: _Position | None
    end_line: _Position | None
    column: _Position | None
    message: str
    snippet: str | None
    cwe: _References  # "CWE-79"
    cve: _References
    help: str | None
    help_url: str | None  # http or https
    truncated: bool
    extras: Extras | None = None
    marked: bool = False  # an inline mark suppresses it, so the summary counts it as skipped
    traits: Annotated[str, Meta(pattern=_HEX, max_length=MAX_TRAITS)] | None = None  # schemas.traits, encoded


def _optional(field: fields.Field[Any]) -> fields.Field[Any]:
    field.required = False
    return field


class LocationSchema(StructSchema):
    makes = Location
    path = text_field(1, MAX_PATH, nullable=True)
    line = integer_field(1, nullable=True)
    end_line = integer_field(1, nullable=True)
    column = integer_field(1, nullable=True)


class PackageSchema(StructSchema):
    makes = Package
    purl = _optional(text_field(1, MAX_PATH, nullable=True))
    name = text_field(1, MAX_PATH)
    version = _optional(text_field(1, MAX_PATH, nullable=True))
    fixed = _optional(text_field(1, MAX_PATH, nullable=True))


class ExtrasSchema(StructSchema):
    makes = Extras
    other_locations = _optional(list_field(fields.Nested(LocationSchema), MAX_LOCATIONS))
    package = fields.Nested(PackageSchema, allow_none=True)
    aliases = _optional(list_field(text_field(1, MAX_NAME), MAX_REFERENCES))
    host = _optional(text_field(1, MAX_NAME, nullable=True))
    commit = StrictText(allow_none=True, validate=validate.Regexp(COMMIT_ID))
    archive = _optional(text_field(1, MAX_PATH, nullable=True))


class FindingSchema(StructSchema):
    makes = Finding
    ordinal = integer_field(0, MAX_FINDINGS - 1)
    fingerprint = matching_field(_FINGERPRINT)
    tool = text_field(1, MAX_NAME)
    rule = text_field(1, MAX_NAME)
    severity = fields.Enum(Severity, by_value=True, required=True)
    severity_source = text_field(1, MAX_NAME)
    secret = StrictFlag(required=True)
    path = text_field(1, MAX_PATH, nullable=True)
    line = integer_field(1, nullable=True)
    end_line = integer_field(1, nullable=True)
    column = integer_field(1, nullable=True)
    message = text_field()
    snippet = text_field(nullable=True)
    cwe = list_field(text_field(1, MAX_NAME), MAX_REFERENCES)
    cve = list_field(text_field(1, MAX_NAME), MAX_REFERENCES)
    help = text_field(nullable=True)
    help_url = text_field(nullable=True)
    truncated = StrictFlag(required=True)
    extras = fields.Nested(ExtrasSchema, allow_none=True)
    marked = StrictFlag()
    traits = StrictText(allow_none=True, validate=[validate.Regexp(_HEX), validate.Length(max=MAX_TRAITS)])


_FINDINGS = msgspec.json.Decoder(list[Finding])


def canonical_findings(findings: Sequence[Finding]) -> bytes:
    """Like `canonical`, with keys in the struct's field order, which is just as fixed and faster to write."""
    return msgspec.json.encode(findings)


def order_key(finding: Finding) -> tuple[int, str, int, str]:
    """The sort key of a result: worst severity first, then path and line. No two findings have the same key."""
    return RANK[finding.severity], finding.path or "", finding.line or 0, finding.fingerprint


def decode_findings(data: bytes | memoryview) -> list[Finding]:
    """Accepts and refuses what `FindingSchema(many=True)` does, ten times as fast."""
    try:
        return _FINDINGS.decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise ValidationError(str(error)) from None
