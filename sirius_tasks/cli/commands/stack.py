"""`up`, `down`, `status` and `env`: the private stack."""

import shlex
from collections.abc import Mapping
from typing import Annotated, Any

import typer

from sirius_tasks.cli.output import details, emit, say, table

MAX_WORKERS = 32


def register(app: typer.Typer) -> None:
    for command in (up, down, status, env):
        app.command()(command)


def up(
    workers: Annotated[
        int | None, typer.Option(min=0, max=MAX_WORKERS, help="How many workers to run. It is remembered; at first 1.")
    ] = None,
) -> None:
    """Start the local stack, or give the running one this shell's settings."""
    from sirius_tasks.local import stack
    from sirius_tasks.local.status import local_status

    stack.up(workers)
    report = local_status()
    emit(report, lambda: _show(report))


def down() -> None:
    """Stop the local stack. Its data stays."""
    from sirius_tasks.local import stack
    from sirius_tasks.local.status import local_status

    was_running = stack.down()
    report = local_status()
    stopped = f"Stopped the local stack. Its data stays in {report['home']}"
    emit(report, lambda: say(stopped) if was_running else _show(report))


def status() -> None:
    """Show what runs, and name what is down. It starts nothing."""
    from sirius_tasks.local.status import present_status

    report = present_status()
    emit(report, lambda: _show(report))


def env() -> None:
    """Print the local stack's settings, for: eval "$(sirius-tasks env)"."""
    from sirius_tasks.core.settings import get_settings
    from sirius_tasks.local import stack

    # A shell that has run this before exports the settings of that time, which would undo a later `up`.
    settings = stack.ensure(keep_settings=bool(get_settings().url))
    exports = (f"export {name}={shlex.quote(value)}" for name, value in (settings | stack.import_path()).items())
    emit(settings, lambda: print(*exports, sep="\n"))


def _show(report: Mapping[str, Any]) -> None:
    if report["status"] == "stopped":
        say(f"The local stack in {report['home']} is not running. Start it with: sirius-tasks up")
        return
    details({"Status": report["status"], "Console": report["url"], "Home": report.get("home")})
    if report["processes"]:
        say()
        table(report["processes"], "name", "pid", "port")
    for line in (*report["problems"], *report["notes"]):
        say(line, "yellow")
