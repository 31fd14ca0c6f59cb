"""Writes a backup. A database dump is enough, since PostgreSQL also holds the catalog's generations."""

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from sirius_tasks.core.errors import Refused
from sirius_tasks.core.schema_version import check_schema, stored_revision
from sirius_tasks.core.settings import Settings
from sirius_tasks.operations import dumps
from sirius_tasks.operations.database import database_session
from sirius_tasks.operations.files import sync_folder, write_private


@dataclass(frozen=True, repr=False)
class BackupSource:
    settings: Settings
    whole_database: bool = False  # otherwise only our schema
    secret_key: str | None = None  # if set, it is saved in a file beside the backup


@dataclass(frozen=True)
class Backup:
    file: Path
    bytes: int
    key_file: Path | None


def key_file_of(backup: Path) -> Path:
    """The file for the key that encrypts job inputs. It is separate, so that a dump alone does not reveal them."""
    return backup.with_name(backup.name + ".key")


def back_up(source: BackupSource, file: Path) -> Backup:
    """Writes a backup. An existing file is replaced only once the new one is complete: call `check_target` first."""
    with tempfile.TemporaryDirectory(dir=file.parent, prefix=".backup-") as folder:
        draft = Path(folder, "draft")
        draft.touch(0o600)
        with draft.open("wb") as output:
            write_dump(source, output)
            os.fsync(output.fileno())
        key_file = None
        if source.secret_key:
            write_private(key_file := key_file_of(file), source.secret_key + "\n")
        draft.replace(file)
    sync_folder(file.parent)
    return Backup(file, file.stat().st_size, key_file)


def write_dump(source: BackupSource, output: IO[bytes]) -> None:
    with database_session(source.settings) as session:
        # An older schema is saved as it is: that is the backup to make before `migrate`.
        if stored_revision(session.connection()) is None:
            check_schema(session.connection())
        major = dumps.server_major(session)
    dumps.dump(source.settings.require("database_url"), major, output, whole_database=source.whole_database)


def check_target(file: Path) -> None:
    """Refuses a path whose folder is missing, or that holds anything but an earlier backup."""
    if not file.parent.is_dir():
        raise Refused(f"The folder {file.parent} does not exist. Make it, or name another file.")
    if file.is_file():
        with file.open("rb") as existing:
            if existing.read(len(dumps.SIGNATURE)) in (b"", dumps.SIGNATURE):
                return
    if file.exists():
        raise Refused(f"{file} exists and is not a backup. Name another file, or - for stdout.")
