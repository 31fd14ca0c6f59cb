"""A planned change, and the form in which it is stored until Valkey has it."""

from dataclasses import dataclass
from enum import StrEnum
from uuid import UUID

import msgspec

from sirius_tasks.catalog import keys
from sirius_tasks.catalog.sources.contents import Rejection
from sirius_tasks.catalog.sources.merge import Ownership


class Action(StrEnum):
    """What made a generation."""

    UPLOAD = "upload"
    DELETE = "delete"
    SYNC = "sync"
    INGEST = "ingest"
    REMOVE_SOURCE = "remove_source"
    ROLLBACK = "rollback"
    OBSERVED = "observed"  # the audit found what someone else wrote
    RESTORED = "restored"  # the audit put back what Valkey had lost
    UNCHANGED = "unchanged"  # only in reports


AUDIT_ACTIONS = (Action.OBSERVED, Action.RESTORED)


@dataclass(frozen=True)
class Kept:
    """An entry that a change left alone, because someone else had written or deleted it."""

    id: str
    reason: str


@dataclass(frozen=True)
class SourceState:
    name: str
    url: str | None = None
    branch: str | None = None
    commit: str | None = None
    every: int | None = None
    manifest_digest: str | None = None
    removed: bool = False


class Change(msgspec.Struct):
    """Describes a change. The values to write are in its draft."""

    action: Action
    source: SourceState | None = None
    added: list[str] = msgspec.field(default_factory=list)
    updated: list[str] = msgspec.field(default_factory=list)
    removed: list[str] = msgspec.field(default_factory=list)
    unchanged: int = 0
    kept: list[Kept] = msgspec.field(default_factory=list)
    rejected: list[Rejection] = msgspec.field(default_factory=list)
    # The keys whose ownership changes. None means that no source owns the key any more.
    owners: dict[str, Ownership | None] = msgspec.field(default_factory=dict, name="claims")
    notify: bool = False
    switch: bool = False  # whether this adopts a different Valkey

    @property
    def ids(self) -> list[str]:
        return sorted({*self.added, *self.updated, *self.removed})

    def count(self, key: str, *, existed: bool, exists: bool) -> None:
        (self.removed if not exists else self.updated if existed else self.added).append(keys.id_of(key))

    def keep(self, key: str, reason: str) -> None:
        self.kept.append(Kept(keys.id_of(key), reason))


@dataclass(frozen=True)
class Version:
    digest: str
    facts: str | None  # an envelope's RecordInfo, as JSON


@dataclass(frozen=True)
class Plan:
    run_id: UUID
    change: Change
    expected: dict[str, str | None]  # the digest that each key had when it was read
    writes: dict[str, str | None]  # the digest of each value to write. None deletes
    versions: dict[str, Version | None]  # the new value of each key in the history. None if it is gone
