"""Turns a filter into SQL, and into the ranges of ids that can hold its matches."""

import re
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Subquery, Text, and_, cast, false, func, not_, or_, select, true, union_all
from sqlalchemy.orm import Session

from sirius_tasks.evidence.findings.counts import CountKey, tally_of
from sirius_tasks.evidence.models import Finding, Scan
from sirius_tasks.evidence.scan_settings import account_of
from sirius_tasks.schemas.evidence import COUNTING_STATES, FindingFilter
from sirius_tasks.schemas.scanner import SEVERITIES

Conditions = list[ColumnElement[bool]]

EXCLUDED = Finding.exclusion.is_not(None)
COUNTING = and_(Finding.state.in_(COUNTING_STATES), not_(EXCLUDED), Finding.new.is_not(False))


class Stretch(NamedTuple):
    """The matches of one severity."""

    conditions: Conditions
    states: list[str]  # empty where every state of this severity matches

    def whole(self) -> Conditions:
        return [*self.conditions, Finding.state.in_(self.states)] if self.states else self.conditions

    def parts(self, where: FindingFilter) -> list[Conditions]:
        """One per state, since the index on states is in order only within a state."""
        # The tally can't tell whether a state holds such a match, and one without would be read to its end.
        if where.rule or where.tool or where.search or not self.states:
            return [self.whole()]
        return [[*self.conditions, Finding.state == state] for state in self.states]


def matches(session: Session, scan: Scan, where: FindingFilter, *columns: Any) -> Subquery:
    """These columns of all the scan's findings that match."""
    parts = [stretch.whole() for stretch in stretches(session, scan, where)] or [[false()]]
    return union_all(*(select(*columns).where(*part) for part in parts)).subquery()


def stretches(session: Session, scan: Scan, where: FindingFilter, after: int = 0) -> Iterator[Stretch]:
    """The matches past the id `after`, worst first, as conditions that are fit for an index.

    Findings lie in order of severity and path, and the tally knows which severities hold a match at all.
    """
    tally = tally_of(scan)
    matching = [standing for standing in tally if _admits(where, standing)]
    counts, text = account_of(scan).counts, _text_conditions(scan, where)
    end = scan.first_id
    for severity in SEVERITIES:
        start, end = end, end + counts.get(severity, 0)
        standings = [standing for standing in matching if standing.severity == severity]
        low, high = max(start, after + 1), end - 1
        if standings and low <= high and where.path and (prefix := _pattern(where.path).partition("*")[0]):
            bounds = (
                func.sirius_tasks.first_finding_at(low, high, prefix + tail) for tail in ("", chr(sys.maxunicode))
            )
            low, beyond = session.execute(select(*bounds)).one()
            high = beyond - 1
        if standings and low <= high:
            present = [standing for standing in tally if standing.severity == severity]
            states = {standing.state for standing in standings}
            yield Stretch(
                [Finding.id.between(low, high), *text, *_flag_conditions(where, present, standings)],
                sorted(states) if states != {standing.state for standing in present} else [],
            )


def _admits(where: FindingFilter, standing: CountKey) -> bool:
    return (
        (not where.severity or standing.severity in where.severity)
        and (not where.state or standing.state in where.state)
        and where.secret in (None, standing.secret)
        and where.new in (None, standing.new is not False)
        and where.excluded in (None, standing.excluded)
        and where.counting in (None, standing.counting)
    )


def _flag_conditions(where: FindingFilter, present: list[CountKey], matching: list[CountKey]) -> Conditions:
    """Only the conditions that set the matches apart in this severity: any other could lure the planner astray."""
    found: Conditions = []
    for flag, condition in (
        ("secret", Finding.secret.expression),
        ("new", Finding.new == true()),
        ("excluded", EXCLUDED),
    ):
        values = {getattr(standing, flag) for standing in matching}
        if values != {getattr(standing, flag) for standing in present}:
            found.append(condition if values == {True} else not_(condition))
    if where.counting is False:
        found.append(not_(COUNTING))
    return found


def _text_conditions(scan: Scan, where: FindingFilter) -> Conditions:
    found: Conditions = []
    if where.tool:
        names = {tool.name for tool in account_of(scan).tools if tool.name.casefold() == where.tool.casefold()}
        found.append(Finding.tool.in_(sorted(names)) if names else false())
    if where.rule:
        found.append(Finding.rule == where.rule)
    if where.path:
        like = _literal(_pattern(where.path)).replace("*", "%")
        found.append(or_(Finding.path.like(like), Finding.path.like(f"{like}/%")))
    if where.search:
        texts = (Finding.message, Finding.rule, Finding.path, Finding.snippet, Finding.cwe, Finding.cve)
        found.append(or_(*(cast(text, Text).ilike(f"%{_literal(where.search)}%") for text in texts)))
    return found


def _pattern(path: str) -> str:
    return "*" if path in (".", "./") else path.removeprefix("./").rstrip("/")


def _literal(text: str) -> str:
    return re.sub(r"[\\%_]", r"\\\g<0>", text)
