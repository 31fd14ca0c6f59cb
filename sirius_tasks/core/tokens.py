"""API tokens. Only their hashes are stored, and a token's name is the client that its jobs belong to."""

import hashlib
import re
import secrets
from collections.abc import Iterable
from datetime import datetime
from uuid import UUID, uuid4

from sqlalchemy import ARRAY, Text, func, select, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Mapped, Session, mapped_column

from sirius_tasks.core.access import SCOPES, Principal
from sirius_tasks.core.database import Base
from sirius_tasks.core.errors import Conflict, NotFound, Refused, Unauthorized
from sirius_tasks.schemas.refs import plain_ref

TOKEN_PREFIX = "sirius_"
LOCAL_STACK_TOKEN = "local"  # the name of the admin token that `sirius-tasks up` creates
_SCOPES_WITHIN_REFS = ("read", "scan", "triage", "advise")
_NAME = re.compile(r"\w[\w.@:+ -]{0,99}(?<! )")


class Token(Base):
    __tablename__ = "tokens"

    id: Mapped[UUID] = mapped_column(primary_key=True)
    name: Mapped[str]
    digest: Mapped[str]
    scopes: Mapped[list[str]] = mapped_column(ARRAY(Text))
    project: Mapped[str | None]
    refs: Mapped[list[str]] = mapped_column(ARRAY(Text))
    created_at: Mapped[datetime] = mapped_column(server_default=func.now())
    revoked_at: Mapped[datetime | None]

    @property
    def principal(self) -> Principal:
        return Principal(self.name, frozenset(self.scopes), self.project, tuple(self.refs))


def digest_of(secret: str) -> str:
    # Our secrets are 256 random bits, so a salt or a slow hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def create_token(
    session: Session, name: str, scopes: Iterable[str], project: str | None = None, refs: Iterable[str] = ()
) -> str:
    """Returns the secret, which is never available again. The caller commits."""
    wanted = set(scopes)
    if not _NAME.fullmatch(name):
        raise Refused("name: use up to 100 letters, digits and . _ - @ : +, starting with a letter or digit.")
    if not wanted:
        raise Refused(f"scopes: give at least one of {', '.join(SCOPES)}.")
    if unknown := wanted - set(SCOPES):
        raise Refused(f'scopes: "{min(unknown)}" is not one of {", ".join(SCOPES)}.')
    if project is not None and not project.strip():
        raise Refused("project: it is empty. Name a project, or leave it out for a token that is not bound to one.")
    patterns = list(dict.fromkeys(map(plain_ref, refs)))
    if patterns and (beyond := wanted - set(_SCOPES_WITHIN_REFS)):
        raise Refused(
            f"refs: the scope {min(beyond)} reaches beyond any ref. A token that is bound to refs can have only "
            f"{', '.join(_SCOPES_WITHIN_REFS)}."
        )
    secret = TOKEN_PREFIX + secrets.token_hex(32)
    new = insert(Token).values(
        id=uuid4(),
        name=name,
        digest=digest_of(secret),
        scopes=sorted(wanted, key=SCOPES.index),
        project=project,
        refs=patterns,
    )
    if session.scalar(new.on_conflict_do_nothing().returning(Token.id)) is None:
        raise Conflict(f"A token named {name} exists. Revoke it first, or choose another name.", code="token_exists")
    return secret


def verify_token(session: Session, secret: str) -> Token:
    token = session.scalar(select(Token).where(Token.digest == digest_of(secret), Token.revoked_at.is_(None)))
    if token is None:
        raise Unauthorized("This token is unknown or revoked. Make a new one with: sirius-tasks tokens create")
    return token


def list_tokens(session: Session) -> list[Token]:
    """The tokens that work, by name."""
    return list(session.scalars(select(Token).where(Token.revoked_at.is_(None)).order_by(Token.name)))


def revoke_token(session: Session, name: str) -> Token:
    live = update(Token).where(Token.name == name, Token.revoked_at.is_(None))
    token: Token | None = session.scalar(live.values(revoked_at=func.now()).returning(Token))
    if token is None:
        raise NotFound(f"There is no token named {name}. See: sirius-tasks tokens list")
    return token
