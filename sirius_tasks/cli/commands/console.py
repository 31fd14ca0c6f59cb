"""`console`: the web console, signed in."""

import os
import sys
from typing import Annotated

import typer

from sirius_tasks.cli.connection import connect
from sirius_tasks.cli.output import emit, json_mode, note, say


def register(app: typer.Typer) -> None:
    app.command()(console)


def console(no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the link.")] = False) -> None:
    """Open the console in a browser, signed in."""
    import webbrowser

    client = connect()
    link = client.request("POST", "/v1/sign-in-links", repeatable=True)
    url = client.url + link["path"]
    emit({"url": url, "expires_in": link["expires_in"]}, lambda: say(url))
    if not json_mode():
        note(f"This link signs you in once, within {link['expires_in'] // 60} minutes.")
        if not no_browser and _has_browser():
            webbrowser.open(url)


def _has_browser() -> bool:
    # Over SSH, Python would start a text browser, which uses the link up.
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
