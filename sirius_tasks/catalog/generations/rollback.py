"""Planning a new generation out of an earlier one."""

from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from sirius_tasks.catalog import keys
from sirius_tasks.catalog.draft import Draft, RecordInfo
from sirius_tasks.catalog.generations import history
from sirius_tasks.catalog.generations.plans import Change
from sirius_tasks.catalog.layouts import TEMPLATES, Layout
from sirius_tasks.catalog.models import Generation
from sirius_tasks.catalog.valkey import digest_of
from sirius_tasks.core.errors import NotFound


def choose_target(session: Session, catalog: str, wanted: int | None, seen: int, *, overwrite: bool) -> int:
    """By default the previous generation, counting only those of which this rollback would undo anything."""
    target = wanted or _previous(session, catalog, seen, overwrite)
    if not 1 <= target <= seen:
        which = f"generation {wanted}" if wanted else "earlier generation"
        raise NotFound(f"There is no {which} to go back to. See: sirius-tasks {catalog} history", code="no_generation")
    return target


def plan_rollback(session: Session, draft: Draft, layout: Layout, target: int, seen: int, *, overwrite: bool) -> Change:
    """`seen` is the newest generation that the user could have known of."""
    then, last_seen = history.state(session, layout.name, target), history.state(session, layout.name, seen)
    by_others = history.written_by_others(session, layout.name)
    change, touched, spared = Change("rollback"), [], set()
    for key in sorted({*draft.envelopes(), *then.facts}):
        value = draft.get(key)
        digest = None if value is None else digest_of(value)
        if digest == then.digests.get(key) or _same(draft.facts(key), then.facts.get(key)):
            change.unchanged += 1
        elif not overwrite and digest != last_seen.digests.get(key):
            change.keep(key, "changed by someone else just now")
            spared.add(key)
        elif not overwrite and key in by_others and key not in then.digests:
            change.keep(key, "written by someone else since then")
            spared.add(key)
        else:
            touched.append(key)
    wanted = {*touched, keys.NSE_MANIFEST, layout.repository_key} & then.digests.keys()
    earlier = history.values(session, layout.name, {key: then.digests[key] for key in wanted})
    for key in touched:
        change.count(key, existed=key in draft.values, exists=key in earlier)
        if key in earlier:
            layout.put_back(draft, key, earlier[key])
        else:
            draft.put(key, None)
    if layout.repository_key not in by_others and (touched or layout.repository_key in draft.values):
        draft.put(layout.repository_key, earlier.get(layout.repository_key))
    owners, earlier_owners = history.claims(session, layout.name), history.claims(session, layout.name, target)
    for key in (owners.keys() | earlier_owners.keys()) - spared:
        if owners.get(key) != earlier_owners.get(key):
            change.claims[key] = earlier_owners.get(key)
    # A script's manifest entry may have changed while its envelope did not.
    if reindexed := touched if layout is TEMPLATES else [*touched, *change.claims]:
        layout.reindex(draft, reindexed, earlier)
    change.notify = layout is TEMPLATES and bool(touched)
    return change


def _previous(session: Session, catalog: str, seen: int, overwrite: bool) -> int:
    """0 where there is none, or where it is another Valkey's, whose entries must not come here unasked."""
    undone = Generation.updated + Generation.removed + (Generation.added if overwrite else 0)
    undoable = or_(Generation.action != "observed", undone > 0)
    last = history.last_generation(
        session, catalog, Generation.number <= seen, Generation.action != "restored", undoable
    )
    since = select(Generation.valkey).where(Generation.catalog == catalog, Generation.number >= last - 1)
    return last - 1 if last and len(session.scalars(since.distinct()).all()) == 1 else 0


def _same(now: RecordInfo | None, then: RecordInfo | None) -> bool:
    """Equal but for the time of writing."""
    if now is None or then is None or now.problem or then.problem:
        return False
    return (now.fingerprint, now.label, now.listing.get("detection_type")) == (
        then.fingerprint,
        then.label,
        then.listing.get("detection_type"),
    )
