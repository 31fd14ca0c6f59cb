"""The search for secrets in git commits: where it starts, what the client uploads, and what the scanner is told.

A client asks for a `SearchPlan`, and adds a folder `.sirius-history/SOURCE/` to its input for each source that is a
checkout. That holds `index.json`, which is a `CheckoutHistory`, and the files that it numbers from 0.
"""

from collections.abc import Collection
from enum import StrEnum
from typing import Annotated, Any

from marshmallow import Schema, fields, validate
from msgspec import Meta, Struct

from sirius_tasks.schemas.evidence_enums import Severity
from sirius_tasks.schemas.scanner_fields import StructSchema

HISTORY_FOLDER = ".sirius-history"
INDEX_FILE = "index.json"
SECRET_SCANNER = "kingfisher"
MAX_COMMITS = 100_000  # in one search
MAX_CARRIED = 10_000  # secrets in the commits of one ref that nobody has decided on
# Ends the message of a secret that only a commit has. Its path and line are then those in that commit.
NOT_IN_TREE = " It is in the history, and not in the tree."

COMMIT_ID = r"\A[0-9a-f]{40}(?:[0-9a-f]{24})?\Z"
_LAST_SECOND = 1 << 37  # in the year 6325

CommitId = Annotated[str, Meta(pattern=COMMIT_ID)]
_Line = Annotated[int, Meta(ge=1, le=1 << 30)]


class SearchPlan(Struct, frozen=True, kw_only=True):
    # Sets of commits that need no search, nor do their ancestors. The first set that bounds the search is used.
    # Without any, only the tree is searched.
    bases: list[list[str]] = []
    branches: list[str] = []  # where those commits are, for whoever has to fetch them
    leaks: dict[str, int] = {}  # the commits that added a secret to the ref or the main ref, with their Unix times


class Commit(Struct, frozen=True, array_like=True):
    id: CommitId
    time: Annotated[int, Meta(ge=0, le=_LAST_SECOND)]
    is_cut_off: bool = False  # a shallow checkout lacks its parents, so all of its files look added


class Version(Struct, frozen=True, array_like=True):
    """What one commit changed in a file, as lines of the uploaded file."""

    commit: Annotated[int, Meta(ge=0)]  # an index into `commits`
    first: _Line = 1
    last: _Line = 1 << 30
    shift: Annotated[int, Meta(ge=-(1 << 30), le=1 << 30)] = 0  # add it to get the line in the commit's file


class HistoryFile(Struct, frozen=True, array_like=True):
    """One whole version of a file, or excerpts from several. Without versions it is older than all searched commits."""

    path: Annotated[str, Meta(min_length=1)]
    versions: list[Version]
    in_tree: bool = False  # the tree has the same content under this path, so it was not uploaded


class Extent(StrEnum):
    TREE = "tree"
    RECENT = "recent"
    ALL = "all"


class Lack(StrEnum):
    """Why some commits were not searched."""

    SHALLOW = "shallow"
    UNREADABLE = "unreadable"
    TOO_LARGE = "too_large"


class CheckoutHistory(Struct, frozen=True, kw_only=True):
    head: CommitId
    folder: str  # the source's path in its repository, such as "backend/", or ""
    extent: Extent
    lacks: list[Lack] = []
    gone: list[str] = []  # those of the plan's leaks that are no ancestors of `head`
    commits: list[Commit] = []  # parents first
    files: list[HistoryFile] = []


class CarriedSecret(Struct, frozen=True, kw_only=True):
    """A secret that an earlier scan of the ref, or of the main ref, found in a commit."""

    digest: int  # Traits.secret
    commit: str
    rule: str
    severity: Severity
    path: str
    line: int | None
    message: str
    of_main_ref: bool = False  # so it counts only in a checkout, which can tell that it lacks the commit


class EarlierSecrets(Struct, frozen=True, kw_only=True):
    carried: list[CarriedSecret]  # one more than MAX_CARRIED, if there are more
    known: list[int]  # the digests of those that the ref or its baseline had. A cut-off commit did not add them


class SearchedCheckout(Struct, frozen=True, kw_only=True):
    head: str
    folder: str


class SearchedHistory(Struct, frozen=True, kw_only=True):
    checkouts: list[SearchedCheckout]  # those from which a later search may start
    times: dict[str, int]  # of the commits that added a secret


def searches_secrets(chosen_tools: Collection[str]) -> bool:
    return not chosen_tools or SECRET_SCANNER in map(str.casefold, chosen_tools)


def _commit_id() -> fields.String:
    return fields.String(required=True, validate=validate.Regexp(COMMIT_ID))


def _number(least: int, most: int, **options: Any) -> fields.Integer:
    return fields.Integer(required=True, strict=True, validate=validate.Range(least, most), **options)


def _text(most: int, least: int = 1, **options: Any) -> fields.String:
    return fields.String(validate=[validate.Length(least, most), validate.Regexp(r"[^\0]*\Z")], **options)


class SearchPlanQuerySchema(Schema):
    project = _text(256, required=True)
    ref = _text(256, load_default=None)
    baseline = _text(256, load_default=None, metadata={"description": "By default, the policy's."})
    folder = _text(1024, 0, load_default="", metadata={"description": "The scanned folder's path in its repository."})
    key = _text(1024, load_default=None, metadata={"description": "A repeated submission gets the first one's plan."})


class SearchPlanSchema(Schema):
    bases = fields.List(fields.List(fields.String()), metadata={"description": "Sets of commits that need no search."})
    branches = fields.List(fields.String())
    leaks = fields.Dict(fields.String(), fields.Integer(), metadata={"description": "Commits that added a secret."})


class CarriedSecretSchema(StructSchema):
    makes = CarriedSecret
    digest = _number(1, 1 << 48)
    commit = _commit_id()
    rule = _text(256, required=True)
    severity = fields.Enum(Severity, by_value=True, required=True)
    path = _text(1024, required=True)
    line = _number(1, 2**31 - 1, allow_none=True)
    message = fields.String(required=True)
    of_main_ref = fields.Boolean(load_default=False)


class EarlierSecretsSchema(StructSchema):
    makes = EarlierSecrets
    carried = fields.List(fields.Nested(CarriedSecretSchema), required=True)
    known = fields.List(_number(1, 1 << 48), required=True)


class SearchedCheckoutSchema(StructSchema):
    makes = SearchedCheckout
    head = _commit_id()
    folder = _text(4096, 0, required=True)


class SearchedHistorySchema(StructSchema):
    makes = SearchedHistory
    checkouts = fields.List(fields.Nested(SearchedCheckoutSchema), required=True)
    times = fields.Dict(_commit_id(), _number(0, _LAST_SECOND), required=True)
