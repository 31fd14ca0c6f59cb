"""`webhooks`: who is told of what."""

from collections.abc import Mapping
from typing import Annotated, Any

import typer

from sirius_tasks.cli.commands import add_group
from sirius_tasks.cli.connection import connect
from sirius_tasks.cli.output import ago, emit, note, say, table
from sirius_tasks.cli.waiting import NoWait, finish
from sirius_tasks.core.text import split_words

Name = Annotated[str, typer.Argument(metavar="NAME")]

_EVENTS = (
    "gate.failed, gate.passed, finding.new, advisory.matched, decision.expired, review.requested, job.failed, "
    "source.failed"
)


def register(app: typer.Typer) -> None:
    about = "Send events to other systems, chats and mail."
    add_group(app, "webhooks", about, add=add, list=list_webhooks, deliveries=deliveries, test=send_test, remove=remove)


def add(
    name: Name,
    url: Annotated[str, typer.Argument(metavar="URL", help="http(s) for signed JSON, or Apprise's for chat and mail.")],
    event: Annotated[list[str], typer.Option(help=f"One or more of {_EVENTS}.")],
    more_events: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
    project: Annotated[str | None, typer.Option(help="Only the events about this project.")] = None,
) -> None:
    """Add a webhook, and print its signing secret, once."""
    events = split_words(map(str.lower, [*event, *(more_events or ())]))
    body = {"name": name, "url": url, "events": events, "project": project}
    webhook = connect().request("POST", "/v1/webhooks", json=body)

    def show() -> None:
        note(f"Added the webhook {name}. Try it with: sirius-tasks webhooks test {name}")
        if webhook["secret"]:
            note("Its receiver verifies signatures with this secret. Keep it now: it is not shown again.")
            say(webhook["secret"])

    emit(webhook, show)
    _warn([webhook])


def list_webhooks() -> None:
    """List the webhooks, each with the delivery that is being retried, or else its newest."""
    found = connect().get("/v1/webhooks")
    emit(found, lambda: table(found, "name", "url", "events", "project", last_delivery=_last, empty="No webhooks."))
    _warn(found)


def deliveries(name: Name, limit: Annotated[int, typer.Option(min=1, help="How many at most.")] = 20) -> None:
    """List a webhook's recent deliveries, newest first."""
    found = connect().get(f"{_path(name)}/deliveries", limit=limit)
    columns = ("job", "type", "state", "attempts", "error")
    emit(found, lambda: table(found, *columns, made=lambda each: ago(each["created_at"]), empty="No deliveries."))


def send_test(name: Name, no_wait: NoWait = False) -> None:
    """Send a test event, and say whether the receiver took it. If so, a webhook that was off is on again."""
    job = finish(connect().job(connect().request("POST", f"{_path(name)}/test")["id"]), no_wait)
    emit({"job": job, **job.result}, lambda: say("The receiver took the test event."))


def remove(name: Name) -> None:
    """Remove a webhook. Its waiting deliveries are cancelled."""
    emit(connect().request("DELETE", _path(name)), lambda: say(f"Removed the webhook {name}."))


def _path(name: str) -> str:
    from sirius_tasks.client import segment

    return f"/v1/webhooks/{segment(name)}"


def _warn(webhooks: list[Mapping[str, Any]]) -> None:
    for warning in filter(None, (each.get("warning") for each in webhooks)):
        note(warning)


def _last(webhook: Mapping[str, Any]) -> str:
    if webhook.get("switched_off_at"):
        return f"switched off, {ago(webhook['switched_off_at'])}"
    last = webhook["last_delivery"]
    return f"{last['state']}, {ago(last['created_at'])}" if last else ""
