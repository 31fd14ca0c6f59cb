"""A change as it is worked out, and as it is stored until Valkey has it."""

from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from sirius_tasks.catalog import keys
from sirius_tasks.catalog.sources.merge import Ownership
from sirius_tasks.catalog.sources.offers import Rejection

AUDIT_ACTIONS = ("observed", "restored")


@dataclass(frozen=True)
class SourceState:
    name: str
    url: str | None = None
    branch: str | None = None
    commit: str | None = None
    every: int | None = None
    manifest_digest: str | None = None
    removed: bool = False


@dataclass
class Change:
    """All about a change but the values, which are in its draft."""

    action: str
    source: SourceState | None = None
    added: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    unchanged: int = 0
    kept: list[dict[str, str]] = field(default_factory=list)
    rejected: list[Rejection] = field(default_factory=list)
    claims: dict[str, Ownership | None] = field(default_factory=dict)  # None gives an entry up
    notify: bool = False
    switch: bool = False  # the first contact with another Valkey

    @property
    def ids(self) -> list[str]:
        return sorted({*self.added, *self.updated, *self.removed})

    def count(self, key: str, *, existed: bool, exists: bool) -> None:
        (self.removed if not exists else self.updated if existed else self.added).append(keys.id_of(key))

    def keep(self, key: str, reason: str) -> None:
        self.kept.append({"id": keys.id_of(key), "reason": reason})

    def report(self, generation: int) -> dict[str, Any]:
        changes = {"added": sorted(self.added), "updated": sorted(self.updated), "removed": sorted(self.removed)}
        return {
            "generation": generation,
            "action": self.action,
            "source": self.source and self.source.name,
            **{name: len(ids) for name, ids in changes.items()},
            "unchanged": self.unchanged,
            "kept": self.kept,
            "rejected": [vars(each) for each in sorted(self.rejected, key=lambda each: each.path)],
            "changes": changes,
        }


@dataclass(frozen=True)
class Version:
    digest: str
    facts: str | None  # JSON, for an envelope


@dataclass(frozen=True)
class Plan:
    run_id: UUID
    change: Change
    expected: dict[str, str | None]  # the digest that each key had when it was read
    writes: dict[str, str | None]  # the digest of each value to write. None deletes
    versions: dict[str, Version | None]  # how the last known state moves
