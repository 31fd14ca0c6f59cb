"""What is in use: for `status`, for a scan, and for matching in the web server."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any

from msgspec.structs import asdict
from sqlalchemy import select
from sqlalchemy.orm import Session

from sirius_tasks.core.data_files import DataFiles, default_cache, writable_cache
from sirius_tasks.core.database import database_time
from sirius_tasks.dependencies.matching import IndexFile, Matcher
from sirius_tasks.scanner_data.files import read_file
from sirius_tasks.scanner_data.generations import active_generation
from sirius_tasks.scanner_data.models import Generation, Part
from sirius_tasks.schemas.scanner_manifest import UsedData
from sirius_tasks.schemas.scanner_request import MAX_ADVISORY_AGE_DAYS, DataGeneration, DataKind, DataPart


@dataclass(frozen=True)
class Snapshot:
    """The generations that were active at one moment. One scan uses one snapshot throughout."""

    generations: list[DataGeneration]  # for the scanner
    used: list[UsedData]  # for the scan's record

    def files(self, session: Session) -> dict[str, Iterator[bytes]]:
        """The content of each part by its digest. Nothing is read until it is iterated."""
        return {
            part.digest: read_file(session, each.kind, part.digest) for each in self.generations for part in each.parts
        }


def snapshot(session: Session) -> Snapshot:
    active = session.scalars(select(Generation).where(Generation.active).order_by(Generation.kind)).all()
    now = database_time(session)
    generations, used = [], []
    for each in active:
        kind, synced_at = DataKind(each.kind), each.synced_at
        parts = [
            DataPart(name=it.name, digest=it.digest, covers=it.covers, age_days=_age_days(now, it.synced_at))
            for it in each.parts
        ]
        generations.append(DataGeneration(kind=kind, number=each.number, parts=parts))
        used.append(UsedData(kind=kind, generation=each.number, synced_at=synced_at, age_seconds=_age(now, synced_at)))
    return Snapshot(generations, used)


def status(session: Session, kind: DataKind) -> dict[str, Any]:
    kept = session.scalars(select(Generation).filter_by(kind=kind).order_by(Generation.number.desc())).all()
    active = next((each for each in kept if each.active), None)
    now = database_time(session)
    expires = kind is DataKind.ADVISORIES
    return {
        "kind": kind,
        "generation": active and active.number,
        "synced_at": active and active.synced_at,
        "age_seconds": active and _age(now, active.synced_at),
        "parts": [
            asdict(part) | {"stale": expires and _is_stale(now, part)}
            for part in sorted(active.parts if active else [], key=lambda part: (part.source, part.name))
        ],
        "generations": [
            {"number": each.number, "active": each.active, "records": sum(part.records for part in each.parts)}
            | {"client": each.client, "job_id": each.job_id, "created_at": each.created_at}
            for each in kept
        ],
    }


def todays_advisories(session: Session) -> tuple[Matcher, set[str]]:
    """A matcher for the active generation, and the ecosystems that it covers. This host fetches each file once."""
    active = active_generation(session, DataKind.ADVISORIES)
    parts, now = active.parts if active else [], database_time(session)
    return _matcher(session, parts), {name for part in parts if not _is_stale(now, part) for name in part.covers}


def advisories_of(session: Session, number: int | None) -> Matcher:
    """A matcher for one generation. It is empty where that is no longer kept."""
    generation = session.get(Generation, (DataKind.ADVISORIES, number)) if number else None
    return _matcher(session, generation.parts if generation else [])


def _matcher(session: Session, parts: list[Part]) -> Matcher:
    files = _local_files()
    for part in parts:
        if not files.has(part.digest):
            files.add(part.digest, read_file(session, DataKind.ADVISORIES, part.digest))
    return Matcher(IndexFile(part.name, files.folder / part.digest, bool(part.covers)) for part in parts)


@cache
def _local_files() -> DataFiles:
    return DataFiles(writable_cache(default_cache()))


def _is_stale(now: datetime, part: Part) -> bool:
    return _age_days(now, part.synced_at) > MAX_ADVISORY_AGE_DAYS


def _age(now: datetime, then: datetime) -> int:
    return max(0, int((now - then).total_seconds()))


def _age_days(now: datetime, then: datetime) -> int:
    """The age in days, rounded up so that it passes a limit at the same moment as the exact age."""
    return _age(now, then) // 86400 + 1
