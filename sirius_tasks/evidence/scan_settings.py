"""A scan's settings, which are fixed at submission, and its report, which is fixed at publication."""

from typing import Any
from uuid import UUID

import msgspec
from msgspec import Struct

from sirius_tasks.evidence.models import Project, Scan
from sirius_tasks.schemas.coverage import Skip
from sirius_tasks.schemas.evidence_enums import InlineMarks
from sirius_tasks.schemas.policies import Exclusion, Policy
from sirius_tasks.schemas.scanner_manifest import Artifact, Coverage, UsedData
from sirius_tasks.schemas.scanner_request import SeverityOverride


class ScanSettings(Struct, frozen=True, kw_only=True):
    required_tools: tuple[str, ...]
    exclusions: tuple[Exclusion, ...]
    skips: tuple[Skip, ...] = ()
    severities: tuple[SeverityOverride, ...] = ()
    inline_marks: InlineMarks = InlineMarks.REVIEW_NEW
    carry_triage: bool
    baseline_name: str | None  # as it was asked for
    baseline_by_policy: bool
    baseline: UUID | None
    baseline_origin: str | None = None  # describes the baseline in the gate's notes, even after it is deleted
    baseline_withheld: str | None = None  # why the policy's baseline excludes nothing, as "a scan without a ref"
    roots: dict[str, str] = {}  # how its findings' paths start, and how those start in the repository
    modified: bool = False  # files that git tracks differed from the commit

    def is_own_baseline(self, ref: str | None) -> bool:
        """Whether the ref is the policy's baseline itself.

        That does not apply then, or a rerun would turn a red pipeline green.
        """
        return self.baseline_by_policy and ref == self.baseline_name


class ScanReport(Struct, frozen=True, kw_only=True):
    """The defaults describe a scan that has published nothing."""

    result_digest: str | None = None
    counts: dict[str, int] = {}  # the ids in use, by severity: also those of deleted findings and marked results
    skipped: dict[str, int] = {}
    files: int = 0
    spared_files: int = 0  # of those: the ones whose results were taken over from the baseline
    tools: list[Coverage] = []
    notes: list[str] = []  # the scanner's, for the gate's notes
    baseline_notes: list[str] = []  # those that its baseline had, and its gate does not repeat
    unexamined: dict[str, int] = {}  # how many entries its list of unexamined files has, by status
    skipped_gaps: dict[str, int] = {}  # by the name of the policy's skip
    artifacts: list[Artifact] = []
    data: list[UsedData] = []  # the generations of advisories and rules
    excluded_findings: list[int] = []  # one count per exclusion, as in excluded_files
    excluded_files: list[int] = []
    baseline: UUID | None = None
    carried: int = 0
    lapsed: int = 0  # findings that need review, because their decision was given for other code
    expired: int = 0  # findings whose decision had expired before this scan
    for_other_refs: int = 0  # findings that need review, because their decision does not hold on this ref
    marks: int | None = None  # the honoured inline marks; None if release 0.1.0 published the scan
    overruled_marks: int = 0
    lowered: list[int] = []  # how many findings each of the settings' severities lowered


def settings_of(scan: Scan) -> ScanSettings:
    return msgspec.convert(scan.settings, ScanSettings)


def report_of(scan: Scan) -> ScanReport:
    return msgspec.convert(scan.report or {}, ScanReport)


def own_policy(project: Project) -> Policy:
    """The project's policy without the default one. For the one in force, see access.current_policy."""
    return msgspec.convert(project.policy, Policy)


def to_json(value: Struct) -> dict[str, Any]:
    document: dict[str, Any] = msgspec.to_builtins(value)
    return document
