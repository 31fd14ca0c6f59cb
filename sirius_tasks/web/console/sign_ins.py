"""Console sessions and one-time sign-in tickets. Each expires, and stops working when its token is revoked."""

import secrets
from datetime import datetime, timedelta
from uuid import UUID

from sqlalchemy import ColumnElement, and_, delete, func, select
from sqlalchemy.orm import Mapped, Session, mapped_column

from sirius_tasks.core.database import Base
from sirius_tasks.core.errors import Unauthorized
from sirius_tasks.core.tokens import Token, digest_of

TICKET_LIFE = timedelta(minutes=2)
SESSION_LIFE = timedelta(hours=12)


class SignIn(Base):
    __tablename__ = "sign_ins"

    digest: Mapped[str] = mapped_column(primary_key=True)
    token_id: Mapped[UUID]
    is_ticket: Mapped[bool]
    expires_at: Mapped[datetime]


def issue_ticket(session: Session, token: Token) -> str:
    """Creates a secret for a sign-in link. It works only once, so it is safe in a browser's history."""
    return _add(session, token, is_ticket=True, life=TICKET_LIFE)


def redeem_ticket(session: Session, ticket: str) -> Token:
    token_id = session.scalar(delete(SignIn).where(_valid(ticket, is_ticket=True)).returning(SignIn.token_id))
    token = session.scalar(select(Token).where(Token.id == token_id, Token.revoked_at.is_(None)))
    if token is None:
        raise Unauthorized("This link was used or has expired. Get a new one with: sirius-tasks console")
    return token


def open_session(session: Session, token: Token) -> str:
    return _add(session, token, is_ticket=False, life=SESSION_LIFE)


def token_of_session(session: Session, secret: str) -> Token:
    signed_in = select(Token).join(SignIn, SignIn.token_id == Token.id).where(_valid(secret, is_ticket=False))
    token = session.scalar(signed_in.where(Token.revoked_at.is_(None)))
    if token is None:
        raise Unauthorized("Your session has ended. Sign in again.")
    return token


def close_session(session: Session, secret: str) -> None:
    session.execute(delete(SignIn).where(SignIn.digest == digest_of(secret)))


def _add(session: Session, token: Token, *, is_ticket: bool, life: timedelta) -> str:
    session.execute(delete(SignIn).where(SignIn.expires_at < func.now()))
    secret = secrets.token_urlsafe(32)
    session.add(SignIn(digest=digest_of(secret), token_id=token.id, is_ticket=is_ticket, expires_at=func.now() + life))
    return secret


def _valid(secret: str, *, is_ticket: bool) -> ColumnElement[bool]:
    return and_(SignIn.digest == digest_of(secret), SignIn.is_ticket == is_ticket, SignIn.expires_at > func.now())
