"""Making a backup. The catalog needs no part of its own: PostgreSQL holds its generations."""

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from sirius_tasks.core.errors import Refused
from sirius_tasks.core.schema_version import check_schema
from sirius_tasks.core.settings import PREFIX, get_settings
from sirius_tasks.local.home import sync_folder, write_private
from sirius_tasks.local.installation import database_session, is_local, settings_with
from sirius_tasks.local.state import State, find_home, load
from sirius_tasks.operations import dumps


@dataclass(frozen=True)
class Backup:
    file: Path
    bytes: int
    key_file: Path | None


def key_file_of(backup: Path) -> Path:
    """Inputs are encrypted so that a dump alone does not give them away. Their key therefore gets its own file."""
    return backup.with_name(backup.name + ".key")


def back_up(file: Path) -> Backup:
    """An earlier backup of that name is replaced only once the new one is whole."""
    _refuse_to_overwrite(file)
    with tempfile.TemporaryDirectory(dir=file.parent, prefix=".backup-") as folder:
        draft = Path(folder, "draft")
        draft.touch(0o600)
        with draft.open("wb") as output:
            state = write_dump(output)
            os.fsync(output.fileno())
        key_file = None
        # A key that the user gave is the user's to keep.
        if state and "SECRET_KEY" not in state.given:
            write_private(key_file := key_file_of(file), state.secrets["SECRET_KEY"] + "\n")
        draft.replace(file)
    sync_folder(file.parent)
    return Backup(file, file.stat().st_size, key_file)


def write_dump(output: IO[bytes]) -> State | None:
    """Returns the state of the local stack, where the database is that stack's."""
    home, local = find_home(get_settings()), is_local("database_url")
    if local and load(home) is None:
        raise Refused(f"There is no local stack in {home.path} to back up. Set {PREFIX}HOME or {PREFIX}DATABASE_URL.")
    settings = settings_with("database_url")
    state = load(home) if local else None
    with database_session(settings) as session:
        check_schema(session.connection())
        major = dumps.server_major(session)
    # In the private database, the user's tables commit with jobs and have no other backup.
    private = state is not None and "postgres" in state.servers
    dumps.dump(settings.require("database_url"), major, output, whole_database=private)
    return state


def _refuse_to_overwrite(file: Path) -> None:
    if not file.parent.is_dir():
        raise Refused(f"The folder {file.parent} does not exist. Make it, or name another file.")
    if file.is_file():
        with file.open("rb") as existing:
            if existing.read(len(dumps.SIGNATURE)) in (b"", dumps.SIGNATURE):
                return
    if file.exists():
        raise Refused(f"{file} exists and is not a backup. Name another file, or - for stdout.")
