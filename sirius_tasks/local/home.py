"""The stack's folder."""

import fcntl
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Home:
    path: Path

    @property
    def state_file(self) -> Path:
        return self.path / "stack.json"

    @property
    def run(self) -> Path:
        """What is written anew at each start. It is also the processes' current folder, so it holds no Python."""
        return self.path / "run"

    @property
    def logs(self) -> Path:
        return self.path / "logs"

    def data(self, name: str) -> Path:
        return self.path / "data" / name

    def log(self, name: str) -> Path:
        return self.logs / f"{name}.log"

    def create(self) -> None:
        # A folder that the user made keeps its permissions, so nothing secret relies on them.
        for folder in (self.path, self.run, self.logs, self.path / "data"):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """One command at a time changes the stack. The kernel frees the lock of a command that is killed."""
        with open(self.run / "command.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield


def read_note(path: Path) -> Any:
    """A JSON file in run/, or None where it is missing or a crash has cut it short."""
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None
