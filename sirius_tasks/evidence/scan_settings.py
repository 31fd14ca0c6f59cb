"""What a scan was asked to do, fixed when it is submitted, and what came of it, fixed when it is published."""

from typing import Any
from uuid import UUID

import msgspec
from msgspec import Struct

from sirius_tasks.evidence.models import Project, Scan
from sirius_tasks.schemas.evidence import Exclusion, Policy
from sirius_tasks.schemas.scanner import Artifact, Coverage


class ScanSettings(Struct, frozen=True, kw_only=True):
    required_tools: tuple[str, ...]
    exclusions: tuple[Exclusion, ...]
    carry_triage: bool
    baseline_name: str | None  # as it was asked for
    baseline_by_policy: bool
    baseline: UUID | None
    baseline_origin: str | None = None  # for people, and kept when that scan is deleted

    def is_own_baseline(self, ref: str | None) -> bool:
        """A policy's baseline spares its own ref, where running a red pipeline again would otherwise turn it green."""
        return self.baseline_by_policy and ref == self.baseline_name


class ScanReport(Struct, frozen=True, kw_only=True):
    """The defaults describe a scan that has published nothing."""

    result_digest: str | None = None
    counts: dict[str, int] = {}  # by severity, deleted findings included
    skipped: dict[str, int] = {}
    files: int = 0
    tools: list[Coverage] = []
    artifacts: list[Artifact] = []
    excluded_findings: list[int] = []  # this and the next: by exclusion
    excluded_files: list[int] = []
    baseline: UUID | None = None
    carried: int = 0


def terms_of(scan: Scan) -> ScanSettings:
    return msgspec.convert(scan.terms, ScanSettings)


def account_of(scan: Scan) -> ScanReport:
    return msgspec.convert(scan.account or {}, ScanReport)


def policy_of(project: Project) -> Policy:
    return msgspec.convert(project.policy, Policy)


def stored(value: Struct) -> dict[str, Any]:
    document: dict[str, Any] = msgspec.to_builtins(value)
    return document
