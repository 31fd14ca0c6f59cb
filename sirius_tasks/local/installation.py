"""Which installation an operator's command is about: the one that its settings name, or else the local stack."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import exc
from sqlalchemy.orm import Session

from sirius_tasks.core.database import DATABASE_DOWN
from sirius_tasks.core.errors import Unavailable
from sirius_tasks.core.settings import PREFIX, BadSetting, Settings, get_settings, read_settings
from sirius_tasks.local import stack
from sirius_tasks.local.state import find_home, load
from sirius_tasks.operations import probes


def is_local(server: str) -> bool:
    """Whether the setting, such as "database_url", is the local stack's to give."""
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
    if not is_local(server):
        return get_settings()
    home = find_home(get_settings())
    exports = stack.ensure() if start else None
    state = load(home)
    if state is None or not state.ports:
        raise Unavailable(
            f"There is no local stack in {home.path}. Run `sirius-tasks up`, or set {PREFIX}DATABASE_URL."
        )
    # For the servers that we go on to start, which import the same job kinds as the stack's own.
    os.environ.update(state.python)
    return read_settings(exports or state.exports(home))


@contextmanager
def database_session(settings: Settings) -> Iterator[Session]:
    """One transaction, with an error that a person can act on where the server is down."""
    try:
        with probes.open_session(settings.require("database_url")) as session, session.begin():
            yield session
    except DATABASE_DOWN as error:
        detail = f"The database is out of reach: {probes.describe(error)}. Start it, or correct {PREFIX}DATABASE_URL."
        raise Unavailable(detail, code="database_unavailable") from None
    except exc.DBAPIError as error:
        detail = (
            f"The database refused: {probes.describe(error)}. Check the rights of the role in {PREFIX}DATABASE_URL."
        )
        raise Unavailable(detail, code="database_unavailable") from None
