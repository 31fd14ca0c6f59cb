"""The storage contract's helpers, for a service that reads or writes the records itself.

A reader gives None for a missing key, and raises UnreadableRecord. A writer raises Marshmallow's ValidationError.
"""

import hashlib
from dataclasses import replace

from marshmallow import ValidationError
from redis import Redis
from redis.client import Pipeline

from sirius_tasks.catalog import keys
from sirius_tasks.catalog.errors import UnreadableRecord, decode
from sirius_tasks.catalog.keys import canonical_script_id, script_key, template_key, template_meta_key
from sirius_tasks.catalog.valkey import connect, get
from sirius_tasks.schemas import storage
from sirius_tasks.schemas.storage import (
    Codec,
    R,
    RepositoryList,
    ScriptManifest,
    ScriptRecord,
    TemplateManifest,
    TemplateRecord,
)

__all__ = [
    "UnreadableRecord",
    "canonical_script_id",
    "connect",
    "read_nse_manifest",
    "read_nse_repositories",
    "read_nse_script",
    "read_template",
    "read_template_manifest",
    "read_template_meta",
    "script_key",
    "sha256_hex",
    "template_ids",
    "template_key",
    "template_meta_key",
    "write_nse_manifest",
    "write_nse_repositories",
    "write_nse_script",
    "write_template",
    "write_template_manifest",
]


def sha256_hex(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def template_ids(client: Redis) -> list[str]:
    """The ids of the templates that an agent finds: those with a meta record."""
    found = client.scan_iter(match=keys.TEMPLATE_META_PATTERN, count=2000)
    return sorted({keys.id_of(key if isinstance(key, str) else key.decode(errors="replace")) for key in found})


def read_template(client: Redis, template_id: str) -> TemplateRecord | None:
    """The custom template, else the standard one."""
    candidates = [template_key(template_id, is_custom) for is_custom in (True, False)]
    for key, value in zip(candidates, get(client, *candidates), strict=True):
        if value:
            return replace(decode(storage.TEMPLATE, key, value), is_custom=keys.is_custom(key))
    return None


def read_template_meta(client: Redis, template_id: str) -> TemplateRecord | None:
    meta = _read(client, storage.TEMPLATE_META, template_meta_key(template_id))
    if meta and meta.is_custom is None:
        return replace(meta, is_custom=bool(client.exists(template_key(template_id, is_custom=True))))
    return meta


def write_template(client: Redis, record: TemplateRecord) -> None:
    """Writes envelope, meta record and version together. A standard template leaves a custom one's meta alone."""
    record = replace(record, checksum=sha256_hex(record.content), size=len(record.content))
    envelope, meta = storage.TEMPLATE.encode(record), storage.TEMPLATE_META.encode(_without_content(record))
    custom = template_key(record.id, is_custom=True)

    def write(pipeline: Pipeline) -> None:
        shadowed = not record.is_custom and pipeline.exists(custom)
        pipeline.multi()
        pipeline.set(template_key(record.id, bool(record.is_custom)), envelope)
        if not shadowed:
            pipeline.set(template_meta_key(record.id), meta)
            pipeline.set(keys.template_version_key(record.id), f"sha256:{record.checksum}")

    client.transaction(write, custom)


def read_template_manifest(client: Redis) -> TemplateManifest | None:
    return _read(client, storage.TEMPLATE_MANIFEST, keys.TEMPLATE_MANIFEST)


def write_template_manifest(client: Redis, manifest: TemplateManifest) -> None:
    metas = {template_id: _without_content(record) for template_id, record in manifest.templates.items()}
    client.set(keys.TEMPLATE_MANIFEST, storage.TEMPLATE_MANIFEST.encode(replace(manifest, templates=metas)))


def read_nse_script(client: Redis, script_id: str) -> ScriptRecord | None:
    return _read(client, storage.SCRIPT, script_key(script_id))


def write_nse_script(client: Redis, script_id: str, record: ScriptRecord) -> None:
    """Writes the envelope and its meta record together."""
    storage.SCRIPT_ID(canonical_script_id(script_id))
    meta = storage.SCRIPT_META.encode(record.metadata)
    client.mset({script_key(script_id): storage.SCRIPT.encode(record), keys.script_meta_key(script_id): meta})


def read_nse_manifest(client: Redis) -> ScriptManifest | None:
    return _read(client, storage.SCRIPT_MANIFEST, keys.NSE_MANIFEST)


def write_nse_manifest(client: Redis, manifest: ScriptManifest) -> None:
    """The keys of `scripts` are made canonical."""
    names: dict[str, str] = {}
    for name in manifest.scripts:
        if (other := names.setdefault(canonical_script_id(name), name)) != name:
            raise ValidationError(f"{other} and {name} have the same id.")
    scripts = {script_id: manifest.scripts[name] for script_id, name in names.items()}
    client.set(keys.NSE_MANIFEST, storage.SCRIPT_MANIFEST.encode(replace(manifest, scripts=scripts)))


def read_nse_repositories(client: Redis) -> RepositoryList | None:
    return _read(client, storage.REPOSITORY_LIST, keys.NSE_REPO_MANIFEST)


def write_nse_repositories(client: Redis, repositories: RepositoryList) -> None:
    client.set(keys.NSE_REPO_MANIFEST, storage.REPOSITORY_LIST.encode(repositories))


def _read(client: Redis, codec: Codec[R], key: str) -> R | None:
    (value,) = get(client, key)
    return decode(codec, key, value) if value else None


def _without_content(record: TemplateRecord) -> TemplateRecord:
    return replace(record, content=b"", extra={name: each for name, each in record.extra.items() if name != "content"})
