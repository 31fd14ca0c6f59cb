"""Chooses the SBOMs that say which packages each project's main ref uses."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import ColumnElement, and_, cast, exists, func, select
from sqlalchemy.dialects.postgresql import JSONPATH
from sqlalchemy.orm import Session

from sirius_tasks.evidence.models import Artifact, Scan, UnexaminedFile
from sirius_tasks.evidence.policy.main_refs import newest_on_main
from sirius_tasks.evidence.scan_settings import report_of
from sirius_tasks.schemas import scanner_manifest

SBOM_TOOL = "cyclonedx-bom"
_FOLDER_OF_REPORTS = "reports in a folder are not read"
_THE_TREE = "the tree"  # the source of the SBOM that a scan made itself


def _read_the_tree(*outcomes: str) -> ColumnElement[bool]:
    ended = " || ".join(f'@.outcome == "{outcome}"' for outcome in outcomes)
    path = f'$.tools[*] ? (@.name == "{SBOM_TOOL}" && !exists(@.source ? (@ != null)) && ({ended}))'
    only_reports = exists().where(UnexaminedFile.scan_id == Scan.id, UnexaminedFile.reason == _FOLDER_OF_REPORTS)
    return and_(func.jsonb_path_exists(Scan.report, cast(path, JSONPATH)), ~only_reports.correlate(Scan))


_READ_LOCK_FILES = _read_the_tree("complete", "not_applicable", "incomplete")
_READ_ALL_LOCK_FILES = _read_the_tree("complete", "not_applicable")
_WAS_GIVEN_SBOM = exists().where(Artifact.scan_id == Scan.id, Artifact.source != _THE_TREE).correlate(Scan)


class MainSbom(NamedTuple):
    scan: Scan
    artifact: scanner_manifest.Artifact
    only: frozenset[str] | None = None  # the lock files for which it counts, if not all


@dataclass
class MainSboms:
    """The SBOMs that stand for one project's main ref."""

    scans: list[Scan]  # the newest that read the lock files, and a newer one that was given an SBOM. Newest first
    sboms: list[MainSbom] = field(default_factory=list)  # newest first


def main_sboms(session: Session, projects: Collection[str]) -> dict[str, MainSboms]:
    """Each project's SBOMs.

    They are of the newest scan that read the lock files, even an incomplete one, and any given since.

    For a lock file that it could not read, the newest scan that read them all stands in.
    """
    trees, reports = _newest(session, projects, _READ_LOCK_FILES), _newest(session, projects, _WAS_GIVEN_SBOM)
    chosen: dict[str, MainSboms] = {}
    for project in trees.keys() | reports.keys():
        tree, report = trees.get(project), reports.get(project)
        scans = [scan for scan in (report if _adds_to(tree, report) else None, tree) if scan]
        chosen[project] = main = MainSboms(scans)
        for scan in scans:
            newer = {each.artifact.source for each in main.sboms}
            main.sboms += [MainSbom(scan, it) for it in report_of(scan).artifacts if it.source not in newer]
    unread: defaultdict[str, set[str]] = defaultdict(set)
    gaps = select(Scan.project, UnexaminedFile.path).join(UnexaminedFile, UnexaminedFile.scan_id == Scan.id)
    gaps = gaps.where(Scan.id.in_([scan.id for scan in trees.values()]), UnexaminedFile.status == "gap")
    for project, path in session.execute(gaps.where(UnexaminedFile.tool == SBOM_TOOL)):
        unread[project].add(path or "")
    for project, scan in _newest(session, unread, _READ_ALL_LOCK_FILES).items():
        own = (each for each in report_of(scan).artifacts if each.source == _THE_TREE)
        chosen[project].sboms += [MainSbom(scan, each, frozenset(unread[project])) for each in own]
    return chosen


def _adds_to(tree: Scan | None, report: Scan | None) -> bool:
    if tree is None or report is None:
        return tree is None
    short, long = sorted(((each.commit or "").lower() for each in (report, tree)), key=len)
    same_commit = bool(short) and long.startswith(short) and report.history_at == tree.history_at
    return report is not tree and (same_commit or (report.history_at, report.number) > (tree.history_at, tree.number))


def _newest(session: Session, projects: Collection[str], condition: ColumnElement[bool]) -> dict[str, Scan]:
    """Each project's newest matching scan of its main ref.

    One of a modified checkout or a tag counts only where there is no other.
    """
    found: dict[str, Scan] = {}
    for conditions in ((condition, ~Scan.provisional, ~Scan.tag), (condition,)):
        if left := [project for project in projects if project not in found]:
            newest = newest_on_main(left, *conditions).subquery()
            scans = session.scalars(select(Scan).join(newest, newest.c.number == Scan.number))
            found |= {scan.project: scan for scan in scans}
    return found
