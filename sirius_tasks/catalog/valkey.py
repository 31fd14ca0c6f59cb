"""Reading a whole catalog from Valkey, and changing it in one step."""

import hashlib
import re
import secrets
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from sirius_tasks.catalog import keys
from sirius_tasks.core.errors import Unavailable
from sirius_tasks.core.network.tls import redis_tls
from sirius_tasks.core.redaction import redact
from sirius_tasks.core.settings import get_settings
from sirius_tasks.core.text import printable, storable

_BATCH = 2000
_MAX_KEY_BYTES = 1024
_PERMIT_SECONDS = 600
# A replica, a server at its memory limit, one that can't save or lacks replicas, and one that is stuck in a script.
_NO_WRITES = (redis.ReadOnlyError, redis.exceptions.OutOfMemoryError, redis.exceptions.MasterDownError)
_CLUSTER = (redis.exceptions.ClusterCrossSlotError, redis.exceptions.ClusterDownError, redis.exceptions.AskError)
_BUSY = re.compile(r"\b(READONLY|OOM|MISCONF|NOREPLICAS|MASTERDOWN|BUSY)\b")

# KEYS: marker, permit, then the other keys. ARGV: new marker, old marker, permit, then three for each other key: the
# digest that it must have ("" for none, "*" for any), what to do, and the value. WATCH would take quadratic time.
_ACTIVATE = """
local function read(key) return redis.call('MGET', key)[1] end
local marker = read(KEYS[1]) or ''
local permitted = read(KEYS[2]) == ARGV[3]
if permitted then redis.call('UNLINK', KEYS[2]) end
if marker == ARGV[1] then return 1 end
if not permitted or marker ~= ARGV[2] then return 0 end
for i = 3, #KEYS do
    if ARGV[3 * i - 5] ~= '*' then
        local value = read(KEYS[i])
        if (value and redis.sha1hex(value) or '') ~= ARGV[3 * i - 5] then return 0 end
    end
end
for i = 3, #KEYS do
    local action = ARGV[3 * i - 4]
    if action == 'set' then redis.call('SET', KEYS[i], ARGV[3 * i - 3]) end
    if action == 'delete' then redis.call('UNLINK', KEYS[i]) end
end
redis.call('SET', KEYS[1], ARGV[1])
return 1
"""


class ValkeyDown(Unavailable):
    code = "valkey_unreachable"


@dataclass(frozen=True)
class Snapshot:
    marker: str | None
    values: dict[str, bytes]
    digests: dict[str, str]
    unusable: dict[str, str]  # keys that hold no string or have an impossible name, with the reason


def digest_of(value: bytes) -> str:
    """SHA-1, because Valkey's Lua has no other hash. It detects changes, and is not used for security."""
    return hashlib.sha1(value, usedforsecurity=False).hexdigest()


@contextmanager
def connect(url: str | None = None, timeout: float = 30) -> Iterator[redis.Redis]:
    """A client for `url`, by default SIRIUS_TASKS_VALKEY_URL."""
    url = re.sub("^valkey", "redis", url or get_settings().require("valkey_url"))
    try:
        with redis.Redis.from_url(
            url,
            socket_connect_timeout=min(timeout, 5),
            socket_timeout=timeout,
            retry=Retry(NoBackoff(), 0),
            **redis_tls(url),
        ) as client:
            yield client
    except redis.AuthenticationError as error:
        raise Unavailable(f"Valkey refuses us: {error} Check SIRIUS_TASKS_VALKEY_URL.", code="valkey_refused") from None
    except (redis.ConnectionError, redis.TimeoutError) as error:
        raise ValkeyDown(f"Valkey is out of reach: {redact(str(error))}") from None
    except redis.ResponseError as error:
        if isinstance(error, _CLUSTER) or "cluster mode" in str(error):
            raise ValkeyDown("Valkey is in cluster mode. Give SIRIUS_TASKS_VALKEY_URL a single primary.") from None
        if isinstance(error, _NO_WRITES) or _BUSY.search(str(error)):
            raise ValkeyDown(f"Valkey takes no writes: {redact(str(error))}") from None
        raise


def get(client: redis.Redis, *names: str | bytes) -> list[bytes | None]:
    """Reads the keys atomically. A key that holds no string reads as None."""
    values: Any = client.mget(names)
    return list(values)


def check_writable(url: str, timeout: float) -> None:
    """Raises unless Valkey would take a write. It stores nothing, because XX sets only a key that exists."""
    with connect(url, timeout) as client:
        client.set(keys.PROBE, "", xx=True)


def read_snapshot(client: redis.Redis, catalog: str, only: Collection[str] | None = None) -> Snapshot:
    """Reads a catalog, or `only` some keys.

    Batches keep Valkey responsive for Sirius. If the marker changes between them, the read starts again.
    """
    for _ in range(20):
        (marker,) = get(client, keys.marker_key(catalog))
        values, unusable = _read_values(client, catalog, only)
        if get(client, keys.marker_key(catalog)) == [marker]:
            digests = {key: digest_of(value) for key, value in values.items()}
            return Snapshot(marker.decode("latin-1") if marker else None, values, digests, unusable)
    raise Unavailable("The catalog changes faster than it can be read. Try again.", code="catalog_busy")


def issue_permit(client: redis.Redis, catalog: str) -> str:
    """Stores a one-time token that `activate` needs. It replaces the last one, so a former worker can't write."""
    permit = secrets.token_hex(16)
    client.set(keys.permit_key(catalog), permit, ex=_PERMIT_SECONDS)
    return permit


def activate(
    client: redis.Redis,
    catalog: str,
    *,
    permit: str,
    old_marker: str | None,
    new_marker: str,
    expected: Mapping[str, str | None],
    writes: Mapping[str, bytes | None],
) -> bool:
    """Applies all `writes` if the marker, the permit and the `expected` digests still match, and otherwise none.

    Returns whether the plan is active, also if an earlier call activated it. A key that is not in `expected` is
    written whatever it holds.
    """
    arguments: list[Any] = [new_marker, (old_marker or "").encode("latin-1"), permit]
    expected = {**dict.fromkeys(writes, "*"), **expected}
    for key, digest in expected.items():
        action = "keep" if key not in writes else "delete" if writes[key] is None else "set"
        arguments += (digest or "", action, writes.get(key) or b"")
    names = [keys.marker_key(catalog), keys.permit_key(catalog), *expected]
    return bool(client.eval(_ACTIVATE, len(names), *names, *arguments))


def _read_values(
    client: redis.Redis, catalog: str, only: Collection[str] | None
) -> tuple[dict[str, bytes], dict[str, str]]:
    names, unusable = [], {}
    found = map(str.encode, only) if only else client.scan_iter(match=keys.PATTERNS[catalog], count=_BATCH)
    for raw in sorted(set(found)):
        key = raw.decode(errors="surrogateescape")
        if not keys.in_contract(key):
            continue
        if len(raw) > _MAX_KEY_BYTES or storable(key) != key:
            unusable[printable(key[:200])] = "The key is too long, or is not text."
        else:
            names.append(key)
    values = {}
    for start in range(0, len(names), _BATCH):
        batch = names[start : start + _BATCH]
        for key, value in zip(batch, get(client, *batch), strict=True):
            if value is not None:
                values[key] = value
            elif client.type(key) not in (b"none", b"string"):
                unusable[key] = "The key does not hold a string."
    return values, unusable
