"""The sources that a catalog remembers, and their schedules."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import func, select, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from sirius_tasks.catalog import keys
from sirius_tasks.catalog.generations import history
from sirius_tasks.catalog.generations.plans import Action, Change, Kept, RollbackTarget, SourceState
from sirius_tasks.catalog.models import Generation, KeyOwner, PastSource, Source
from sirius_tasks.catalog.sources.contents import Rejection
from sirius_tasks.core.text import storable
from sirius_tasks.jobs import schedule, unschedule

SYNC_KINDS = {"templates": "templates.sync", "nse": "nse.ingest"}
MAX_LISTED_FILES = 1000  # that a source or a generation remembers by name


def find(session: Session, catalog: str, name: str) -> SourceState | None:
    columns = (Source.url, Source.branch, Source.commit, Source.every, Source.manifest_digest, Source.removed)
    row = session.execute(select(*columns).where(Source.catalog == catalog, Source.name == name)).first()
    return SourceState(name, *row) if row else None


def record(session: Session, catalog: str, change: Change, generation: int, client: str) -> None:
    """Stores what a change means for its sources. `generation` is the newest one, whether or not it made that."""
    if change.target:
        for source_name, edits in change.rolled_back.items():
            _roll_back(session, catalog, source_name, change.target, edits, generation)
    if change.action is Action.OBSERVED:
        # Sources that are newer than a restored backup. Like removed ones, they are listed while they own entries.
        for name in {owner.source for owner in change.owners.values() if owner}:
            found = vars(SourceState(name, removed=True)) | _outcome(None, [], [])
            session.execute(insert(Source).values(catalog=catalog, **found).on_conflict_do_nothing())
    if (source := change.source) is None:
        return
    old = find(session, catalog, source.name) or SourceState(source.name)
    now = func.clock_timestamp()
    outcome = _outcome(source.commit, [] if source.removed else change.kept, list(map(vars, change.rejected)))
    row = vars(source) | outcome | {"synced_at": now, "error": None, "failed_at": None, "rolled_back_to": None}
    if change.ids:
        row["changed_at"] = now
    session.execute(
        insert(Source)
        .values(catalog=catalog, **row)
        .on_conflict_do_update(index_elements=["catalog", "name"], set_=row)
    )
    _remember(session, catalog, source.name, generation, outcome)
    if (old.every, old.url, old.branch) == (source.every, source.url, source.branch):
        return
    name = _schedule_name(catalog, source.name)
    if source.every:
        payload = {"url": source.url, "branch": source.branch, "name": source.name, "scheduled": True}
        schedule(session, name, SYNC_KINDS[catalog], payload, every=source.every, client=client)
    elif old.every:
        unschedule(session, name)


def record_failure(
    session: Session, catalog: str, source: SourceState, cause: str, rejected: list[Rejection] | None, *, refused: bool
) -> None:
    """Stores why a sync failed. `rejected` is None if the sync never got to the files.

    A new source is stored too, unless it was refused and has no rejected files to show.
    """
    failure: dict[str, Any] = {"error": storable(cause[:2000]), "failed_at": func.clock_timestamp()}
    if rejected is not None:
        failure |= {"rejected": len(rejected), "rejected_files": first_files(map(vars, rejected))}
    if rejected or not refused:
        new = vars(source) | _outcome(None, [], []) | {"synced_at": None, "rolled_back_to": None} | failure
        unused = Source.removed | Source.synced_at.is_(None)
        row = insert(Source).values(catalog=catalog, **new)
        session.execute(row.on_conflict_do_update(index_elements=["catalog", "name"], set_=new, where=unused))
    # A sync of another URL or branch under the same name says nothing about the remembered one.
    same = (Source.url.is_not_distinct_from(source.url), Source.branch.is_not_distinct_from(source.branch))
    session.execute(update(Source).where(Source.catalog == catalog, Source.name == source.name, *same).values(failure))


def _roll_back(
    session: Session, catalog: str, name: str, target: RollbackTarget, edits: list[Kept], generation: int
) -> None:
    """Gives a source the commit and the rejected files that it had at the target, and the edits that are stored."""
    states = select(PastSource).where(PastSource.catalog == catalog, PastSource.name == name)
    then = session.scalar(
        states.where(PastSource.generation <= target.generation).order_by(PastSource.generation.desc()).limit(1)
    )
    owned = set(map(keys.id_of, history.owners(session, catalog)))
    known = {each["id"]: Kept(**each) for each in (then.kept if then else [])}
    kept = [known.get(each.id, each) for each in edits] + [each for each in known.values() if each.id not in owned]
    # After undoing a change that later syncs have built on, the entries are those of no single commit.
    is_mixed = target.undo and history.last_generation(session, catalog, Generation.source == name) > target.base
    outcome = _outcome(then.commit if then and not is_mixed else None, kept, then.rejected_files if then else [])
    outcome["rejected"] = then.rejected if then else 0
    if is_mixed:  # what the later sync rejected is still in the source
        now = session.get_one(Source, (catalog, name), populate_existing=True)
        outcome |= {"rejected": now.rejected, "rejected_files": now.rejected_files}
    changed = {"changed_at": func.clock_timestamp(), "rolled_back_to": target.generation, "manifest_digest": None}
    session.execute(update(Source).where(Source.catalog == catalog, Source.name == name).values(outcome | changed))
    _remember(session, catalog, name, generation, outcome)


def _outcome(commit: str | None, kept: list[Kept], rejected: list[dict[str, Any]]) -> dict[str, Any]:
    edits = sorted(map(vars, kept), key=lambda each: each["id"])
    return {"commit": commit, "kept": edits, "rejected": len(rejected), "rejected_files": first_files(rejected)}


def first_files(files: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    """Rejected or corrected files as they are stored."""
    first = sorted(files, key=lambda each: each["path"])[:MAX_LISTED_FILES]
    return [{name: storable(it) if isinstance(it, str) else it for name, it in each.items()} for each in first]


def _remember(session: Session, catalog: str, name: str, generation: int, outcome: dict[str, Any]) -> None:
    state = insert(PastSource).values(catalog=catalog, name=name, generation=generation, **outcome)
    session.execute(state.on_conflict_do_update(index_elements=["catalog", "name", "generation"], set_=outcome))


def detach_all(session: Session, catalog: str) -> None:
    """Ends all sources and schedules after a switch to another Valkey, which must not get their entries unasked."""
    left = (
        update(Source).where(Source.catalog == catalog).values(removed=True, every=None, manifest_digest=None, kept=[])
    )
    for name in session.scalars(left.returning(Source.name)).all():
        unschedule(session, _schedule_name(catalog, name))


def _schedule_name(catalog: str, source: str) -> str:
    return f"{SYNC_KINDS[catalog]} {source}"


def list_sources(session: Session) -> list[dict[str, Any]]:
    """Lists the sources. A removed one is included if a rollback has given it entries again."""
    owned = (
        select(func.count())
        .where(KeyOwner.catalog == Source.catalog, KeyOwner.source == Source.name, KeyOwner.until.is_(None))
        .scalar_subquery()
    )
    shown = ("catalog", "name", "url", "branch", "commit", "every", "kept", "rejected", "rejected_files")
    history_of = ("synced_at", "changed_at", "error", "failed_at", "rolled_back_to")
    return [
        {"id": source.name, "entries": entries, **{name: getattr(source, name) for name in shown + history_of}}
        for source, entries in session.execute(select(Source, owned).order_by(Source.catalog, Source.name))
        if entries or not source.removed
    ]


def last_kept(session: Session, catalog: str) -> dict[tuple[str, str], Kept]:
    """The entries that each source's last sync left as someone else had them, by source and id."""
    rows = session.execute(select(Source.name, Source.kept).where(Source.catalog == catalog))
    return {(name, entry["id"]): Kept(**entry) for name, kept in rows for entry in kept}
