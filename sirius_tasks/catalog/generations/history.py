"""The last known state of a catalog, and every state before it, in PostgreSQL."""

import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from psycopg2.extras import execute_values
from sqlalchemy import ARRAY, ColumnElement, Text, any_, delete, func, literal, or_, select, update
from sqlalchemy.orm import InstrumentedAttribute, Session

from sirius_tasks.catalog import keys
from sirius_tasks.catalog.draft import RecordInfo
from sirius_tasks.catalog.generations.plans import AUDIT_ACTIONS, Version
from sirius_tasks.catalog.models import Blob, Generation, KeyOwner, KeyValue
from sirius_tasks.catalog.sources.merge import Ownership
from sirius_tasks.core.database import SCHEMA

_BLOB_BATCH_BYTES = 4 << 20


@dataclass(frozen=True)
class State:
    number: int  # 0 before the first generation
    marker: str | None
    digests: dict[str, str]
    infos: dict[str, RecordInfo]


def head(session: Session, catalog: str) -> tuple[int, str | None]:
    """The active generation's number and marker."""
    row = session.execute(
        select(Generation.number, Generation.marker)
        .where(Generation.catalog == catalog, Generation.number.is_not(None))
        .order_by(Generation.number.desc())
        .limit(1)
    ).first()
    return (row.number, row.marker) if row else (0, None)


def last_generation(session: Session, catalog: str, *conditions: ColumnElement[bool]) -> int:
    """The number of the newest generation that meets the conditions, or 0."""
    return session.scalar(select(func.max(Generation.number)).where(Generation.catalog == catalog, *conditions)) or 0


def state(session: Session, catalog: str, at: int | None = None) -> State:
    number, marker = head(session, catalog) if at is None else (at, None)
    rows = session.execute(select(KeyValue.key, KeyValue.digest, KeyValue.facts).where(*_at(KeyValue, catalog, at)))
    found = State(number, marker, {}, {})
    for key, digest, info in rows:
        found.digests[key] = digest
        if info:
            found.infos[key] = RecordInfo(**json.loads(info))
    return found


def owners(session: Session, catalog: str, at: int | None = None) -> dict[str, Ownership]:
    columns = (KeyOwner.source, KeyOwner.path, KeyOwner.checksum, KeyOwner.given, KeyOwner.fingerprint)
    rows = session.execute(select(KeyOwner.key, *columns).where(*_at(KeyOwner, catalog, at)))
    return {key: Ownership(*owner) for key, *owner in rows}


def values(session: Session, catalog: str, digests: Mapping[str, str]) -> dict[str, bytes]:
    rows = session.execute(
        select(Blob.digest, Blob.value).where(Blob.catalog == catalog, _among(Blob.digest, digests.values()))
    )
    blobs = dict(rows.all())
    return {key: blobs[digest] for key, digest in digests.items()}


def was_marker(session: Session, catalog: str, marker: str) -> bool:
    """Whether Valkey ever held this marker: one of ours, or an unknown one that a generation replaced."""
    either = or_(Generation.marker == marker, Generation.old_marker == marker)
    found = select(Generation.marker).where(Generation.catalog == catalog, Generation.number.is_not(None), either)
    return session.scalar(found.limit(1)) is not None


def had_value_before(session: Session, catalog: str, digests: Mapping[str, str]) -> set[str]:
    """The keys that have had the given value in some generation."""
    rows = session.execute(
        select(KeyValue.key, KeyValue.digest).where(KeyValue.catalog == catalog, _among(KeyValue.key, digests))
    )
    return {key for key, digest in rows if digests[key] == digest}


def written_by_others(session: Session, catalog: str) -> set[str]:
    """The keys whose current value was found by an audit, and so was not written by us."""
    audits = select(Generation.number).where(Generation.catalog == catalog, Generation.action.in_(AUDIT_ACTIONS))
    return set(session.scalars(select(KeyValue.key).where(*_at(KeyValue, catalog), KeyValue.since.in_(audits))))


def store_blobs(session: Session, catalog: str, blobs: Mapping[str, bytes]) -> None:
    stored = set(session.scalars(select(Blob.digest).where(Blob.catalog == catalog, _among(Blob.digest, blobs))))
    missing = sorted(blobs.keys() - stored)
    batch, size = [], 0
    for digest in missing:
        batch.append({"catalog": catalog, "digest": digest, "value": blobs[digest]})
        size += len(blobs[digest])
        if size > _BLOB_BATCH_BYTES or digest == missing[-1]:
            _insert(session, Blob, batch)
            batch, size = [], 0


def store_versions(session: Session, catalog: str, number: int, versions: Mapping[str, Version | None]) -> None:
    if keys.TEMPLATE_MANIFEST in versions:
        _drop_template_manifest(session, catalog, unless=versions.values())
    _start_new_rows(session, KeyValue, catalog, number, versions)


def store_owners(session: Session, catalog: str, number: int, changed: Mapping[str, Ownership | None]) -> None:
    _start_new_rows(session, KeyOwner, catalog, number, changed)


def _at(table: type[KeyValue | KeyOwner], catalog: str, at: int | None = None) -> list[ColumnElement[bool]]:
    if at is None:
        return [table.catalog == catalog, table.until.is_(None)]
    return [table.catalog == catalog, table.since <= at, func.coalesce(table.until, at + 1) > at]


def _among(column: InstrumentedAttribute[str], texts: Iterable[str]) -> ColumnElement[bool]:
    return column == any_(literal(list(texts), ARRAY(Text)))


def _start_new_rows(
    session: Session, table: type[KeyValue | KeyOwner], catalog: str, number: int, changed: Mapping[str, Any]
) -> None:
    if changed:
        present = update(table).where(*_at(table, catalog), _among(table.key, changed))
        session.connection().execute(present.values(until=number))
    if rows := [{"catalog": catalog, "key": key, "since": number, **vars(new)} for key, new in changed.items() if new]:
        _insert(session, table, rows)


def _insert(session: Session, table: type[Blob | KeyValue | KeyOwner], rows: list[dict[str, Any]]) -> None:
    """Inserts a thousand rows per statement. SQLAlchemy would send one statement per row."""
    statement = f"INSERT INTO {SCHEMA}.{table.__tablename__} ({', '.join(rows[0])}) VALUES %s"
    cursor: Any = session.connection().connection.cursor()
    execute_values(cursor, statement, [tuple(row.values()) for row in rows], page_size=1000)


def _drop_template_manifest(session: Session, catalog: str, unless: Collection[Version | None]) -> None:
    """Deletes the outgoing template manifest's blob. It is large, changes every time, and can be rebuilt."""
    digest = session.scalar(
        select(KeyValue.digest).where(*_at(KeyValue, catalog), KeyValue.key == keys.TEMPLATE_MANIFEST)
    )
    shared = select(KeyValue.key).where(
        KeyValue.catalog == catalog, KeyValue.digest == digest, KeyValue.key != keys.TEMPLATE_MANIFEST
    )
    if digest and not any(version and version.digest == digest for version in unless):
        session.connection().execute(
            delete(Blob).where(Blob.catalog == catalog, Blob.digest == digest, ~shared.exists())
        )
