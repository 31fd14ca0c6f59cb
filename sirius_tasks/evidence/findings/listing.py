"""Lists a scan's findings in pages, counts them, and groups them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any
from uuid import UUID

from msgspec import Struct, convert, structs
from msgspec.structs import astuple
from sqlalchemy import Row, Select, case, func, select, text
from sqlalchemy.orm import Session

from sirius_tasks.core.access import Principal
from sirius_tasks.core.errors import Refused
from sirius_tasks.evidence.access import ScanName, check_revision, finding_name, parse_finding_id
from sirius_tasks.evidence.components import advisory_in, point_to_components
from sirius_tasks.evidence.findings.counts import CountKey
from sirius_tasks.evidence.findings.filters import COUNTING, id_ranges, matches
from sirius_tasks.evidence.findings.lapses import Lapse
from sirius_tasks.evidence.findings.repository_paths import repository_paths
from sirius_tasks.evidence.lookups import find_scan
from sirius_tasks.evidence.models import IDS_PER_SCAN, Finding, FindingColumns, HelpText, Scan
from sirius_tasks.evidence.scan_settings import settings_of
from sirius_tasks.schemas.evidence_enums import MarkStatus, Severity, TriageState
from sirius_tasks.schemas.finding_queries import FindingFilter
from sirius_tasks.schemas.scanner_finding import Extras, Location, Package

EVERYTHING = FindingFilter()

_CURSOR = re.compile(r"([0-9]{1,10})\.([0-9]{1,16})")


class FindingView(Struct, frozen=True):
    id: str
    scan: UUID
    suppressed: bool
    counting: bool  # for the gate
    excluded: str | None  # the reason of the exclusion that matched
    severity: Severity
    state: TriageState
    secret: bool
    new: bool | None  # None without a baseline
    revision: int
    tool: str
    rule: str
    path: str | None
    line: int | None
    end_line: int | None
    column: int | None
    message: str
    snippet: str | None
    fingerprint: str
    severity_source: str
    cwe: list[str]
    cve: list[str]
    help: str | None
    help_url: str | None
    truncated: bool
    reason: str | None
    triaged_by: str | None
    triaged_at: datetime | None
    until: datetime | None  # when its state expires
    lapse: str | None  # which lines made its decision or its inline mark lapse
    other_locations: list[Location]
    package: Package | None
    aliases: list[str]
    host: str | None
    commit: str | None  # that added a secret
    archive: str | None  # the file that a secret was unpacked from
    mark: MarkStatus | None  # if it has an inline mark
    tracked: str  # the same in every scan that has this finding


_FIELDS = FindingView.__struct_fields__
_STORED = _FIELDS[_FIELDS.index("severity") : _FIELDS.index("lapse")]
_NO_EXTRAS = astuple(Extras())


def rows_of(table: type[FindingColumns]) -> Select[*tuple[Any, ...]]:
    """The query whose rows `views` takes."""
    help_text, help_url = (
        select(column).where(HelpText.id == table.help_id).scalar_subquery() for column in (HelpText.text, HelpText.url)
    )
    special = {"column": table.start_column, "help": help_text, "help_url": help_url}
    mark = case((table.marked, MarkStatus.OVERRULED if table is Finding else MarkStatus.HONOURED))
    stored = (special[name] if name in special else getattr(table, name) for name in _STORED)
    converted = (table.id, table.tracked_id, table.exclusion, table.extras, table.lapse, mark)
    return select(*converted, *stored).order_by(table.id)


ROWS = rows_of(Finding)


@dataclass(frozen=True)
class FindingPage:
    items: list[FindingView]
    revision: int  # of the collection
    next_cursor: str | None
    notes: list[str] = field(default_factory=list)  # why the list may lack something


@dataclass(frozen=True)
class FindingGroup:
    name: str | None
    severity: Severity  # severity and message are those of the group's worst finding
    message: str
    findings: int
    counting: int


def list_findings(
    session: Session,
    principal: Principal,
    scan_name: ScanName,
    where: FindingFilter = EVERYTHING,
    *,
    cursor: str | None = None,
    after: str | None = None,
    revision: int | None = None,
    limit: int = 100,
) -> FindingPage:
    """A page of a scan's findings: worst first, then by place.

    A cursor holds only until the collection's revision changes.

    `after` starts behind a finding's id instead, at whatever revision the collection has now.
    """
    scan = find_scan(session, principal, scan_name)
    check_collection(scan, revision)
    start = read_cursor(scan, cursor) or (parse_finding_id(after) if after else 0)
    read_in_order(session)
    rows = matching_rows(session, scan, where, start, limit + 1)
    if cursor or revision is not None:
        confirm_unchanged(session, scan)
    advisory = None if start or rows else advisory_in(where)
    notes = point_to_components(session, principal, scan.project, advisory) if advisory else []
    return replace(page_of(scan, rows, limit), notes=notes)


def matching_rows(session: Session, scan: Scan, where: FindingFilter, after: int, limit: int) -> list[Row[Any]]:
    """The first matches with an id above `after`, for `views`. Call `read_in_order` first."""
    rows: list[Row[Any]] = []
    for id_range in id_ranges(session, scan, where, after):
        wanted = ROWS.limit(limit - len(rows))
        found = [row for part in id_range.parts(where) for row in session.execute(wanted.where(*part))]
        rows += sorted(found, key=lambda row: row.id)
        if len(rows) >= limit:
            break
    return rows[:limit]


def count_findings(session: Session, principal: Principal, scan_name: ScanName, where: FindingFilter) -> int:
    """Counts the matches. Unlike a page, this takes time in proportion to the matches."""
    scan = find_scan(session, principal, scan_name)
    return session.execute(select(func.count()).select_from(matches(session, scan, where, Finding.id))).scalar_one()


def groups_by_column(
    session: Session, scan: Scan, where: FindingFilter, by: str, limit: int, offset: int
) -> list[FindingGroup]:
    """The matches by rule, path or tool: worst first, then largest. It reads every match."""
    name = {"rule": Finding.rule, "path": Finding.path, "tool": Finding.tool}[by]
    found = matches(session, scan, where, Finding.id, name.label("name"), COUNTING.label("counting")).c
    figures = (
        func.min(found.id).label("worst"),
        func.count().label("size"),
        func.count().filter(found.counting).label("counting"),
    )
    # The filter for a tool ignores letter case, so `Grype` and `grype` are one group.
    groups = select(*figures).group_by(func.lower(found.name) if by == "tool" else found.name).subquery()
    severity_starts = func.min(Finding.id).over(partition_by=Finding.severity)
    query = select(name, Finding.severity, Finding.message, groups.c.size, groups.c.counting)
    query = query.join(groups, groups.c.worst == Finding.id).order_by(severity_starts, groups.c.size.desc(), name)
    return [FindingGroup(*row) for row in session.execute(query.offset(offset).limit(limit))]


def read_in_order(session: Session) -> None:
    """Makes PostgreSQL read findings in id order. Without statistics on a scan, it would fetch and sort them all."""
    # Compiling a plan takes far longer than reading a page, but the planner's estimate for many scans would ask for it.
    session.execute(text("SET LOCAL enable_bitmapscan = off; SET LOCAL jit = off"))


def views(scan: Scan, rows: Iterable[Sequence[Any]], *, in_repository: bool = False) -> Iterator[FindingView]:
    """Converts rows that were selected with ROWS. With `in_repository`, paths start at the repository's root."""
    scan_id, exclusions = scan.id, settings_of(scan).exclusions
    movers = repository_paths(scan) if in_repository else {}
    for row_id, tracked, exclusion, extras, lapse, mark, severity, state, secret, new, *rest in rows:
        key, honoured = CountKey(severity, state, secret, exclusion is not None, new), mark == MarkStatus.HONOURED
        excluded = None if exclusion is None else exclusions[exclusion].reason
        derived = (finding_name(row_id), scan_id, key.suppressed or honoured, key.counting and not honoured, excluded)
        about = astuple(convert(extras, Extras)) if extras else _NO_EXTRAS
        rest += None, *about, mark, finding_name(tracked or row_id)
        view = FindingView(*derived, severity, state, secret, new, *rest)
        if moved := movers.get(view.tool):
            others = [structs.replace(each, path=each.path and moved(each.path)) for each in view.other_locations]
            path, archive = (each and moved(each) for each in (view.path, view.archive))
            view = structs.replace(view, path=path, archive=archive, other_locations=others)
        if lapse:
            sentence = convert(lapse, Lapse).sentence(moved or str)
            view = structs.replace(view, lapse=sentence, reason=view.reason or sentence)
        yield view


def page_of(scan: Scan, rows: list[Row[Any]], limit: int) -> FindingPage:
    """Builds a page from up to `limit + 1` rows. The extra row shows that another page follows."""
    cursor = f"{scan.revision}.{rows[limit - 1].id}" if len(rows) > limit else None
    return FindingPage(list(views(scan, rows[:limit])), scan.revision, cursor)


def read_cursor(scan: Scan, cursor: str | None) -> int:
    """The id after which the page starts."""
    if cursor is None:
        return 0
    match = _CURSOR.fullmatch(cursor)
    if match is None or not scan.first_id <= int(match[2]) < scan.first_id + IDS_PER_SCAN:
        raise Refused("This cursor is not from this scan's findings. Start again without one.", code="bad_cursor")
    check_collection(scan, int(match[1]))
    return int(match[2])


def check_collection(scan: Scan, expected: int | None) -> None:
    check_revision("The scan's collection of findings", scan.revision, expected)


def confirm_unchanged(session: Session, scan: Scan) -> None:
    """Readers take no lock, so a change may have come between reading the revision and reading the findings."""
    actual = session.scalar(select(Scan.revision).where(Scan.id == scan.id))
    check_revision("The scan's collection of findings", actual or 0, scan.revision)
