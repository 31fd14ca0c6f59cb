"""`catalog`: commands for both templates and scripts."""

import json

import typer

from sirius_tasks.cli.catalog_changes import show_findings, whole_report
from sirius_tasks.cli.commands import add_group
from sirius_tasks.cli.connection import connect
from sirius_tasks.cli.output import emit, say
from sirius_tasks.cli.waiting import Key, NoWait, finish

_COUNTS = "{added} added, {updated} updated, {removed} removed."
_FINDINGS = {
    "unchanged": "Valkey holds generation {generation}.",
    "observed": "generation {generation} records others' changes: " + _COUNTS,
    "repaired": "generation {generation} makes our entries usable again.",
    "restored": "Valkey had lost data. Generation {generation} has " + _COUNTS,
}


def register(app: typer.Typer) -> None:
    add_group(app, "catalog", "Check Valkey, and print the storage contract.", audit=audit, schema=schema)


def audit(key: Key = None, no_wait: NoWait = False) -> None:
    """Compare Valkey with the last known state now: record others' changes, put back what was lost, and repair ours."""
    jobs = {catalog: connect().submit(f"{catalog}.audit", key=key) for catalog in ("templates", "nse")}
    reports = {catalog: whole_report(finish(job, no_wait, {"job": job, "jobs": jobs})) for catalog, job in jobs.items()}

    def text() -> None:
        for catalog, report in reports.items():
            say(f"{catalog}: " + (_FINDINGS[report["action"]].format(**report) if report["generation"] else "empty."))
            show_findings(report)
        if reports["templates"].get("notified_again"):
            say("The agents' broker has restarted, so they are notified again.")

    emit(reports, text)


def schema() -> None:
    """Print the storage contract as JSON Schema."""
    document = connect().get("/v1/catalog/schema")
    emit(document, lambda: say(json.dumps(document, indent=2, sort_keys=True)))
