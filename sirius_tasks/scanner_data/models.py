"""The tables of advisories and rules, and the parts that a generation lists."""

from datetime import datetime
from typing import Any
from uuid import UUID

import msgspec
from msgspec import Struct
from sqlalchemy import FetchedValue
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import Mapped, mapped_column

from sirius_tasks.core.database import Base


class Part(Struct, frozen=True, kw_only=True):
    """One file of a generation. A sync replaces the part that has the same source and name."""

    source: str
    name: str  # for advisories, the ecosystem
    digest: str
    records: int
    covers: list[str]  # the ecosystems or languages for which a scan may rely on it
    synced_at: datetime  # when a sync last brought it, or found it unchanged
    details: dict[str, Any] = {}  # whatever else its sync wants to remember or show


class Generation(Base):
    __tablename__ = "data_generations"

    kind: Mapped[str] = mapped_column(primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    active: Mapped[bool]
    previous: Mapped[int | None]
    stored_parts: Mapped[list[Any]] = mapped_column("parts", JSONB)
    client: Mapped[str]
    job_id: Mapped[UUID]
    created_at: Mapped[datetime] = mapped_column(server_default=FetchedValue())

    @property
    def parts(self) -> list[Part]:
        """The most recently synced first."""
        return sorted(msgspec.convert(self.stored_parts, list[Part]), key=lambda part: part.synced_at, reverse=True)

    @property
    def synced_at(self) -> datetime:
        return max((part.synced_at for part in self.parts), default=self.created_at)


class Chunk(Base):
    __tablename__ = "data_chunks"

    kind: Mapped[str] = mapped_column(primary_key=True)
    digest: Mapped[str] = mapped_column(primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    content: Mapped[bytes]
