"""Plans a rollback: a new generation with an earlier one's entries."""

from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from sirius_tasks.catalog import keys
from sirius_tasks.catalog.draft import Draft, RecordInfo
from sirius_tasks.catalog.generations import history
from sirius_tasks.catalog.generations.plans import Action, Change
from sirius_tasks.catalog.layouts import TEMPLATES, Layout
from sirius_tasks.catalog.models import Generation
from sirius_tasks.catalog.valkey import digest_of
from sirius_tasks.core.errors import NotFound


def choose_target(session: Session, catalog: str, wanted: int | None, seen: int, *, overwrite: bool) -> int:
    """The generation to go back to. By default, the one before the last change that a rollback would undo."""
    target = wanted or _previous(session, catalog, seen, overwrite)
    if not 1 <= target <= seen:
        which = f"generation {wanted}" if wanted else "earlier generation"
        raise NotFound(f"There is no {which} to go back to. See: sirius-tasks {catalog} history", code="no_generation")
    return target


def plan_rollback(session: Session, draft: Draft, layout: Layout, target: int, seen: int, *, overwrite: bool) -> Change:
    """`seen` is the newest generation that the user could have known of."""
    then, last_seen = history.state(session, layout.name, target), history.state(session, layout.name, seen)
    by_others = history.written_by_others(session, layout.name)
    change, touched, protected = Change(Action.ROLLBACK), [], set()
    for key in sorted({*draft.envelopes(), *then.infos}):
        value = draft.get(key)
        digest = None if value is None else digest_of(value)
        if digest == then.digests.get(key) or _same(draft.info(key), then.infos.get(key)):
            change.unchanged += 1
        elif not overwrite and digest != last_seen.digests.get(key):
            change.keep(key, "changed by someone else just now")
            protected.add(key)
        elif not overwrite and key in by_others and key not in then.digests:
            change.keep(key, "written by someone else since then")
            protected.add(key)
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
    owners, earlier_owners = history.owners(session, layout.name), history.owners(session, layout.name, target)
    for key in (owners.keys() | earlier_owners.keys()) - protected:
        if owners.get(key) != earlier_owners.get(key):
            change.owners[key] = earlier_owners.get(key)
    # A script's manifest entry may have changed while its envelope did not.
    if reindexed := touched if layout is TEMPLATES else [*touched, *change.owners]:
        layout.reindex(draft, reindexed, earlier)
    change.notify = layout.notifies and bool(touched)
    return change


def _previous(session: Session, catalog: str, seen: int, overwrite: bool) -> int:
    """The default target. 0 if there is none, or if it was made in a different Valkey."""
    undone = Generation.updated + Generation.removed + (Generation.added if overwrite else 0)
    undoable = or_(Generation.action != Action.OBSERVED, undone > 0)
    last = history.last_generation(
        session, catalog, Generation.number <= seen, Generation.action != Action.RESTORED, undoable
    )
    since = select(Generation.valkey).where(Generation.catalog == catalog, Generation.number >= last - 1)
    return last - 1 if last and len(session.scalars(since.distinct()).all()) == 1 else 0


def _same(now: RecordInfo | None, then: RecordInfo | None) -> bool:
    """Whether two envelopes differ in nothing but their timestamps."""
    if now is None or then is None or now.problem or then.problem:
        return False
    return (now.fingerprint, now.label, now.listing.get("detection_type")) == (
        then.fingerprint,
        then.label,
        then.listing.get("detection_type"),
    )
