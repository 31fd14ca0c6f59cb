"""Chooses what `backup` saves: the local stack's database and key, or the database that the settings name."""

from sirius_tasks.core.errors import Refused
from sirius_tasks.core.settings import PREFIX, get_settings
from sirius_tasks.local import processes
from sirius_tasks.local.backup_contents import source_of
from sirius_tasks.local.installation import is_local, settings_with
from sirius_tasks.local.state import find_home, load
from sirius_tasks.operations.backup import BackupSource


def backup_source() -> BackupSource:
    if not is_local("database_url"):
        return BackupSource(get_settings())
    home = find_home(get_settings())
    if (state := load(home)) is None:
        raise Refused(f"There is no local stack in {home.path} to back up. Set {PREFIX}HOME or {PREFIX}DATABASE_URL.")
    # Start the stack only where that is needed: a start may upgrade the database that is to be saved.
    needs_start = "postgres" in state.servers and not processes.find(home, "postgres")
    settings = settings_with("database_url", start=needs_start)
    return source_of(load(home) or state, settings)  # starting the stack may have given it new settings
