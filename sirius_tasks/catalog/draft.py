"""A catalog in memory, on which a change is worked out before anything is written."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from marshmallow import ValidationError

from sirius_tasks.catalog import keys
from sirius_tasks.catalog.errors import UnreadableRecord
from sirius_tasks.schemas.storage import from_json

# Raise this when parsing finds something new. The audit then parses the stored envelopes again.
INFO_VERSION = 1


@dataclass(frozen=True)
class RecordInfo:
    """What parsing an envelope gave. It is stored with the envelope's digest, so each value is parsed only once."""

    checksum: str = ""  # SHA-256 of the YAML or Lua
    fingerprint: str = ""  # a hash of everything that a person can edit
    label: str | None = None  # the source that the record names
    listing: dict[str, Any] = field(default_factory=dict)  # the fields that lists show
    problem: str | None = None  # why the envelope can't be decoded
    fault: str | None = None  # why agents or Nmap can't use the content
    corrected: str | None = None  # the checksum of the content's corrected form, if it has one
    version: int = INFO_VERSION


Examine = Callable[[str, bytes], RecordInfo]


def as_document(value: bytes | None) -> dict[str, Any]:
    """Parses a meta record or manifest. An unreadable one counts as empty, so the next change rebuilds it."""
    try:
        return from_json(value) if value else {}
    except ValidationError:
        return {}


class Draft:
    def __init__(
        self,
        examine: Examine,
        values: Mapping[str, bytes],
        infos: Mapping[str, RecordInfo],
        unusable: Mapping[str, str],
        now: datetime,
    ) -> None:
        self.before = values
        self.values = dict(values)
        self.unusable = unusable
        self.now = now
        self._examine = examine
        self._infos = dict(infos)
        self._touched: set[str] = set()
        self.attachments: dict[str, bytes] = {}  # by digest: contents to keep in the history, and not in Valkey
        self.forgotten: Mapping[str, str] = {}  # by key: digests of values that we wrote, and that the history lacks

    def get(self, key: str) -> bytes | None:
        return self.values.get(key)

    def document(self, key: str) -> dict[str, Any]:
        return as_document(self.values.get(key))

    def put(self, key: str, value: bytes | None, info: RecordInfo | None = None) -> None:
        """Sets a key, or deletes it if `value` is None. Passing `info` saves parsing the value."""
        self._touched.add(key)
        self._infos.pop(key, None)
        if info:
            self._infos[key] = info
        if value is None:
            self.values.pop(key, None)
        else:
            self.values[key] = value

    def info(self, key: str) -> RecordInfo | None:
        """The parsed envelope, or None if the key does not exist."""
        if key not in self.values:
            return RecordInfo(problem=self.unusable[key]) if key in self.unusable else None
        if key not in self._infos:
            try:
                self._infos[key] = self._examine(key, self.values[key])
            except UnreadableRecord as error:
                self._infos[key] = RecordInfo(problem=error.reason)
        return self._infos[key]

    def readable(self, key: str) -> bool:
        info = self.info(key)
        return info is not None and info.problem is None

    def changed(self, key: str) -> bool:
        return key in self._touched and self.values.get(key) != self.before.get(key)

    def writes(self) -> dict[str, bytes | None]:
        return {key: self.values.get(key) for key in sorted(self._touched) if self.changed(key)}

    def envelopes(self) -> Iterator[str]:
        return filter(keys.is_envelope, self.values)

    def next_draft(self) -> "Draft":
        """A new draft that starts from this one's result."""
        return Draft(self._examine, self.values, self._infos, self.unusable, self.now)
