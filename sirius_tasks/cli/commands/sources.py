"""`sources`: where the catalogs' entries come from."""

from pathlib import Path
from typing import Annotated

import typer

from sirius_tasks.cli import catalog_changes as changes
from sirius_tasks.cli.catalog_changes import DryRun
from sirius_tasks.cli.commands import add_group
from sirius_tasks.cli.connection import connect
from sirius_tasks.cli.output import ago, emit, table
from sirius_tasks.cli.waiting import Key, NoWait


def register(app: typer.Typer) -> None:
    add_group(app, "sources", "List and remove the sources of templates and scripts.", list=list_sources, remove=remove)


def list_sources() -> None:
    """List the sources, with their schedules and what their last sync kept and rejected."""
    rows = connect().get("/v1/catalog/sources")
    emit(
        rows,
        lambda: table(
            rows,
            "name",
            "catalog",
            "branch",
            "entries",
            "rejected",
            kept=lambda row: len(row["kept"]),
            every=lambda row: changes.duration(row["every"]),
            synced=lambda row: ago(row["synced_at"]),
            empty="No sources.",
        ),
    )


def remove(
    name: str,
    catalog: Annotated[str | None, typer.Option(help="templates or nse, where both have the name.")] = None,
    keep_entries: Annotated[bool, typer.Option("--keep-entries", help="Leave its entries in the catalog.")] = False,
    dry_run: DryRun = False,
    key: Key = None,
    no_wait: NoWait = False,
) -> None:
    """End a source's schedule, and remove the entries that it brought and that nobody has edited."""
    from sirius_tasks.core.errors import NotFound, Refused

    rows = [row for row in connect().get("/v1/catalog/sources") if catalog in (None, row["catalog"])]
    found = [row for row in rows if row["name"] == name] or [
        row for row in rows if name and row["name"] == str(Path(name).resolve())
    ]
    if not found:
        raise NotFound(f"There is no source {name}. See: sirius-tasks sources list")
    if len(found) > 1:
        raise Refused(f"Both catalogs have a source {name}. Add --catalog templates or --catalog nse.")
    kind = f"{found[0]['catalog']}.remove_source"
    changes.submit(kind, key, no_wait, name=found[0]["name"], keep_entries=keep_entries, dry_run=dry_run)
