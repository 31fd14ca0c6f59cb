"""What the commands for advisories and for rules share: a change and its report, status, rollback and remove."""

import os
from collections.abc import Callable
from typing import Annotated, Any

import typer

from sirius_tasks.cli.connection import connect
from sirius_tasks.cli.output import ago, emit, note, say, table
from sirius_tasks.cli.waiting import Key, NoWait, finish

Every = Annotated[str | None, typer.Option("--every", help="Read a URL again every 12h, 1d. 'off' ends that.")]


def submit(kind: str, payload: dict[str, Any], key: str | None, no_wait: bool, input: Any = None) -> None:
    """Runs a job that changes advisories or rules, and shows its report."""
    job = finish(connect().submit(kind, payload, key=key, input=input), no_wait)
    report = job.result
    emit({"job": {name: value for name, value in job.items() if name != "result"}, **report}, lambda: _show(report))


def shared_commands(kind: str) -> dict[str, Callable[..., None]]:
    """The commands that each group has beside its own `sync`."""

    def status() -> None:
        """Show the generation in use, its sources, and the generations that are kept."""
        answer = connect().get(f"/v1/{kind}/status")
        emit(answer, lambda: _show_status(answer))

    def rollback(
        generation: Annotated[int | None, typer.Argument(help="From the status. Default: the previous one.")] = None,
        key: Key = None,
        no_wait: NoWait = False,
    ) -> None:
        """Put an earlier generation back in use."""
        submit(f"{kind}.rollback", {"generation": generation}, key, no_wait)

    def remove(source: str, key: Key = None, no_wait: NoWait = False) -> None:
        """Take out what a source brought, and end its schedule."""
        known = {part["source"] for part in connect().get(f"/v1/{kind}/status")["parts"]}
        path = os.path.abspath(source)
        submit(f"{kind}.remove_source", {"source": path if path in known - {source} else source}, key, no_wait)

    return {"status": status, "rollback": rollback, "remove": remove}


def _show(report: dict[str, Any]) -> None:
    state = "is in use" if report["changed"] else "stays in use: nothing has changed"
    say(f"Generation {report['generation']} of the {report['kind']} {state}.")
    if report["parts"]:
        table(report["parts"], "source", "name", "records", covers=_covers, changed=lambda it: _yes(it["changed"]))
    for line in report["notes"]:
        note(line)


def _show_status(status: dict[str, Any]) -> None:
    kind = status["kind"]
    if status["generation"] is None:
        say(f"No {kind} have been synced. See: sirius-tasks {kind} sync --help")
        return
    say(f"Generation {status['generation']} of the {kind} is in use, synced {ago(status['synced_at'])}.")
    parts, kept = status["parts"], status["generations"]
    table(
        parts, "source", "name", "records", covers=_covers, synced=lambda it: ago(it["synced_at"]), empty="No source."
    )
    say()
    table(
        kept, "number", "records", "client", made=lambda it: ago(it["created_at"]), in_use=lambda it: _yes(it["active"])
    )


def _covers(part: dict[str, Any]) -> str:
    if not part["covers"]:
        return "nothing: only adds findings"
    return "nothing: too old" if part.get("stale") else ", ".join(part["covers"])


def _yes(flag: bool) -> str:
    return "yes" if flag else "no"
