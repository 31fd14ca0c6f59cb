"""Keeps a narrower scan of a commit from hiding a wider one that did not pass, as `--tool bandit` after a full scan."""

from typing import Any

from sqlalchemy import ColumnElement, ScalarSelect, and_, case, cast, exists, func, or_, select
from sqlalchemy.dialects.postgresql import JSONB, JSONPATH
from sqlalchemy.orm import aliased

from sirius_tasks.evidence.models import Scan
from sirius_tasks.schemas.evidence_enums import GateStatus

_TOOLS = "$.tools[*].name"
_TOOLS_THAT_RAN = '$.tools[*] ? (@.outcome != "not_applicable" && @.outcome != "missing").name'
_FOLDERS = "$.roots.*"  # within the repository. A scan of all of it has none


def standing_scan(newest: type[Scan], *conditions: ColumnElement[bool]) -> ColumnElement[int]:
    """SQL for the number of the scan that stands for a ref. `newest` is an alias of the ref's newest scan."""
    hidden = case((newest.gate == GateStatus.PASSED, _not_made_good(newest, *conditions)))
    return func.coalesce(hidden, newest.number)


def _not_made_good(newest: type[Scan], *conditions: ColumnElement[bool]) -> ScalarSelect[int]:
    """The worst scan of the same commit that did not pass, and whose tools and folders no later one has."""
    later = aliased(Scan)
    own_folders, later_folders = (_values(each.settings, _FOLDERS) for each in (Scan, later))
    has_no_tree = Scan.report["files"].as_integer() == 0
    is_repeated = exists().where(
        _same_commit(later, Scan),
        later.number > Scan.number,
        ~later.provisional,
        _values(later.report, _TOOLS).contains(_values(Scan.report, _TOOLS_THAT_RAN)),
        or_(has_no_tree, later_folders == [], and_(own_folders != [], later_folders.contains(own_folders))),
    )
    query = select(Scan.number).where(
        _same_commit(Scan, newest),
        Scan.gate.in_([GateStatus.FAILED, GateStatus.INCOMPLETE]),
        Scan.published_at.is_not(None),
        ~Scan.provisional,
        ~is_repeated.correlate_except(later),
        *conditions,
    )
    query = query.order_by(Scan.gate != GateStatus.FAILED, Scan.number.desc()).limit(1)
    return query.correlate_except(Scan).scalar_subquery()


def _same_commit(one: type[Scan], other: type[Scan]) -> ColumnElement[bool]:
    """The scans of a commit share their `history_at`, by which an index finds them."""
    return and_(*(getattr(one, name) == getattr(other, name) for name in ("project", "ref", "history_at", "commit")))


def _values(document: Any, path: str) -> ColumnElement[Any]:
    return func.jsonb_path_query_array(document, cast(path, JSONPATH), type_=JSONB)
