"""The stack's folder."""

import fcntl
import json
import os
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


def write_private(path: Path, text: str) -> None:
    """Replaces a file whole and durably, with one that only its owner reads."""
    draft = path.with_name(f"{path.name}.{os.getpid()}.new")
    with open(draft, "w", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def read_note(path: Path) -> Any:
    """A JSON file in run/, or None where it is missing or a crash has cut it short."""
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None
