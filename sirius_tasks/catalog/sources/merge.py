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
    given: str  # a digest of all that the source said
    fingerprint: str  # of the record, to tell whether anyone has edited it since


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
    source: str, checksum: str, given: str, claim: Ownership | None, held: RecordInfo | None, *, overwrite: bool
) -> Verdict:
    """The fate of an entry that the source has."""
    verdict = _spare_others(source, checksum, given, claim, held)
    return Verdict.WRITE if overwrite and (verdict.keeps or verdict is Verdict.CONFLICT) else verdict


def merge_withdrawn(claim: Ownership, held: RecordInfo | None, *, overwrite: bool) -> Verdict:
    """The fate of an entry that its source no longer has."""
    if held is None:
        return Verdict.FORGET
    return Verdict.REMOVE if overwrite or held.fingerprint == claim.fingerprint else Verdict.KEEP_EDITED


def _spare_others(source: str, checksum: str, given: str, claim: Ownership | None, held: RecordInfo | None) -> Verdict:
    if claim and claim.source != source:
        return Verdict.CONFLICT
    if held is None:
        return Verdict.KEEP_DELETED if claim else Verdict.WRITE
    if held.problem:
        return Verdict.KEEP_UNREADABLE
    if claim is None:
        if held.label not in (None, source):
            return Verdict.KEEP_LABELLED
        return Verdict.AGREE if held.checksum == checksum else Verdict.KEEP_FOREIGN
    if held.fingerprint == claim.fingerprint:
        return Verdict.LEAVE if given == claim.given else Verdict.WRITE
    # The same content under another fingerprint is an edit of the metadata, unless the source has just caught up.
    return Verdict.AGREE if held.checksum == checksum != claim.checksum else Verdict.KEEP_EDITED
