"""A policy's skips, and the list of what a scan did not examine."""

from collections.abc import Mapping
from typing import Any

from marshmallow import Schema, ValidationError, fields, post_load, validate
from msgspec import Struct

from sirius_tasks.schemas.choices import one_of
from sirius_tasks.schemas.languages import LANGUAGES
from sirius_tasks.schemas.scanner_fields import MAX_PATH
from sirius_tasks.schemas.scanner_manifest import GapStatus

DEPENDENCIES = "dependencies"
SUBMODULES = "submodules"
HISTORY = "history"
LINKS = "links"
LFS = "lfs"
WHOLE_SKIPS = (DEPENDENCIES, SUBMODULES, HISTORY, LINKS, LFS)
MAX_SKIPS = 200


class Skip(Struct, frozen=True, kw_only=True):
    """Waives a gap in coverage. Unlike an exclusion, it leaves every finding counting."""

    name: str  # a language, one of WHOLE_SKIPS, "TOOL:PATTERN" or "nmap:SCRIPT"
    reason: str


def skip_name(text: str) -> str:
    """The one spelling of a skip's name. Letter case matters only in a pattern."""
    subject, colon, pattern = text.strip().partition(":")
    return f"{subject.strip().casefold()}{colon}{pattern.strip()}"


def _check_skip_name(text: str) -> None:
    subject, colon, pattern = skip_name(text).partition(":")
    if not text.isprintable():
        raise ValidationError("Must be valid text without control characters.")
    if colon and not (subject and pattern.strip("/")):
        raise ValidationError(f'"{text}" should read like bandit:legacy/ or nmap:http-csrf.')
    if pattern.startswith("!"):
        raise ValidationError("A pattern can't be negated with !. Name the skipped files more narrowly.")
    if not colon and subject not in (*WHOLE_SKIPS, *LANGUAGES):
        raise ValidationError(
            f'"{text}" is not {", ".join(WHOLE_SKIPS)}, TOOL:PATTERN, nmap:SCRIPT or one of these '
            f"languages: {', '.join(LANGUAGES)}."
        )


class SkipSchema(Schema):
    name = fields.String(required=True, validate=[validate.Length(max=MAX_PATH), _check_skip_name])
    reason = fields.String(
        required=True, validate=[validate.Length(max=2000), validate.Regexp(r"\s*\S", error="Must not be empty.")]
    )

    @post_load
    def _make(self, data: Mapping[str, Any], **_: Any) -> Skip:
        return Skip(name=skip_name(data["name"]), reason=" ".join(data["reason"].split()))


class CoverageQuerySchema(Schema):
    status = fields.String(validate=one_of(tuple(GapStatus)))
    cursor = fields.Integer(validate=validate.Range(0, 2**31 - 1))
    limit = fields.Integer(validate=validate.Range(1, 1000), load_default=100)


class UnexaminedFileSchema(Schema):
    path = fields.String(allow_none=True, metadata={"description": "Null for a gap that is not about one file."})
    tool = fields.String(allow_none=True, metadata={"description": "Null where no tool examines the file."})
    reason = fields.String()
    status = fields.String(validate=one_of(tuple(GapStatus)))
    skip = fields.String(allow_none=True, metadata={"description": "The skip that accepted the gap, or that would."})


class CoveragePageSchema(Schema):
    items = fields.List(fields.Nested(UnexaminedFileSchema))
    next_cursor = fields.String(allow_none=True)
