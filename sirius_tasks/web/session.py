"""The request's database session."""

from collections.abc import Iterator
from contextlib import contextmanager

from flask import g
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from sirius_tasks.core.database import SIDE_WORK, get_engine


def db() -> Session:
    """This request's session. It commits after the view returns and before the answer goes out; an error rolls back.

    A streamed body runs after that commit: let its generator open a session of its own.
    """
    if "db" not in g:
        g.db = Session(get_engine(), expire_on_commit=False, info={SIDE_WORK: commit_at_once})
    session: Session = g.db
    return session


@contextmanager
def commit_at_once(session: Session) -> Iterator[None]:
    """Commits the block's writes, unless the request has written before it.

    A request that kept their locks and then took others could deadlock.
    """
    had_written = session.scalar(select(func.pg_current_xact_id_if_assigned().is_not(None)))
    yield
    if not had_written:
        session.commit()


def commit() -> None:
    if "db" in g:
        db().commit()


def close(_error: BaseException | None = None) -> None:
    if "db" in g:
        db().close()
