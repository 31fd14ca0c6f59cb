"""Regular expressions that match bytes in linear time, through RE2, and are safe in a process that forks."""

import os
import threading
from typing import Any

import re2

# RE2 takes locks of its own while it searches. A process that is forked meanwhile by another thread would inherit them,
# and hang at its first log line. So a fork waits until no search is under way.
_SEARCHING = threading.RLock()
os.register_at_fork(before=_SEARCHING.acquire, after_in_parent=_SEARCHING.release, after_in_child=_SEARCHING.release)


class LinearPattern:
    def __init__(self, source: str, options: Any = None) -> None:
        self._compiled = re2.compile(source.encode(), options)

    def matches_all_of(self, data: bytes) -> bool:
        with _SEARCHING:
            return self._compiled.fullmatch(data) is not None

    def search(self, data: bytes, position: int = 0) -> Any:
        with _SEARCHING:
            return self._compiled.search(data, position)

    def find_all(self, data: bytes) -> list[Any]:
        with _SEARCHING:
            return list(self._compiled.finditer(data))
