"""A catalog in memory, on which a change is worked out before anything is written."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from marshmallow import ValidationError

from sirius_tasks.catalog import keys
from sirius_tasks.catalog.errors import UnreadableRecord
from sirius_tasks.schemas.storage import from_json


@dataclass(frozen=True)
class RecordInfo:
    """What an envelope says. They are stored beside its digest, so that it is parsed once."""

    checksum: str = ""  # of the content
    fingerprint: str = ""  # of all that a person can edit
    label: str | None = None  # the source that the record names
    listing: dict[str, Any] = field(default_factory=dict)
    problem: str | None = None


Examine = Callable[[str, bytes], RecordInfo]


def as_document(value: bytes | None) -> dict[str, Any]:
    """A derived record's JSON. One that can't be read is written anew, and the history keeps the old value."""
    try:
        return from_json(value) if value else {}
    except ValidationError:
        return {}


class Draft:
    def __init__(
        self,
        examine: Examine,
        values: Mapping[str, bytes],
        facts: Mapping[str, RecordInfo],
        unusable: Mapping[str, str],
        now: datetime,
    ) -> None:
        self.before = values
        self.values = dict(values)
        self.unusable = unusable
        self.now = now
        self._examine = examine
        self._facts = dict(facts)
        self._touched: set[str] = set()

    def get(self, key: str) -> bytes | None:
        return self.values.get(key)

    def document(self, key: str) -> dict[str, Any]:
        return as_document(self.values.get(key))

    def put(self, key: str, value: bytes | None, facts: RecordInfo | None = None) -> None:
        """None deletes the key."""
        self._touched.add(key)
        self._facts.pop(key, None)
        if facts:
            self._facts[key] = facts
        if value is None:
            self.values.pop(key, None)
        else:
            self.values[key] = value

    def facts(self, key: str) -> RecordInfo | None:
        """None where the envelope does not exist."""
        if key not in self.values:
            return RecordInfo(problem=self.unusable[key]) if key in self.unusable else None
        if key not in self._facts:
            try:
                self._facts[key] = self._examine(key, self.values[key])
            except UnreadableRecord as error:
                self._facts[key] = RecordInfo(problem=error.reason)
        return self._facts[key]

    def readable(self, key: str) -> bool:
        facts = self.facts(key)
        return facts is not None and facts.problem is None

    def changed(self, key: str) -> bool:
        return key in self._touched and self.values.get(key) != self.before.get(key)

    def writes(self) -> dict[str, bytes | None]:
        return {key: self.values.get(key) for key in sorted(self._touched) if self.changed(key)}

    def envelopes(self) -> Iterator[str]:
        return filter(keys.is_envelope, self.values)

    def settled(self) -> "Draft":
        """A new draft that starts from this one's result."""
        return Draft(self._examine, self.values, self._facts, self.unusable, self.now)
