"""The last known state of a catalog, and every state before it, in PostgreSQL."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from psycopg2.extras import execute_values
from sqlalchemy import ARRAY, ColumnElement, Text, any_, delete, func, literal, or_, select, update
from sqlalchemy.orm import InstrumentedAttribute, Session

from sirius_tasks.catalog import keys
from sirius_tasks.catalog.draft import INFO_VERSION, RecordInfo
from sirius_tasks.catalog.generations.plans import Action, Version
from sirius_tasks.catalog.models import Blob, Generation, KeyOwner, KeyValue
from sirius_tasks.catalog.sources.merge import Ownership
from sirius_tasks.core.database import SCHEMA

_BLOB_BATCH_BYTES = 4 << 20


@dataclass(frozen=True)
class State:
    number: int  # 0 before the first generation
    marker: str | None
    digests: dict[str, str]
    infos: dict[str, RecordInfo]  # of the envelopes, but not those that an older release parsed

    @property
    def outdated(self) -> list[str]:
        """The envelopes that must be parsed again."""
        return [key for key in self.digests if key not in self.infos and keys.is_envelope(key)]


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
        if info and (fields := json.loads(info)).get("version") == INFO_VERSION:
            found.infos[key] = RecordInfo(**fields)
    return found


def owners(session: Session, catalog: str, at: int | None = None) -> dict[str, Ownership]:
    columns = (
        KeyOwner.source,
        KeyOwner.path,
        KeyOwner.checksum,
        KeyOwner.given,
        KeyOwner.fingerprint,
        KeyOwner.checked,
    )
    rows = session.execute(select(KeyOwner.key, *columns).where(*_at(KeyOwner, catalog, at)))
    return {row.key: Ownership(*row[1:]) for row in rows}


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
    return set(session.scalars(select(KeyValue.key).where(*_at(KeyValue, catalog), ~KeyValue.by_us)))


def deleted_by_others(session: Session, catalog: str) -> set[str]:
    """The keys that an audit found to be gone, and that have not come back."""
    ended = select(KeyValue.key, func.max(KeyValue.until).label("until")).where(KeyValue.catalog == catalog)
    gone = ended.group_by(KeyValue.key).having(func.every(KeyValue.until.is_not(None))).subquery()
    observed = select(Generation.number).filter_by(catalog=catalog, action=Action.OBSERVED)
    return set(session.scalars(select(gone.c.key).where(gone.c.until.in_(observed))))


def written_by_us(session: Session, catalog: str, among: Iterable[str] | None = None) -> dict[str, str]:
    """The digests of the keys whose current value we wrote."""
    ours = select(KeyValue.key, KeyValue.digest).where(*_at(KeyValue, catalog), KeyValue.by_us)
    return dict(session.execute(ours if among is None else ours.where(_among(KeyValue.key, among))).all())


def past_values(session: Session, catalog: str, key: str) -> Iterator[bytes]:
    """Every value that the key has had, newest first. Each is fetched when it is asked for."""
    versions = select(KeyValue.digest).where(KeyValue.catalog == catalog, KeyValue.key == key)
    for digest in dict.fromkeys(session.scalars(versions.order_by(KeyValue.since.desc()))):
        yield values(session, catalog, {key: digest})[key]


def changed_in(session: Session, catalog: str, number: int) -> tuple[dict[str, str], dict[str, str]]:
    """The digests before and after a generation, of the keys that it changed."""

    def digests(column: InstrumentedAttribute[Any]) -> dict[str, str]:
        rows = session.execute(
            select(KeyValue.key, KeyValue.digest).where(KeyValue.catalog == catalog, column == number)
        )
        return dict(rows.all())

    return digests(KeyValue.until), digests(KeyValue.since)


def replace_infos(session: Session, catalog: str, infos: Mapping[str, RecordInfo | None]) -> None:
    """Stores what parsing the current envelopes again has found."""
    rows = [(catalog, key, json.dumps(vars(info))) for key, info in infos.items() if info]
    statement = f"""
        UPDATE {SCHEMA}.catalog_values AS old SET facts = new.facts FROM (VALUES %s) AS new (catalog, key, facts)
        WHERE (old.catalog, old.key) = (new.catalog, new.key) AND old.until IS NULL
    """
    cursor: Any = session.connection().connection.cursor()
    execute_values(cursor, statement, rows, page_size=1000)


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
