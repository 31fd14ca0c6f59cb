"""What belongs in a backup of the local stack."""

from sirius_tasks.core.settings import Settings
from sirius_tasks.local.state import State
from sirius_tasks.operations.backup import BackupSource


def source_of(state: State, settings: Settings) -> BackupSource:
    return BackupSource(
        settings,
        # Users' own tables in the private database commit together with jobs, and have no other backup.
        whole_database="postgres" in state.servers,
        # Only a key that the stack generated is saved. A key that the user set is theirs to keep.
        secret_key=None if "SECRET_KEY" in state.given else state.secrets["SECRET_KEY"],
    )
