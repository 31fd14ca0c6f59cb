"""Asks a remote installation's web server what is down, for `status`."""

from typing import Any

from sirius_tasks.client import Client
from sirius_tasks.core.errors import Unavailable
from sirius_tasks.core.settings import get_settings

# /readyz needs no token, so it names what is down and not why.
_DOWN = "down. The server's log has the cause."
_NO_WORKER = "none is taking work, or none runs a kind whose jobs are due. See: sirius-tasks jobs list --state queued"


def server_status() -> dict[str, Any]:
    with Client(token=get_settings().token or "none needed", patience=0) as client:
        try:
            answer = client.get("/readyz")
        except Unavailable as error:
            if error.code != "database_unavailable":
                raise
            answer = {"status": "unavailable", "down": ["database"]}
    problems = [f"{name}: {_NO_WORKER if name == 'workers' else _DOWN}" for name in answer["down"]]
    summary = {"status": answer["status"], "url": client.url, "down": answer["down"]}
    return {**summary, "processes": [], "problems": problems, "notes": answer.get("notes", [])}
