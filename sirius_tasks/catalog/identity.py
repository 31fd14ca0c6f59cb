"""Finds out which Valkey a worker has reached.

A Valkey that was wiped must be refilled, and a different one must not be. Neither has our marker, so we also remember
the server process and the addresses at which each was seen.
"""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from redis import Redis, ResponseError
from sqlalchemy import delete, func, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from sirius_tasks.catalog import keys, valkey
from sirius_tasks.catalog.generations import receipts
from sirius_tasks.catalog.models import Generation, ValkeyName
from sirius_tasks.core.text import storable
from sirius_tasks.jobs import Defer

LOOK_SECONDS = 5

_REPLACEMENT = "the next empty one"


@dataclass(frozen=True)
class Identity:
    id: str
    certain: bool

    def wait_until_certain(self) -> None:
        """Defers the job while the server has only just started: a worker with another address may still know it."""
        if not self.certain:
            raise Defer(1, "Valkey has just started. It may be the one that other workers know.")


def identify(session: Session, client: Redis) -> Identity:
    """Recognises a Valkey by our markers, else by its process or address, and remembers those for next time."""
    replaces = session.get(ValkeyName, _REPLACEMENT) is not None and _is_empty(client)
    server = _server_info(client)
    names = _names(client, server)
    marked = _by_marker(session, client)
    rows = session.execute(
        select(ValkeyName.name, ValkeyName.valkey).where(ValkeyName.name.in_([*names, _REPLACEMENT]))
    )
    known = dict(rows.all())
    candidates = [known[name] for name in (*names, *[_REPLACEMENT] * replaces) if name in known]
    # A new Valkey is named after its process, so workers that meet it at the same moment choose the same id.
    found = marked or _last_written(session, candidates) or next(iter(candidates), names[0])
    if changed := [{"name": name, "valkey": found} for name in names if known.get(name) != found]:
        upsert = insert(ValkeyName).values(changed)
        session.execute(upsert.on_conflict_do_update(index_elements=["name"], set_={"valkey": found}))
    if _REPLACEMENT in known:
        session.execute(delete(ValkeyName).where(ValkeyName.name == _REPLACEMENT))
    return Identity(found, bool(marked) or server.get("uptime_in_seconds", float("inf")) > LOOK_SECONDS + 2)


def look(session: Session) -> Identity:
    with valkey.connect(timeout=2) as client:
        return identify(session, client)


def is_switch(session: Session, catalog: str, found: Identity) -> bool:
    """Whether the catalog's last generation was made in a different Valkey."""
    active = select(Generation.valkey).where(Generation.catalog == catalog, Generation.number.is_not(None))
    return session.scalar(active.order_by(Generation.number.desc()).limit(1)) not in (None, found.id)


def expect_replacement(session: Session) -> None:
    """After a restore, treats the first Valkey that a worker reaches as the backup's, if it holds no catalog."""
    if last := session.scalar(select(Generation.valkey).order_by(Generation.created_at.desc()).limit(1)):
        session.merge(ValkeyName(name=_REPLACEMENT, valkey=last))


def chore_name(url: str) -> str:
    """A name for each Valkey address. Only one worker runs a chore of a given name, and every address needs a look."""
    return f"catalog.valkey.{hashlib.sha256(url.rpartition('@')[2].partition('?')[0].encode()).hexdigest()[:12]}"


def _server_info(client: Redis) -> dict[str, Any]:
    with suppress(ResponseError):  # an ACL may forbid INFO
        info: Any = client.info("server")
        return dict(info)
    return {}


def _names(client: Redis, server: dict[str, Any]) -> list[str]:
    options = client.connection_pool.connection_kwargs
    address = options.get("path") or f"{options.get('host', 'localhost')}:{options.get('port', 6379)}"
    places = [f"process {server['run_id']}"] if "run_id" in server else []
    return [f"{place}/{options.get('db', 0)}" for place in (*places, f"address {address}")]


def _by_marker(session: Session, client: Redis) -> str | None:
    found = valkey.get(client, *map(keys.marker_key, keys.PATTERNS))
    markers = [storable(marker.decode("latin-1")) for marker in found if marker]
    ours = select(Generation.valkey).where(Generation.marker.in_(markers))
    if (known := session.scalar(ours.order_by(Generation.created_at.desc()).limit(1))) or not markers:
        return known
    # A restored database lacks the markers that are newer than its backup.
    newer = (receipts.read_if_newer(session, client, catalog) for catalog in keys.PATTERNS)
    return next((receipt.valkey for receipt in newer if receipt), None)


def _last_written(session: Session, candidates: list[str]) -> str | None:
    if len(set(candidates)) < 2:
        return None
    written = select(Generation.valkey).where(Generation.valkey.in_(candidates)).group_by(Generation.valkey)
    return session.scalar(written.order_by(func.max(Generation.created_at).desc()).limit(1))


def _is_empty(client: Redis) -> bool:
    return not any(valkey.read_snapshot(client, catalog).values for catalog in keys.PATTERNS)
