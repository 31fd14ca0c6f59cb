"""Asks a remote installation's web server what is down, for `status`."""

from typing import Any

from sirius_tasks.client import Client
from sirius_tasks.core.errors import Unavailable
from sirius_tasks.core.settings import get_settings


def server_status() -> dict[str, Any]:
    with Client(token=get_settings().token or "none needed", patience=0) as client:
        try:
            answer = client.get("/readyz")
        except Unavailable as error:
            if error.code != "database_unavailable":
                raise
            answer = {"status": "unavailable", "down": ["database"]}
    problems = [f"{name}: down. The server's log has the cause." for name in answer["down"]]
    summary = {"status": answer["status"], "url": client.url, "down": answer["down"]}
    return {**summary, "processes": [], "problems": problems, "notes": answer.get("notes", [])}
