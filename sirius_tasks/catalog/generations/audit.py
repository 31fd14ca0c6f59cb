"""Comparing Valkey with the last known state: adopt what others wrote, put back what was lost."""

from collections.abc import Mapping
from datetime import UTC, datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from sirius_tasks.catalog import keys
from sirius_tasks.catalog.draft import Draft
from sirius_tasks.catalog.generations import history
from sirius_tasks.catalog.generations.history import State
from sirius_tasks.catalog.generations.plans import Change
from sirius_tasks.catalog.layouts import TEMPLATES, Layout
from sirius_tasks.catalog.models import Generation, Watch
from sirius_tasks.catalog.templates import records as template_records
from sirius_tasks.catalog.valkey import Snapshot
from sirius_tasks.core.text import storable


def open_draft(layout: Layout, snapshot: Snapshot, known: State) -> Draft:
    facts = {key: facts for key, facts in known.facts.items() if snapshot.digests.get(key) == known.digests[key]}
    return Draft(layout.examine, snapshot.values, facts, snapshot.unusable, datetime.now(UTC))


def differs(session: Session, layout: Layout, snapshot: Snapshot, known: State) -> bool:
    return snapshot.digests != known.digests or (bool(known.digests) and _was_lost(session, layout, snapshot, known))


def audit(
    session: Session, layout: Layout, valkey_id: str, snapshot: Snapshot, known: State, draft: Draft
) -> Change | None:
    """Puts any repairs into the draft, and describes the generation to record, if one is needed."""
    if not differs(session, layout, snapshot, known):
        return None
    differing = _differing(known.digests, snapshot.digests)
    if _was_lost(session, layout, snapshot, known):
        change = _restore(session, layout, snapshot, known, draft, differing)
    else:
        change = _observe(snapshot, known, draft, differing)
    if layout is TEMPLATES and not all(map(keys.is_manifest, differing)):
        # What was there at first contact is no news to the agents.
        change.notify = bool(known.number) or session.scalar(select(Watch.seen_empty)) == valkey_id
    return change


def adopt(session: Session, layout: Layout, valkey_id: str, snapshot: Snapshot) -> Change:
    """The first contact with another Valkey. Our sources own only what they brought there on an earlier visit."""
    change = Change("observed", switch=True, added=list(map(keys.id_of, filter(keys.is_envelope, snapshot.values))))
    change.claims = dict.fromkeys(history.claims(session, layout.name))
    if snapshot.marker and (visit := history.last_generation(session, layout.name, Generation.valkey == valkey_id)):
        change.claims.update(history.claims(session, layout.name, visit))
    return change


def _differing(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    return sorted(key for key in old.keys() | new.keys() if old.get(key) != new.get(key))


def _was_lost(session: Session, layout: Layout, snapshot: Snapshot, known: State) -> bool:
    """Whether Valkey was wiped, or restored from a snapshot."""
    if known.marker is None or snapshot.marker == known.marker:
        return False
    return snapshot.marker is None or history.was_marker(session, layout.name, storable(snapshot.marker))


def _observe(snapshot: Snapshot, known: State, draft: Draft, differing: list[str]) -> Change:
    change = Change("observed")
    for key in filter(keys.is_envelope, differing):
        change.count(key, existed=key in known.digests, exists=key in snapshot.digests)
    if uncovered := template_records.uncovered(draft, (key for key in differing if key not in snapshot.digests)):
        template_records.reindex(draft, uncovered)
    return change


def _restore(
    session: Session, layout: Layout, snapshot: Snapshot, known: State, draft: Draft, differing: list[str]
) -> Change:
    present = {key: snapshot.digests[key] for key in differing if key in snapshot.digests}
    older = history.held_before(session, layout.name, present)
    newer = (present.keys() - older) | (snapshot.unusable.keys() & differing)
    # A version or meta record has no time in it, so an old value may well belong to a new envelope.
    newer |= {
        other
        for key in newer
        if keys.is_envelope(key)
        for other in keys.keys_of_entry(key)
        if not keys.is_envelope(other)
    }
    wanted = {*differing, keys.NSE_MANIFEST} & known.digests.keys()
    earlier = history.values(session, layout.name, {key: known.digests[key] for key in wanted})
    change = Change("restored")
    for key in differing:
        if key not in newer:
            draft.put(key, earlier.get(key), known.facts.get(key))
        if keys.is_envelope(key):
            existed = key in (known.digests if key in newer else snapshot.digests)
            change.count(key, existed=existed, exists=key in draft.values)
    if newer:
        # Others have written since the loss, and their manifests and meta records know nothing of what we put back.
        layout.reindex(draft, [key for key in draft.writes() if keys.is_envelope(key)], earlier)
    return change
