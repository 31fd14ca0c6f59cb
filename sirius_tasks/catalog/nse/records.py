"""Scripts as Valkey holds them: the envelope, and the meta record and manifest entry that go with it."""

import hashlib
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from marshmallow import ValidationError

from sirius_tasks.catalog import keys
from sirius_tasks.catalog.draft import Draft, RecordInfo, as_document
from sirius_tasks.catalog.errors import BadFile, UnreadableRecord, decode
from sirius_tasks.catalog.nse.encoding import script_text
from sirius_tasks.catalog.nse.parsing import parse_script
from sirius_tasks.catalog.sources.files import script_file
from sirius_tasks.core.text import storable
from sirius_tasks.schemas.storage import (
    REPOSITORY_LIST,
    SCRIPT,
    SCRIPT_ID_PATTERN,
    SCRIPT_META,
    Repository,
    RepositoryList,
    ScriptEntry,
    ScriptEntrySchema,
    ScriptMeta,
    ScriptRecord,
    from_json,
    to_json,
)

_DELETED = "deletedScripts"  # where the UI notes a deletion. The scanner fails on an id that is both there and listed
_ENTRY = ScriptEntrySchema()


def checksum_of(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


def examine(key: str, value: bytes) -> RecordInfo:
    record = decode(SCRIPT, key, value)
    try:
        parse_script(script_text(script_file(record.content)))
    except BadFile as error:
        return replace(_info(record), fault=storable(f"line {error.line or 1}: {error.reason}"))
    return _info(record)


def text_of(key: str, value: bytes) -> str:
    return decode(SCRIPT, key, value).content


def put_script(draft: Draft, script_id: str, text: str, meta: ScriptMeta) -> None:
    key = keys.script_key(script_id)
    old = decode(SCRIPT, key, draft.values[key]) if draft.readable(key) else ScriptRecord(content="")
    record = ScriptRecord(
        content=text,
        metadata=replace(meta, extra=old.metadata.extra),
        updated_at=int(draft.now.timestamp()),
        extra=old.extra,
    )
    draft.put(key, SCRIPT.encode(record), _info(record))


def put_back(draft: Draft, key: str, value: bytes) -> None:
    """Writes an envelope's earlier value again, with the current time."""
    with suppress(UnreadableRecord, ValidationError):
        value = SCRIPT.encode(replace(decode(SCRIPT, key, value), updated_at=int(draft.now.timestamp())))
    draft.put(key, value)


def reindex(draft: Draft, touched: Iterable[str], earlier: Mapping[str, bytes] = {}) -> None:
    """Updates the keys derived from the touched envelopes. Their manifest entries come from the `earlier` state."""
    update_index(draft, touched, manifest_entries(earlier.get(keys.NSE_MANIFEST)))


def update_index(
    draft: Draft, touched: Iterable[str], entries: Mapping[str, Mapping[str, Any]], head: Mapping[str, str] = {}
) -> None:
    """Updates the touched envelopes' meta records and manifest entries. The rest of the manifest is kept."""
    manifest = draft.document(keys.NSE_MANIFEST)
    touched = set(touched)
    for key in touched:
        _write_meta(draft, key)
    if rebuilt := not isinstance(manifest.get("scripts"), dict):
        manifest["scripts"] = {}
        touched.update(draft.envelopes())
    scripts, deleted = manifest["scripts"], manifest.get(_DELETED)
    spellings = {keys.canonical_script_id(name): name for name in scripts}
    for key in sorted(touched):
        script_id = keys.id_of(key)
        old = scripts.pop(spellings.get(script_id), None)
        if key in draft.values and (
            old or script_id in entries or (rebuilt and draft.readable(key) and SCRIPT_ID_PATTERN.match(script_id))
        ):
            entry = entry_document(ScriptEntry(name=script_id, path=f"{script_id}.nse", protocol="*"))
            scripts[script_id] = entry | (old if isinstance(old, dict) else {}) | dict(entries.get(script_id, {}))
            if isinstance(deleted, dict):
                deleted.pop(script_id, None)
    _put_manifest(draft, manifest, head)


def set_listed(draft: Draft, add: Mapping[str, dict[str, Any]], drop: Collection[str]) -> None:
    """Adds entries to the manifest and drops others, by id. It changes nothing else."""
    manifest = draft.document(keys.NSE_MANIFEST)
    old = manifest["scripts"] if isinstance(manifest.get("scripts"), dict) else {}
    leaving = {*add, *drop}
    staying = {name: entry for name, entry in old.items() if keys.canonical_script_id(name) not in leaving}
    _put_manifest(draft, manifest | {"scripts": staying | dict(add)}, {})


def _put_manifest(draft: Draft, manifest: dict[str, Any], head: Mapping[str, str]) -> None:
    defaults = {"name": "sirius-tasks", "version": "1.0.0", "description": "NSE scripts", **head}
    if (manifest := defaults | manifest) != draft.document(keys.NSE_MANIFEST):
        draft.put(keys.NSE_MANIFEST, to_json(manifest))


def entry_document(entry: ScriptEntry) -> dict[str, Any]:
    document: dict[str, Any] = _ENTRY.dump(entry)
    return document


def manifest_entries(value: bytes | None) -> dict[str, dict[str, Any]]:
    scripts = as_document(value).get("scripts")
    listed = scripts.items() if isinstance(scripts, dict) else ()
    return {keys.canonical_script_id(name): entry for name, entry in listed if isinstance(entry, dict)}


def deleted_in_ui(draft: Draft) -> set[str]:
    deleted = draft.document(keys.NSE_MANIFEST).get(_DELETED)
    return set(map(keys.script_key, deleted)) if isinstance(deleted, dict) else set()


def list_repository(draft: Draft, name: str, url: str | None) -> None:
    """Sets or, without a URL, drops a source's line in the list of repositories."""
    with suppress(UnreadableRecord):
        value = draft.get(keys.NSE_REPO_MANIFEST)
        old = decode(REPOSITORY_LIST, keys.NSE_REPO_MANIFEST, value) if value else RepositoryList()
        if [each.url for each in old.repositories if each.name == name] != ([url] if url else []):
            others = [each for each in old.repositories if each.name != name]
            new = replace(old, repositories=others + ([Repository(name=name, url=url)] if url else []))
            draft.put(keys.NSE_REPO_MANIFEST, REPOSITORY_LIST.encode(new))


def _info(record: ScriptRecord) -> RecordInfo:
    checksum, meta = checksum_of(record.content), record.metadata
    described = {"author": meta.author, "tags": meta.tags, "description": meta.description}
    fingerprint = hashlib.sha256(to_json([checksum, described])).hexdigest()
    return RecordInfo(checksum, fingerprint, None, described | {"updated_at": record.updated_at})


def _write_meta(draft: Draft, key: str) -> None:
    meta_key = keys.script_meta_key(keys.id_of(key))
    if keys.script_key(keys.id_of(key)) != key:
        return  # an old key that ends in .nse has no meta record of its own
    if key not in draft.values:
        draft.put(meta_key, None)
    elif draft.changed(key) and draft.readable(key):
        meta = decode(SCRIPT, key, draft.values[key]).metadata
        draft.put(meta_key, to_json(draft.document(meta_key) | from_json(SCRIPT_META.encode(meta))))
