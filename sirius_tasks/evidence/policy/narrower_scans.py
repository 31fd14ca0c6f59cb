"""Keeps a narrower scan of a commit from taking the place of a wider one, as `--tool bandit` after a full scan."""

from typing import Any

from sqlalchemy import ColumnElement, Select, and_, case, cast, exists, func, or_, select
from sqlalchemy.dialects.postgresql import JSONB, JSONPATH
from sqlalchemy.orm import aliased

from sirius_tasks.evidence.models import Scan
from sirius_tasks.evidence.policy.refs import share_a_commit
from sirius_tasks.schemas.evidence_enums import GateStatus, ScanStatus

_RAN = '@.outcome != "not_applicable" && @.outcome != "missing"'
_TOOLS_THAT_RAN = f"$.tools[*] ? ({_RAN}).name"
_TOOLS_OF_REPORTS = f"$.tools[*] ? ({_RAN} && @.source != null).name"
_TOOLS_AT_HAND = '$.tools[*] ? (@.outcome != "missing").name'  # also one whose files the policy now excludes
_FOLDERS = "$.roots.*"  # within the repository. A scan of all of it has none
_MODIFIED = {"modified": True}

NEWEST = aliased(Scan)


def standing_scan(*conditions: ColumnElement[bool]) -> ColumnElement[int]:
    """SQL for the number of the scan that stands for a ref. Join `NEWEST` as the ref's newest scan."""
    hidden = _NOT_MADE_GOOD.where(*conditions).scalar_subquery()
    may_hide = and_(NEWEST.gate != GateStatus.FAILED, NEWEST.published_at.is_not(None))
    return func.coalesce(case((may_hide, hidden)), NEWEST.number)


def _has_a_wider_scan() -> ColumnElement[bool]:
    """Whether a complete scan of the same commit has all the tools and folders of this one, and more."""
    wider = aliased(Scan)
    is_wider = and_(share_a_commit(wider, Scan), _covers(wider, Scan), ~_covers(Scan, wider))
    is_usable = and_(wider.status == ScanStatus.COMPLETE, ~wider.provisional, wider.tag == Scan.tag)
    return exists().where(is_wider, is_usable).correlate_except(wider)


def _not_made_good() -> Select[int]:
    """The worst scan of the newest's commit that did not pass, and whose tools and folders no later one has."""
    later = aliased(Scan)
    is_repeated = exists().where(
        share_a_commit(later, Scan),
        later.number > Scan.number,
        ~later.provisional,
        or_(~later.settings.contains(_MODIFIED), Scan.settings.contains(_MODIFIED)),
        _covers(later, Scan),
    )
    query = select(Scan.number).where(
        share_a_commit(Scan, NEWEST),
        Scan.gate.in_([GateStatus.FAILED, GateStatus.INCOMPLETE]),
        Scan.published_at.is_not(None),
        ~Scan.provisional,
        ~is_repeated.correlate_except(later),
    )
    return query.order_by(Scan.gate != GateStatus.FAILED, Scan.number.desc()).limit(1).correlate_except(Scan)


def _covers(one: type[Scan], other: type[Scan]) -> ColumnElement[bool]:
    """Whether one scan has all the tools and folders of the other."""
    folders, others_folders = (_values(each.settings, _FOLDERS) for each in (one, other))
    has_no_tree = other.report["files"].as_integer() == 0
    return and_(
        _values(one.report, _TOOLS_AT_HAND).contains(_values(other.report, _TOOLS_THAT_RAN)),
        _values(one.report, _TOOLS_THAT_RAN).contains(_values(other.report, _TOOLS_OF_REPORTS)),
        or_(has_no_tree, folders == [], and_(others_folders != [], folders.contains(others_folders))),
    )


def _values(document: Any, path: str) -> ColumnElement[Any]:
    return func.jsonb_path_query_array(document, cast(path, JSONPATH), type_=JSONB)


HAS_A_WIDER_SCAN = _has_a_wider_scan()
_NOT_MADE_GOOD = _not_made_good()
