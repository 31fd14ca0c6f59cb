"""The three-way merge: what the source last gave, what Valkey holds, and what the source has now."""

from dataclasses import dataclass
from enum import Enum

from sirius_tasks.catalog.draft import RecordInfo


@dataclass(frozen=True)
class Ownership:
    """A source's ownership of an entry, with the last version on which it and Valkey agreed."""

    source: str
    path: str
    checksum: str  # of the content
    given: str  # a hash of the content and, for a script, of its manifest entry
    fingerprint: str  # of the record, to tell whether anyone has edited it since
    checked: bool = False  # whether the source's file passed this release's checks


class Verdict(Enum):
    WRITE = "take the source's version"
    REMOVE = "remove the entry"
    LEAVE = "nothing has changed"
    AGREE = "Valkey has the source's content already"
    FORGET = "both have dropped the entry"
    CONFLICT = "another source owns the id"
    KEEP_EDITED = "edited by someone else"
    KEEP_DELETED = "deleted by someone else"
    KEEP_FOREIGN = "was there before, with other content"
    KEEP_LABELLED = "belongs to another repository"
    KEEP_UNREADABLE = "holds a record that can't be read"

    @property
    def keeps(self) -> bool:
        return self.name.startswith("KEEP")


def merge_offered(
    source: str, checksum: str, given: str, owner: Ownership | None, stored: RecordInfo | None, *, overwrite: bool
) -> Verdict:
    """Decides what happens to an entry that the source has."""
    verdict = _without_overwriting(source, checksum, given, owner, stored)
    return Verdict.WRITE if overwrite and (verdict.keeps or verdict is Verdict.CONFLICT) else verdict


def merge_withdrawn(owner: Ownership, stored: RecordInfo | None, *, overwrite: bool) -> Verdict:
    """Decides what happens to an entry that its source no longer has."""
    if stored is None:
        return Verdict.FORGET
    return Verdict.REMOVE if overwrite or stored.fingerprint == owner.fingerprint else Verdict.KEEP_EDITED


def _without_overwriting(
    source: str, checksum: str, given: str, owner: Ownership | None, stored: RecordInfo | None
) -> Verdict:
    if owner and owner.source != source:
        return Verdict.CONFLICT
    if stored is None:
        return Verdict.KEEP_DELETED if owner else Verdict.WRITE
    if stored.problem:
        return Verdict.KEEP_UNREADABLE
    if owner is None:
        if stored.label not in (None, source):
            return Verdict.KEEP_LABELLED
        return Verdict.AGREE if stored.checksum == checksum else Verdict.KEEP_FOREIGN
    if stored.fingerprint == owner.fingerprint:
        return Verdict.LEAVE if given == owner.given else Verdict.WRITE
    # If the source has just changed to the stored content, they agree. Otherwise someone edited content or metadata.
    return Verdict.AGREE if stored.checksum == checksum != owner.checksum else Verdict.KEEP_EDITED
