"""The sources that a catalog remembers, and their schedules."""

from typing import Any

from sqlalchemy import func, select, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from sirius_tasks.catalog.generations.plans import Change, SourceState
from sirius_tasks.catalog.models import KeyOwner, Source
from sirius_tasks.jobs import schedule, unschedule

SYNC_KINDS = {"templates": "templates.sync", "nse": "nse.ingest"}


def find(session: Session, catalog: str, name: str) -> SourceState | None:
    columns = (Source.url, Source.branch, Source.commit, Source.every, Source.manifest_digest, Source.removed)
    row = session.execute(select(*columns).where(Source.catalog == catalog, Source.name == name)).first()
    return SourceState(name, *row) if row else None


def record(session: Session, catalog: str, change: Change, client: str) -> None:
    if (source := change.source) is None:
        return
    old = find(session, catalog, source.name) or SourceState(source.name)
    kept = [] if source.removed else [vars(each) for each in change.kept]
    row = vars(source) | {"kept": kept, "rejected": len(change.rejected), "synced_at": func.clock_timestamp()}
    session.execute(
        insert(Source)
        .values(catalog=catalog, **row)
        .on_conflict_do_update(index_elements=["catalog", "name"], set_=row)
    )
    if (old.every, old.url, old.branch) == (source.every, source.url, source.branch):
        return
    name = _schedule_name(catalog, source.name)
    if source.every:
        payload = {"url": source.url, "branch": source.branch, "name": source.name, "scheduled": True}
        schedule(session, name, SYNC_KINDS[catalog], payload, every=source.every, client=client)
    elif old.every:
        unschedule(session, name)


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
    shown = ("catalog", "name", "url", "branch", "commit", "every", "kept", "rejected", "synced_at")
    return [
        {"id": source.name, "entries": entries, **{name: getattr(source, name) for name in shown}}
        for source, entries in session.execute(select(Source, owned).order_by(Source.catalog, Source.name))
        if entries or not source.removed
    ]


def kept_edits(session: Session) -> list[dict[str, str]]:
    """The entries that the last sync of their source left as someone else had them: catalog, source, id, reason."""
    rows = session.execute(select(Source.catalog, Source.name, Source.kept).order_by(Source.catalog, Source.name))
    return [{"catalog": catalog, "source": name, **entry} for catalog, name, kept in rows for entry in kept]
