"""A job's files: one archive, stored in encrypted chunks under a key that is not in the database."""

import io
import itertools
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import timedelta
from tempfile import TemporaryFile
from typing import IO
from uuid import UUID, uuid4

from cryptography.exceptions import InvalidTag
from sqlalchemy import delete, func, insert, select, update
from sqlalchemy.orm import Session

from sirius_tasks.core import archives
from sirius_tasks.core.ciphers import cipher_for
from sirius_tasks.core.database import DATABASE_DOWN
from sirius_tasks.core.errors import Conflict, PermanentError, Refused
from sirius_tasks.core.settings import PREFIX
from sirius_tasks.jobs.store.models import input_chunks, inputs

CHUNK_BYTES = 1 << 20
MAX_ARCHIVE_BYTES = archives.MAX_UNPACKED_BYTES + (128 << 20)
KEPT_UNTAKEN = timedelta(hours=1)
KEPT_AFTER_FAILURE = timedelta(days=1)  # for `jobs retry`

_UNTAKEN_EXPIRY = func.clock_timestamp() + KEPT_UNTAKEN


def store_input(session: Session, archive: IO[bytes], *, client: str) -> UUID:
    """Checks and stores an archive in the caller's transaction. One job of the same client may then take it."""
    with session.begin_nested():
        id = uuid4()
        _write_input(session, id, archive, client, before_reading=lambda: None)
    return id


def receive_input(session: Session, archive: IO[bytes], *, client: str) -> UUID:
    """Like `store_input`, for an upload: it commits before each read, so a slow client holds no connection."""
    id = uuid4()

    def commit() -> None:
        # If this process dies, the expiry removes what was stored so far.
        session.execute(update(inputs).where(inputs.c.id == id).values(expires_at=_UNTAKEN_EXPIRY))
        session.commit()

    try:
        _write_input(session, id, archive, client, before_reading=commit)
    except Exception:
        with suppress(*DATABASE_DOWN):
            session.rollback()
            discard_input(session, id, client=client)
            session.commit()
        raise
    return id


def _write_input(
    session: Session, id: UUID, archive: IO[bytes], client: str, before_reading: Callable[[], None]
) -> None:
    # Each input has a key of its own, so a chunk's number is a safe nonce and no chunk can be moved.
    cipher = cipher_for("input", id)

    def stored_chunks() -> Iterator[bytes]:
        chunk = _read_chunk(archive)
        session.execute(insert(inputs).values(id=id, client=client))
        for number in itertools.count():
            if number * CHUNK_BYTES > MAX_ARCHIVE_BYTES:
                raise Refused(f"The input is over the limit of {MAX_ARCHIVE_BYTES >> 20:,} MiB.", code="too_large")
            sealed = cipher.encrypt(number.to_bytes(12), chunk, None)
            session.execute(insert(input_chunks), {"input_id": id, "number": number, "sealed": sealed})
            if not chunk:  # an empty chunk marks the end, so that a missing tail is noticed
                return
            before_reading()
            yield chunk
            chunk = _read_chunk(archive)

    digest = archives.content_digest(io.BufferedReader(archives.ChunkReader(stored_chunks())))
    session.execute(update(inputs).where(inputs.c.id == id).values(digest=digest, expires_at=_UNTAKEN_EXPIRY))


def store_files(session: Session, files: archives.Files, client: str) -> UUID:
    with TemporaryFile() as archive:
        archives.pack(files, archive)
        archive.seek(0)
        return store_input(session, archive, client=client)


def input_digest(session: Session, id: UUID, client: str) -> str | None:
    """Locks the client's input and gives the digest of its content, or None where it is gone."""
    query = inputs.select().where(inputs.c.id == id, inputs.c.client == client).with_for_update()
    row = session.execute(query).first()
    return row.digest if row else None


def take_input(session: Session, id: UUID) -> None:
    untaken = (inputs.c.id == id) & ~inputs.c.taken
    if not session.scalar(update(inputs).where(untaken).values(taken=True, expires_at=None).returning(inputs.c.id)):
        raise Conflict(f"The input {id} belongs to another job. Upload it again.", code="input_gone")


def discard_input(session: Session, id: UUID, *, client: str) -> None:
    """Drops an upload that no job has taken."""
    session.execute(delete(inputs).where(inputs.c.id == id, inputs.c.client == client, ~inputs.c.taken))


def is_input_kept(session: Session, id: UUID) -> bool:
    """Whether an ended job's input is still there for a retry."""
    kept = (inputs.c.id == id) & (inputs.c.expires_at > func.clock_timestamp())
    return session.scalar(select(inputs.c.id).where(kept)) is not None


def retain_input(session: Session, id: UUID) -> bool:
    """Keeps a failed job's input for its successor. False where it is gone."""
    kept = (inputs.c.id == id) & (inputs.c.expires_at > func.clock_timestamp())
    return session.scalar(update(inputs).where(kept).values(expires_at=None).returning(inputs.c.id)) is not None


def read_input(id: UUID, fetch_chunk: Callable[[int], bytes | None]) -> IO[bytes]:
    cipher = cipher_for("input", id)

    def chunks() -> Iterator[bytes]:
        for number in itertools.count():
            sealed = fetch_chunk(number)
            if sealed is None:
                raise PermanentError("The job's input is gone. Submit the job again.", code="input_gone")
            try:
                chunk = cipher.decrypt(number.to_bytes(12), sealed, None)
            except InvalidTag:
                raise PermanentError(
                    f"The job's input does not open with this worker's {PREFIX}SECRET_KEY. "
                    "Give every process the same key, then retry the job.",
                    code="input_unreadable",
                ) from None
            if not chunk:
                return
            yield chunk

    return io.BufferedReader(archives.ChunkReader(chunks()))


def _read_chunk(archive: IO[bytes]) -> bytes:
    chunk = bytearray()
    while len(chunk) < CHUNK_BYTES and (more := archive.read(CHUNK_BYTES - len(chunk))):
        chunk += more
    return bytes(chunk)
