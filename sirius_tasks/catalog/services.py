"""What the API and the console show of the catalogs. Entries are read live, so an edit in Sirius shows at once."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from sirius_tasks.catalog import keys, valkey
from sirius_tasks.catalog.draft import Draft, RecordInfo
from sirius_tasks.catalog.errors import UnreadableRecord, decode
from sirius_tasks.catalog.generations import history
from sirius_tasks.catalog.generations.audit import open_draft
from sirius_tasks.catalog.layouts import LAYOUTS, NSE, TEMPLATES, Layout
from sirius_tasks.catalog.models import Generation
from sirius_tasks.catalog.notifications.sending import waiting_notifications
from sirius_tasks.catalog.nse import records as script_records
from sirius_tasks.catalog.sources.merge import Ownership
from sirius_tasks.catalog.sources.remembered import kept_edits, list_sources
from sirius_tasks.catalog.templates import records as template_records
from sirius_tasks.core.errors import NotFound
from sirius_tasks.core.settings import get_settings
from sirius_tasks.core.text import storable
from sirius_tasks.schemas import storage

__all__ = [
    "export_scripts",
    "generations",
    "kept_edits",
    "list_scripts",
    "list_sources",
    "list_templates",
    "show_script",
    "show_template",
    "waiting_notifications",
]

Entry = dict[str, Any]

_SEARCHED = ("id", "name", "description", "author", "tags", "vulnerability_ids")


def list_templates(session: Session, search: str | None = None, **filters: Any) -> dict[str, list[Entry]]:
    """The templates that agents get, as `entries`, and the `unreadable` records. A custom one hides a standard one.

    Filters: severity, platform, tag, type, source, custom.
    """
    draft, owners = _read(session, TEMPLATES)
    effective = (
        template_records.effective_key(draft, each) for each in sorted(set(map(keys.id_of, draft.envelopes())))
    )
    entries = [_template(draft, owners, key) for key in effective if key]
    return {"entries": _matching(entries, search, filters), "unreadable": _unreadable(draft)}


def list_scripts(session: Session, search: str | None = None, **filters: Any) -> dict[str, list[Entry]]:
    """`entries`, and `unreadable` records by key. Filters: tag, protocol, source."""
    draft, owners = _read(session, NSE)
    listed = script_records.manifest_entries(draft.get(keys.NSE_MANIFEST))
    entries = [_script(draft, owners, listed, key) for key in sorted(draft.envelopes()) if draft.readable(key)]
    return {"entries": _matching(entries, search, filters), "unreadable": _unreadable(draft)}


def show_template(session: Session, template_id: str) -> Entry:
    candidates = [keys.template_key(template_id, is_custom) for is_custom in (True, False)]
    draft, owners = _read(session, TEMPLATES, only=candidates)
    key = _first_readable(draft, TEMPLATES, template_id, candidates)
    content = template_records.read_envelope(key, draft.values[key]).content
    encoding = "utf-16" if content.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    return _template(draft, owners, key) | {"content": content.decode(encoding, errors="replace")}


def show_script(session: Session, script_id: str) -> Entry:
    draft, owners = _read(session, NSE, only=[keys.script_key(script_id), keys.NSE_MANIFEST])
    key = _first_readable(draft, NSE, script_id, [keys.script_key(script_id)])
    entry = _script(draft, owners, script_records.manifest_entries(draft.get(keys.NSE_MANIFEST)), key)
    return entry | {"content": storable(decode(storage.SCRIPT, key, draft.values[key]).content)}


def export_scripts(session: Session) -> dict[str, Any]:
    """Each script's text by its id, and the records that can't become a file `<id>.nse`."""
    draft, _ = _read(session, NSE)
    scripts, unreadable = {}, _unreadable(draft)
    for key in filter(draft.readable, sorted(draft.envelopes())):
        if storage.SCRIPT_ID_PATTERN.match(keys.id_of(key)):
            scripts[keys.id_of(key)] = decode(storage.SCRIPT, key, draft.values[key]).content
        else:
            unreadable.append({"key": key, "reason": "Its id is not a canonical script id."})
    return {"scripts": scripts, "unreadable": unreadable}


def generations(session: Session, catalog: str, before: int | None = None, limit: int = 100) -> list[Entry]:
    """Newest first."""
    query = select(Generation).where(
        Generation.catalog == LAYOUTS[catalog].name, Generation.number < (before or 2**31 - 1)
    )
    shown = ("action", "source", "client", "job_id", "added", "updated", "removed", "created_at")
    return [
        {"id": each.number, "generation": each.number, **{name: getattr(each, name) for name in shown}}
        for each in session.scalars(query.order_by(Generation.number.desc()).limit(limit))
    ]


def _read(session: Session, layout: Layout, only: list[str] | None = None) -> tuple[Draft, dict[str, Ownership]]:
    if get_settings().valkey_url:
        known = history.State(0, None, {}, {}) if only else history.state(session, layout.name)
        with valkey.connect(timeout=10) as client:
            draft = open_draft(layout, valkey.read_snapshot(client, layout.name, only), known)
    else:  # only the workers reach Valkey
        known = history.state(session, layout.name)
        values = history.values(session, layout.name, known.digests)
        draft = Draft(layout.examine, values, known.infos, {}, datetime.now(UTC))
    return draft, history.owners(session, layout.name)


def _entry(draft: Draft, owners: dict[str, Ownership], key: str, **more: Any) -> Entry:
    info, owner = draft.info(key) or RecordInfo(), owners.get(key)
    entry = {
        "id": keys.id_of(key),
        **info.listing,
        "checksum": info.checksum,
        "source": owner.source if owner else info.label,
        "edited": bool(owner and owner.fingerprint != info.fingerprint),
        **more,
    }
    return {name: _showable(value) for name, value in entry.items()}


def _showable(value: Any) -> Any:
    if isinstance(value, list):
        return [storable(each) for each in value]
    return storable(value) if isinstance(value, str) else value


def _template(draft: Draft, owners: dict[str, Ownership], key: str) -> Entry:
    shadows = keys.is_custom(key) and keys.template_key(keys.id_of(key), is_custom=False) in draft.values
    return _entry(draft, owners, key, is_custom=keys.is_custom(key), shadows_standard=shadows)


def _script(draft: Draft, owners: dict[str, Ownership], listed: dict[str, Entry], key: str) -> Entry:
    entry = listed.get(keys.id_of(key), {})
    return _entry(draft, owners, key, **{name: str(entry.get(name) or "") for name in ("name", "path", "protocol")})


def _matching(entries: Iterable[Entry], search: str | None, filters: dict[str, Any]) -> list[Entry]:
    def texts(entry: Entry, name: str) -> list[str]:
        value = entry.get({"platform": "platforms", "tag": "tags", "custom": "is_custom"}.get(name, name), [])
        return [str(each).casefold() for each in (value if isinstance(value, list) else [value])]

    def matches(entry: Entry) -> bool:
        if any(
            wanted not in (None, "") and str(wanted).casefold() not in texts(entry, name)
            for name, wanted in filters.items()
        ):
            return False
        haystack = search and " ".join(text for name in _SEARCHED for text in texts(entry, name))
        return all(word in (haystack or "") for word in (search or "").casefold().split())

    return list(filter(matches, entries))


def _unreadable(draft: Draft) -> list[Entry]:
    problems = dict(draft.unusable)
    for key in draft.values:
        if keys.is_envelope(key):
            if problem := (draft.info(key) or RecordInfo()).problem:
                problems[key] = problem
        elif (keys.is_meta(key) or keys.is_manifest(key)) and not draft.document(key):
            problems[key] = "Not a JSON object with fields."
    return [{"key": key, "reason": storable(reason)} for key, reason in sorted(problems.items())]


def _first_readable(draft: Draft, layout: Layout, entry_id: str, candidates: list[str]) -> str:
    if key := next(filter(draft.readable, candidates), None):
        return key
    for key in candidates:
        if info := draft.info(key):
            raise UnreadableRecord(key, str(info.problem))
    raise NotFound(f"There is no {layout.noun} {entry_id}. See: sirius-tasks {layout.name} list")
