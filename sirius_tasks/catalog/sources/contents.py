"""A source's usable entries and rejected files, as a sync gets them."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from sirius_tasks.catalog import keys
from sirius_tasks.catalog.draft import Draft
from sirius_tasks.catalog.errors import BadFile
from sirius_tasks.core.text import storable

LEADS_OUT = "not a file inside the source: links that lead out of it are not followed"


@dataclass(frozen=True)
class Rejection:
    path: str
    line: int | None
    reason: str

    def __str__(self) -> str:
        return f"{self.path}{f':{self.line}' if self.line else ''}: {self.reason}"


@dataclass(frozen=True)
class Corrected:
    """One change that made a template readable for agents, or a script storable as text."""

    id: str
    path: str  # the file, or the key of a stored template
    line: int
    reason: str


@dataclass(frozen=True)
class SourceEntry:
    key: str
    path: str
    checksum: str  # of the content
    given: str  # a hash of the content and, for a script, of its manifest entry
    content: bytes
    write: Callable[[Draft], None]


@dataclass
class SourceContents:
    entries: dict[str, SourceEntry] = field(default_factory=dict)
    rejected: list[Rejection] = field(default_factory=list)
    corrected: list[Corrected] = field(default_factory=list)
    protected: set[str] = field(default_factory=set)  # the keys of rejected files, whose stored versions stay
    repository_manifest: bytes | None = None
    script_entries: dict[str, dict[str, Any]] = field(default_factory=dict)
    script_head: dict[str, str] = field(default_factory=dict)

    def reject(self, path: str, fault: BadFile, key: str | None = None) -> None:
        self.rejected.append(Rejection(storable(path), fault.line, storable(fault.reason)))
        if key:
            self.protected.add(key)

    def add_unique(self, entries: Iterable[SourceEntry]) -> None:
        by_key = defaultdict(list)
        for entry in entries:
            by_key[entry.key].append(entry)
        for key, same_id in by_key.items():
            if len(same_id) == 1:
                self.entries[key] = same_id[0]
                continue
            self.corrected = [each for each in self.corrected if each.id != keys.id_of(key)]
            for entry in same_id:
                other = same_id[1] if entry is same_id[0] else same_id[0]
                self.reject(entry.path, BadFile(f'duplicate id "{keys.id_of(key)}": {other.path} has it too'), key)


Progress = Callable[[int, int], None]
