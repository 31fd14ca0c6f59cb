"""The steps of an ingest that are particular to scripts."""

from collections.abc import Iterable, Mapping
from functools import cache, partial

from marshmallow import ValidationError
from sqlalchemy.orm import Session

from sirius_tasks.catalog import keys
from sirius_tasks.catalog.draft import Draft
from sirius_tasks.catalog.errors import BadFile, check_id
from sirius_tasks.catalog.generations import history
from sirius_tasks.catalog.generations.plans import Change
from sirius_tasks.catalog.nse import records
from sirius_tasks.catalog.nse.encoding import ESCAPED, first_line_not_utf8, script_text
from sirius_tasks.catalog.nse.parsing import parse_script
from sirius_tasks.catalog.nse.records import checksum_of, entry_document, put_script
from sirius_tasks.catalog.sources.contents import LEADS_OUT, Corrected, Progress, SourceContents, SourceEntry
from sirius_tasks.catalog.sources.files import SCRIPT_MANIFEST, entry_names, inside_source
from sirius_tasks.catalog.sources.merge import Ownership
from sirius_tasks.core.errors import Refused, describe_invalid
from sirius_tasks.core.settings import get_settings
from sirius_tasks.core.text import storable
from sirius_tasks.schemas.storage import SCRIPT_ID, ScriptEntry, ScriptEntryAsReadSchema, from_json
from sirius_tasks.schemas.storage import SCRIPT_MANIFEST as MANIFEST_CODEC

_ENTRY = ScriptEntryAsReadSchema()


def read_entries(
    files: Mapping[str, bytes],
    links: Iterable[str],
    owners: Mapping[str, Ownership],
    progress: Progress,
    source: str | None,
) -> SourceContents:
    """Checks the scripts that the source's manifest.json lists, or else all its .nse files."""
    contents = SourceContents()
    if SCRIPT_MANIFEST in links:
        raise Refused(f"{SCRIPT_MANIFEST}: {LEADS_OUT}.", code="bad_manifest")
    if SCRIPT_MANIFEST in files:
        listed = _listed_scripts(files[SCRIPT_MANIFEST], contents)
    else:
        listed = [(name[:-4] + ".nse", ScriptEntry(path=name)) for name in entry_names("nse", [*files, *links])]
    known = {owner.checksum for owner in owners.values() if owner.checked}
    parse = cache(parse_script)

    def write(script_id: str, text: str, draft: Draft) -> None:
        put_script(draft, script_id, text, parse(text))

    entries = []
    for done, (name, entry) in enumerate(listed, 1):
        progress(done, len(listed))
        script_id, path = keys.canonical_script_id(name), inside_source(entry.path)
        try:
            check_id(SCRIPT_ID, script_id)
            if path is None or path in links:
                raise BadFile(LEADS_OUT)
            if path not in files:
                raise BadFile(f"{SCRIPT_MANIFEST} names it, but the source has no such .nse file")
            text = script_text(files[path])
            if (checksum := checksum_of(text)) not in known:
                parse(text)
        except BadFile as fault:
            contents.reject(entry.path or name, fault, keys.script_key(name))
            continue
        listing = ScriptEntry(name=entry.name or script_id, path=storable(path), protocol=entry.protocol or "*")
        if line := first_line_not_utf8(files[path]):
            contents.corrected.append(Corrected(script_id, listing.path, line, ESCAPED))
        contents.script_entries[script_id] = entry_document(listing)
        given = checksum_of(f"{checksum} {contents.script_entries[script_id]}")
        entries.append(
            SourceEntry(
                keys.script_key(name), listing.path, checksum, given, text.encode(), partial(write, script_id, text)
            )
        )
    contents.add_unique(entries)
    return contents


def finish_sync(
    session: Session, draft: Draft, change: Change, contents: SourceContents, touched: list[str], owned: Iterable[str]
) -> None:
    """Updates the meta records and both manifests after an ingest has written or removed the `touched` keys."""
    assert change.source
    listed = records.manifest_entries(draft.get(keys.NSE_MANIFEST))
    # Also list a script that Valkey already had with the same content, if the manifest does not name it.
    if touched := touched + [key for key, owner in change.owners.items() if owner and keys.id_of(key) not in listed]:
        deleted = [key for key in owned if key not in draft.values]
        records.update_index(draft, [*touched, *deleted], contents.script_entries, contents.script_head)
    _list_repository(session, draft, change.source.name, change.source.url)


def finish_removal(session: Session, draft: Draft, source: str) -> None:
    _list_repository(session, draft, source, None)


def _list_repository(session: Session, draft: Draft, name: str, url: str | None) -> None:
    """Keeps our repositories out of a list that Sirius's scanner reads: one that it has not cloned stops its sync.

    A scanner is there if it has written the list, or if we have its folder, in which case it may start later.
    """
    if url and get_settings().nse_folder:
        return
    if keys.NSE_REPO_MANIFEST not in history.written_by_others(session, "nse"):
        records.list_repository(draft, name, url)


def _listed_scripts(content: bytes, contents: SourceContents) -> list[tuple[str, ScriptEntry]]:
    try:
        document = from_json(content)
        head = MANIFEST_CODEC.read.load(document | {"scripts": None})
        if not isinstance(document.get("scripts"), dict):
            raise ValidationError("scripts must be a map from each id to its name, path and protocol.")
    except ValidationError as error:
        raise Refused(f"{SCRIPT_MANIFEST}: {describe_invalid(error)}", code="bad_manifest") from None
    contents.script_head = {name: text for name in ("name", "version", "description") if (text := getattr(head, name))}
    listed = []
    for name, entry in document["scripts"].items():
        try:
            listed.append((name, _ENTRY.load(entry)))
        except ValidationError as error:
            contents.reject(SCRIPT_MANIFEST, BadFile(describe_invalid(error, name[:80])), keys.script_key(name))
    return listed
