"""Who is asking, and what they may do."""

from dataclasses import dataclass

from sqlalchemy.orm import Session

from sirius_tasks.core.errors import Forbidden

SCOPES = ("read", "scan", "triage", "advise", "jobs", "catalog", "admin")


@dataclass(frozen=True)
class Principal:
    name: str
    scopes: frozenset[str]
    project: str | None = None

    def has(self, scope: str) -> bool:
        return scope in self.scopes or "admin" in self.scopes

    def require(self, *any_of: str) -> None:
        if not any(map(self.has, any_of)):
            raise Forbidden(f"The token {self.name} lacks the scope {' or '.join(any_of)}. Use a token that has it.")

    def require_project(self, project: str) -> None:
        if self.project not in (None, project):
            raise Forbidden(f"The token {self.name} is bound to the project {self.project}. Use a token for {project}.")


def principal_of(session: Session) -> Principal:
    """The token behind a web request's session. Whoever reaches the database directly counts as an admin."""
    principal: Principal = session.info.get("principal", Principal("database", frozenset({"admin"})))
    return principal
