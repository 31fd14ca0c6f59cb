"""Chooses what `backup` saves: the local stack's database and key, or the database that the settings name."""

from sirius_tasks.core.errors import Refused
from sirius_tasks.core.settings import PREFIX, get_settings
from sirius_tasks.local.installation import is_local, settings_with
from sirius_tasks.local.state import find_home, load
from sirius_tasks.operations.backup import BackupSource


def backup_source() -> BackupSource:
    if not is_local("database_url"):
        return BackupSource(get_settings())
    home = find_home(get_settings())
    if (state := load(home)) is None:
        raise Refused(f"There is no local stack in {home.path} to back up. Set {PREFIX}HOME or {PREFIX}DATABASE_URL.")
    settings = settings_with("database_url")
    state = load(home) or state  # starting the stack may have given it new settings
    return BackupSource(
        settings,
        # Users' own tables in the private database commit together with jobs, and have no other backup.
        whole_database="postgres" in state.servers,
        # Only a key that the stack generated is saved. A key that the user set is theirs to keep.
        secret_key=None if "SECRET_KEY" in state.given else state.secrets["SECRET_KEY"],
    )
