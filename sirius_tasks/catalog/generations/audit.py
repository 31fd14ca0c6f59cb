"""Compares Valkey with the last generation: records what others wrote, and puts back what was lost."""

from collections.abc import Mapping
from datetime import UTC, datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from sirius_tasks.catalog import keys
from sirius_tasks.catalog.draft import Draft
from sirius_tasks.catalog.generations import history
from sirius_tasks.catalog.generations.history import State
from sirius_tasks.catalog.generations.plans import Action, Change
from sirius_tasks.catalog.layouts import Layout
from sirius_tasks.catalog.models import Generation, Watch
from sirius_tasks.catalog.templates import records as template_records
from sirius_tasks.catalog.valkey import Snapshot
from sirius_tasks.core.text import storable


def open_draft(layout: Layout, snapshot: Snapshot, known: State) -> Draft:
    infos = {key: info for key, info in known.infos.items() if snapshot.digests.get(key) == known.digests[key]}
    return Draft(layout.examine, snapshot.values, infos, snapshot.unusable, datetime.now(UTC))


def differs(session: Session, layout: Layout, snapshot: Snapshot, known: State) -> bool:
    return snapshot.digests != known.digests or (bool(known.digests) and _was_lost(session, layout, snapshot, known))


def audit(
    session: Session, layout: Layout, valkey_id: str, snapshot: Snapshot, known: State, draft: Draft
) -> Change | None:
    """Writes what must be put back into the draft. Returns the change to record, or None if nothing differs."""
    if not differs(session, layout, snapshot, known):
        return None
    differing = _differing(known.digests, snapshot.digests)
    if _was_lost(session, layout, snapshot, known):
        change = _restore(session, layout, snapshot, known, draft, differing)
    else:
        change = _observe(snapshot, known, draft, differing)
    if layout.notifies and not all(map(keys.is_manifest, differing)):
        # Agents already have the templates that Valkey held when we first saw it.
        change.notify = bool(known.number) or session.scalar(select(Watch.seen_empty)) == valkey_id
    return change


def adopt(session: Session, layout: Layout, valkey_id: str, snapshot: Snapshot) -> Change:
    """Takes a different Valkey's content as it is. If we used it before, sources own again what they owned then."""
    change = Change(
        Action.OBSERVED, switch=True, added=list(map(keys.id_of, filter(keys.is_envelope, snapshot.values)))
    )
    change.owners = dict.fromkeys(history.owners(session, layout.name))
    if snapshot.marker and (visit := history.last_generation(session, layout.name, Generation.valkey == valkey_id)):
        change.owners.update(history.owners(session, layout.name, visit))
    return change


def _differing(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    return sorted(key for key in old.keys() | new.keys() if old.get(key) != new.get(key))


def _was_lost(session: Session, layout: Layout, snapshot: Snapshot, known: State) -> bool:
    """Whether Valkey was wiped, or restored from a snapshot."""
    if known.marker is None or snapshot.marker == known.marker:
        return False
    return snapshot.marker is None or history.was_marker(session, layout.name, storable(snapshot.marker))


def _observe(snapshot: Snapshot, known: State, draft: Draft, differing: list[str]) -> Change:
    change = Change(Action.OBSERVED)
    for key in filter(keys.is_envelope, differing):
        change.count(key, existed=key in known.digests, exists=key in snapshot.digests)
    if uncovered := template_records.uncovered(draft, (key for key in differing if key not in snapshot.digests)):
        template_records.reindex(draft, uncovered)
    return change


def _restore(
    session: Session, layout: Layout, snapshot: Snapshot, known: State, draft: Draft, differing: list[str]
) -> Change:
    present = {key: snapshot.digests[key] for key in differing if key in snapshot.digests}
    older = history.had_value_before(session, layout.name, present)
    newer = (present.keys() - older) | (snapshot.unusable.keys() & differing)
    # Version and meta records have no timestamp, so an old value can belong to an envelope written since the loss.
    newer |= {
        other
        for key in newer
        if keys.is_envelope(key)
        for other in keys.keys_of_entry(key)
        if not keys.is_envelope(other)
    }
    wanted = {*differing, keys.NSE_MANIFEST} & known.digests.keys()
    earlier = history.values(session, layout.name, {key: known.digests[key] for key in wanted})
    change = Change(Action.RESTORED)
    for key in differing:
        if key not in newer:
            draft.put(key, earlier.get(key), known.infos.get(key))
        if keys.is_envelope(key):
            existed = key in (known.digests if key in newer else snapshot.digests)
            change.count(key, existed=existed, exists=key in draft.values)
    if newer:
        # Others wrote after the loss, so their manifests and meta records lack the entries that we put back.
        layout.reindex(draft, [key for key in draft.writes() if keys.is_envelope(key)], earlier)
    return change
