"""Lists a scan's findings as things to do: one entry for each edit, with what to change."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from textwrap import shorten

from sqlalchemy import select
from sqlalchemy.orm import Session

from sirius_tasks.core.access import Principal
from sirius_tasks.core.text import some
from sirius_tasks.dependencies.ecosystems import BY_PURL_TYPE
from sirius_tasks.evidence.access import ScanName, current_policy, finding_name
from sirius_tasks.evidence.findings.counts import by_severity, counts_of
from sirius_tasks.evidence.findings.filters import COUNTING, matches
from sirius_tasks.evidence.findings.fixes import RESOURCE_TOOL, groups_in
from sirius_tasks.evidence.findings.listing import (
    EVERYTHING,
    ROWS,
    FindingGroup,
    FindingView,
    groups_by_column,
    read_in_order,
    views,
)
from sirius_tasks.evidence.findings.tree_places import place_of, placed_in_tree
from sirius_tasks.evidence.findings.weaknesses import BY_CWE, REMEDY_BY_RULE, SECRET
from sirius_tasks.evidence.lookups import find_scan
from sirius_tasks.evidence.models import Finding, Scan
from sirius_tasks.schemas.evidence_enums import Severity
from sirius_tasks.schemas.finding_queries import FindingFilter
from sirius_tasks.schemas.scanner_finding import Package

# A group is described from its worst findings, and lists only those.
MAX_DESCRIBED = 200
_REMEDY_LENGTH = 300


@dataclass(frozen=True)
class FixGroup:
    """The findings of one group that match a filter. What is not a count or a list is from the worst of them."""

    fix: str  # that finding's id, which names the group in a filter
    name: str
    severity: Severity
    message: str
    findings: int
    counting: int
    blocking: bool  # it has a counting finding of a kind that is past the policy's limit
    remedy: str | None
    lapse: str | None  # of the first of them whose decision or inline mark has lapsed
    help_url: str | None
    path: str | None  # in the tree, from the repository's root
    line: int | None
    end_line: int | None
    package: str | None  # the name of the one to upgrade
    secret: bool
    rules: list[str]
    tools: list[str]
    ids: list[str]


def group_findings(
    session: Session,
    principal: Principal,
    scan_name: ScanName,
    where: FindingFilter = EVERYTHING,
    *,
    by: str = "rule",
    limit: int = 100,
    offset: int = 0,
) -> Sequence[FindingGroup | FixGroup]:
    """The matches by fix, rule, path or tool."""
    scan = find_scan(session, principal, scan_name)
    if by == "fix":
        return fix_groups(session, scan, where, limit, offset)
    return groups_by_column(session, scan, where, by, limit, offset)


def fix_groups(session: Session, scan: Scan, where: FindingFilter, limit: int, offset: int = 0) -> list[FixGroup]:
    """Groups the matching findings by the one edit that would fix them: worst first, then by place."""
    read_in_order(session)
    groups = list(islice(_matching_groups(session, scan, where, offset + limit), offset, offset + limit))
    described = [row_id for group in groups for row_id in islice(group, MAX_DESCRIBED)]
    rows = session.execute(ROWS.where(Finding.id.in_(described)))
    found = {each.id: each for each in views(scan, rows, in_repository=True)}
    policy, counting = current_policy(session, scan.project), by_severity(counts_of(scan), lambda each: each.counting)
    breached = {severity for severity, most in policy.limits.items() if most is not None and counting[severity] > most}
    listed = []
    for group in groups:
        # One may have been deleted since the groups were read.
        if members := [found[name] for name in map(finding_name, islice(group, MAX_DESCRIBED)) if name in found]:
            blocking = (
                it.severity in breached or (it.secret and policy.block_secrets) for it in members if it.counting
            )
            listed.append(_describe(members, len(group), sum(group.values()), any(blocking)))
    return listed


def _matching_groups(session: Session, scan: Scan, where: FindingFilter, expected: int) -> Iterator[dict[int, bool]]:
    """For each group, whether each of its matches counts. It reads only the files of the groups that are asked for."""
    from_filter = matches(session, scan, where, Finding.id, Finding.path, COUNTING.label("counting"))
    rows = session.execute(select(from_filter).order_by(from_filter.c.id)).all()
    unlisted = {row.id: row.counting for row in rows}
    group_of: dict[int, list[int]] = {}
    for index, row in enumerate(rows):
        if row.id not in unlisted:
            continue
        if row.id not in group_of:
            paths = {each.path for each in rows[index : index + expected + index]}
            group_of |= {each: group for group in groups_in(session, scan, paths) for each in group}
        yield {each: unlisted.pop(each) for each in group_of.get(row.id, [row.id]) if each in unlisted}


def _describe(members: Sequence[FindingView], size: int, counting: int, blocking: bool) -> FixGroup:
    worst = members[0]
    place, in_tree = place_of(worst), placed_in_tree(worst)
    remedy: str | None
    if worst.package:
        subject = " ".join(filter(None, (worst.package.name, worst.package.version)))
        name, remedy = f"{subject} in {worst.path}" if worst.path else subject, _upgrade(members)
    elif worst.tool.lower() == RESOURCE_TOOL and not worst.secret:
        name = f"{shorten(worst.snippet or '', 80)} in {place}"
        remedy = shorten(" ".join(dict.fromkeys(_check_of(each) for each in members)), 2 * _REMEDY_LENGTH)
    else:
        name, remedy = place or worst.rule, SECRET.remedy if worst.secret else _advice(members)
    return FixGroup(
        path=in_tree.path,
        line=in_tree.line,
        end_line=in_tree.end_line,
        fix=worst.id,
        name=name,
        severity=worst.severity,
        message=worst.message,
        findings=size,
        counting=counting,
        blocking=blocking,
        remedy=remedy,
        lapse=next((each.lapse for each in members if each.lapse), None),
        help_url=next((each.help_url for each in members if each.help_url), None),
        package=worst.package.name if worst.package else None,
        secret=any(each.secret for each in members),
        rules=list(dict.fromkeys(each.rule for each in members)),
        tools=list(dict.fromkeys(each.tool for each in members)),
        ids=[each.id for each in members],
    )


def _advice(members: Sequence[FindingView]) -> str | None:
    """The usual remedy of their rule or weakness, or else a tool's help, unless that only names the check or flaw."""
    own = (REMEDY_BY_RULE[each.rule] for each in members if each.rule in REMEDY_BY_RULE)
    usual = (BY_CWE[name].remedy for each in members for name in each.cwe if name in BY_CWE)
    helps = (it.help for it in members if it.help and " " in it.help and it.help.strip() not in it.message)
    return next(chain(own, usual, (shorten(each, _REMEDY_LENGTH) for each in helps)), None)


