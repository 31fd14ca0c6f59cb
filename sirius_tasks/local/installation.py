"""Chooses the installation for an operator's command: the one in the settings, or else the local stack."""

import os

from sirius_tasks.core.errors import Unavailable
from sirius_tasks.core.settings import PREFIX, BadSetting, Settings, get_settings, read_settings
from sirius_tasks.local import stack
from sirius_tasks.local.state import find_home, import_path_of, load, with_settings


def is_local(server: str) -> bool:
    """Whether this setting, such as "database_url", comes from the local stack."""
    settings = get_settings()
    named = getattr(settings, server) or settings.url
    if named is None:
        return True
    state = load(find_home(settings)) if settings.home else None
    if state and named in (*state.issued, state.given.get(server.upper())):
        return True
    if getattr(settings, server) is None:
        raise BadSetting(
            f"This command does not go through {PREFIX}URL. Set {PREFIX}{server.upper()}, "
            f"or unset {PREFIX}URL and {PREFIX}TOKEN to use the local stack."
        )
    return False


def settings_with(server: str, start: bool = True) -> Settings:
    """The settings for a command that needs this server.

    On the local stack, they are the stack's with this shell's on top. The stack itself is not reconfigured: a worker
    with other IMPORTS is one more worker.
    """
    if not is_local(server):
        return get_settings()
    home = find_home(get_settings())
    if start:
        stack.ensure(keep_settings=True)
    state = load(home)
    if state is None or not state.ports:
        raise Unavailable(
            f"There is no local stack in {home.path}. Run `sirius-tasks up`, or set {PREFIX}DATABASE_URL."
        )
    # A server that this command starts must find the stack's job kinds as well as this shell's.
    paths = [os.environ.get("PYTHONPATH", ""), state.python.get("PYTHONPATH", "")]
    os.environ.update({**state.python, **os.environ, "PYTHONPATH": import_path_of(*paths)})
    return read_settings(with_settings(state, get_settings(), reconfigure=True).exports(home))


def worker_suffixes(settings: Settings) -> list[str]:
    """How the names of the local stack's workers end, if these settings are a local stack's."""
    state = load(find_home(settings)) if settings.home else None
    return [state.node_name("")] if state else []
