"""Who is asking, and what they may do."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sqlalchemy import Connection
from sqlalchemy.orm import Session

from sirius_tasks.core.errors import Forbidden, Unauthorized
from sirius_tasks.core.text import wildcard_matcher

SCOPES = ("read", "scan", "triage", "advise", "jobs", "catalog", "admin")


@dataclass(frozen=True)
class Principal:
    name: str
    scopes: frozenset[str]
    project: str | None = None
    refs: tuple[str, ...] = ()  # patterns; none means any ref

    def has(self, scope: str) -> bool:
        return scope in self.scopes or "admin" in self.scopes

    def require(self, *any_of: str) -> None:
        if not any(map(self.has, any_of)):
            raise Forbidden(f"The token {self.name} lacks the scope {' or '.join(any_of)}. Use a token that has it.")

    def require_project(self, project: str) -> None:
        if self.project not in (None, project):
            raise Forbidden(f"The token {self.name} is bound to the project {self.project}. Use a token for {project}.")

    def may_see(self, ref: str | None) -> bool:
        return not self.refs or (ref is not None and bool(wildcard_matcher(self.refs)(ref)))

    def require_ref(self, ref: str | None) -> None:
        if not self.may_see(ref):
            found = (
                "this scan has no ref. Name one with --ref"
                if ref is None
                else f"{ref} is none of them. Use another token"
            )
            raise Forbidden(f"The token {self.name} is bound to the refs {', '.join(self.refs)}, and {found}.")


# Whoever reaches the database directly could change any row anyway.
DATABASE_USER = Principal("database", frozenset({"admin"}))


def principal_of(session: Session) -> Principal:
    """Who is acting through this session. Each entry point names one, so a route that forgets to is refused."""
    if "principal" not in session.info:
        raise Unauthorized("This request has no token.")
    principal: Principal = session.info["principal"]
    return principal


@contextmanager
def acting_as(session: Session | Connection, principal: Principal) -> Iterator[None]:
    """For an entry point. A session that already has a principal, as a web request's does, keeps it."""
    is_new = "principal" not in session.info
    session.info.setdefault("principal", principal)
    try:
        yield
    finally:
        if is_new:
            del session.info["principal"]
