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
        """Files that each start rewrites. It is the programs' working directory, so it must hold no Python module."""
        return self.path / "run"

    @property
    def logs(self) -> Path:
        return self.path / "logs"

    def data(self, name: str) -> Path:
        return self.path / "data" / name

    def log(self, name: str) -> Path:
        return self.logs / f"{name}.log"

    def create(self) -> None:
        # An existing folder keeps its permissions, so each secret file sets its own.
        for folder in (self.path, self.run, self.logs, self.path / "data"):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Lets one command at a time change the stack. The kernel releases the lock if the command is killed."""
        with open(self.run / "command.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield


def read_note(path: Path) -> Any:
    """A JSON file in run/, or None where it is missing or a crash has cut it short."""
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None
