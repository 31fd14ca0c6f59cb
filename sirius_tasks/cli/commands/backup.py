"""`backup` and `restore`."""

import shutil
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sirius_tasks.cli.output import emit, json_mode, note, raw_stdout, say

if TYPE_CHECKING:
    from sirius_tasks.operations.restore import Restored

_STREAM = Path("-")
_ENCRYPTED = "The files of unfinished jobs and the addresses of webhooks"


def register(app: typer.Typer) -> None:
    app.command()(backup)
    app.command()(restore)


def backup(file: Annotated[Path, typer.Argument(help="The file to write, or - for stdout.")]) -> None:
    """Save jobs, evidence, triage, tokens and the catalog, while work goes on."""
    from sirius_tasks.local.backup import backup_source
    from sirius_tasks.operations.backup import back_up, check_target, write_dump

    if file == _STREAM:
        if json_mode() or sys.stdout.isatty():
            raise typer.BadParameter("A backup is binary: redirect stdout, without --json, or name a file.")
        write_dump(backup_source(), raw_stdout())
        note(f"{_ENCRYPTED} open only with SIRIUS_TASKS_SECRET_KEY, which is not in this backup. Keep it too.")
        return
    check_target(file)
    made = back_up(backup_source(), file)

    def show() -> None:
        say(f"Wrote {made.file} ({made.bytes:,} bytes).")
        key = f"the key in {made.key_file}" if made.key_file else "SIRIUS_TASKS_SECRET_KEY, which is not in it"
        say(f"{_ENCRYPTED} open only with {key}.")

    emit(asdict(made), show)


def restore(
    file: Annotated[
        Path, typer.Argument(exists=True, dir_okay=False, allow_dash=True, help="A backup, or - for stdin.")
    ],
) -> None:
    """Load a backup into an empty home or database. It never overwrites data."""
    if file.is_file():
        restored = _restore(file, str(file))
    else:
        # The file is read twice, which a pipe does not allow.
        with tempfile.NamedTemporaryFile() as copy, open(0 if file == _STREAM else file, "rb") as source:
            shutil.copyfileobj(source, copy)
            copy.flush()
            restored = _restore(Path(copy.name), "The input")

    def show() -> None:
        say(f"Restored. Unfinished jobs: {restored.unfinished_jobs}.")
        if restored.without_worker:
            kinds = ", ".join(f"{kind} ({count:,})" for kind, count in restored.without_worker.items())
            start = "sirius-tasks up" if restored.workers else "sirius-tasks worker"
            note(f"These wait until a worker has their kind: {kinds}. A backup holds no settings or code.")
            note(f"For kinds of your own, run: PYTHONPATH=FOLDER SIRIUS_TASKS_IMPORTS=MODULES {start}")
        if restored.unfinished_jobs and not restored.key_restored:
            note("Those with files need the old SIRIUS_TASKS_SECRET_KEY, and fail with input_unreadable without it.")
        if not restored.workers:
            note("The catalog returns to Valkey once a worker runs.")

    emit(asdict(restored), show)


def _restore(file: Path, name: str) -> "Restored":
    from sirius_tasks.core.settings import get_settings
    from sirius_tasks.local.installation import is_local
    from sirius_tasks.local.restore import restore_stack
    from sirius_tasks.operations.restore import check_backup, restore_database

    check_backup(file, name)
    return restore_stack(file) if is_local("database_url") else restore_database(get_settings(), file)
