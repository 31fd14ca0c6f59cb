"""The database session of an operator's command."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import exc
from sqlalchemy.orm import Session

from sirius_tasks.core.database import DATABASE_DOWN
from sirius_tasks.core.errors import Unavailable
from sirius_tasks.core.settings import PREFIX, Settings
from sirius_tasks.operations import probes


@contextmanager
def database_session(settings: Settings) -> Iterator[Session]:
    """Opens one transaction. A database error becomes a message that says what to check."""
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