def _check_of(finding: FindingView) -> str:
    """The name of a Checkov check, which says what to do. It is the message without the resource."""
    return finding.message.removesuffix(f" ({finding.snippet})").rstrip(".") + "."


def _upgrade(members: Sequence[FindingView]) -> str:
    packages = [each.package for each in members if each.package]
    name, unfixed = packages[0].name, sum(each.fixed is None for each in packages)
    if unfixed == len(packages):
        return f"No finding names a fixed version of {name}. Upgrade it if there is one, or replace it."
    rest = f" No fixed version is named for {some(unfixed, 'finding')}." if unfixed else ""
    return f"Upgrade {name} to {_highest_fix(packages)} or later.{rest}"


def _highest_fix(packages: Sequence[Package]) -> str:
    fixes = list(dict.fromkeys(each.fixed for each in packages if each.fixed))
    kind = re.match(r"pkg:([^/]+)/", packages[0].purl or "")
    ecosystem = BY_PURL_TYPE.get(kind[1]) if kind else None
    if ecosystem and all(map(ecosystem.can_compare, fixes)):
        return max(fixes, key=lambda each: ecosystem.key(each) or ())
    # For a package of an operating system, the numbers in a version order it well enough.
    return max(fixes, key=lambda each: [int(number) for number in re.findall(r"[0-9]{1,18}", each)])
