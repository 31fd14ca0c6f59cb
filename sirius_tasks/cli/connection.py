"""The server that commands talk to."""

from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sirius_tasks.client import Client


@cache
def connect() -> "Client":
    """A client for SIRIUS_TASKS_URL or, where that is not set, for the local stack, which starts if need be."""
    from sirius_tasks.client import Client
    from sirius_tasks.core.settings import PREFIX, BadSetting, get_settings

    if get_settings().url:
        return Client()
    if find_spec("supervisor") is None:
        raise BadSetting(
            f"{PREFIX}URL is not set. Set it and {PREFIX}TOKEN to use a server, "
            "or install sirius-tasks[server] to run a local stack."
        )
    from sirius_tasks.local import stack

    settings = stack.ensure()
    return Client(settings[PREFIX + "URL"], settings[PREFIX + "TOKEN"])
