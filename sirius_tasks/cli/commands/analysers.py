"""`tools` and `rules`: more analysers for the scanner, and the rules that Semgrep runs."""

from pathlib import Path
from typing import Annotated, Any

import typer

from sirius_tasks.cli import scanner_data
from sirius_tasks.cli.commands import add_group
from sirius_tasks.cli.output import emit, note, say, table
from sirius_tasks.cli.scanner_data import Every
from sirius_tasks.cli.waiting import Key, NoWait


def register(app: typer.Typer) -> None:
    about = "Install more analysers. Run this on the scanner's host."
    add_group(app, "tools", about, list=list_tools, install=install, remove=remove)
    add_group(app, "rules", "Keep the rules that Semgrep runs.", sync=sync, **scanner_data.shared_commands("rules"))


def list_tools() -> None:
    """List the tools that can be installed, and whether they are."""
    from sirius_tasks.analysers.environments import ANALYSERS

    tools = [_describe(name) for name in ANALYSERS]
    shown = [tool | {"installed": "yes" if tool["installed"] else "no"} for tool in tools]
    emit(tools, lambda: table(shown, "name", "version", "installed", "examines"))


def install(
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="By default, all of them.")] = None,
) -> None:
    """Install tools from the package index. A running scanner uses them from its next scan."""
    from sirius_tasks.analysers import environments
    from sirius_tasks.core.settings import get_settings

    folder, outcomes = get_settings().tools_folder, []
    for analyser in dict.fromkeys(map(environments.analyser_named, names or environments.ANALYSERS)):
        if not analyser.programs(folder):
            note(f"Installing {analyser.name} {analyser.version} into {analyser.folder(folder)}")
        changed = environments.install(analyser, folder)
        outcomes.append(_describe(analyser.name) | {"changed": changed})
    emit(outcomes, lambda: _show_installed(outcomes))


def remove(name: Annotated[str, typer.Argument(metavar="NAME")]) -> None:
    """Remove an installed tool."""
    from sirius_tasks.analysers import environments
    from sirius_tasks.core.settings import get_settings

    analyser = environments.analyser_named(name)
    changed = environments.remove(analyser, get_settings().tools_folder)
    text = f"Removed {analyser.name}." if changed else f"{analyser.name} was not installed."
    emit(_describe(analyser.name) | {"changed": changed}, lambda: say(text))


def sync(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="A folder, file or git URL of Semgrep rules.")],
    branch: Annotated[str | None, typer.Option(help="With a URL: the branch or tag.")] = None,
    every: Every = None,
    key: Key = None,
    no_wait: NoWait = False,
) -> None:
    """Read a source's security rules, and put them in use as a new generation."""
    from sirius_tasks.analysers.rule_files import rule_files
    from sirius_tasks.cli.catalog_changes import parse_every
    from sirius_tasks.core.archives import walk
    from sirius_tasks.core.errors import Refused
    from sirius_tasks.core.git import is_git_url
    from sirius_tasks.core.text import printable

    seconds = None if every is None else parse_every(every)
    if is_git_url(source):
        scanner_data.submit("rules.sync", {"url": source, "branch": branch, "every": seconds}, key, no_wait)
        return
    if not source:
        raise Refused("The source is empty. Give a folder or a git URL.")
    if seconds or branch:
        raise Refused("--every and --branch need a git URL: the workers can't read your files again.")
    path = Path(source).resolve(strict=True)
    files = rule_files(walk(path) if path.is_dir() else {path.name: path})
    if not files:
        raise Refused(f"{path} has no .yaml or .yml file. Give a folder of Semgrep rules.")
    scanner_data.submit("rules.sync", {"name": printable(str(path))}, key, no_wait, files)


def _describe(name: str) -> dict[str, Any]:
    from sirius_tasks.analysers.environments import ANALYSERS
    from sirius_tasks.core.settings import get_settings

    analyser, folder = ANALYSERS[name], get_settings().tools_folder
    installed = analyser.programs(folder) is not None
    place = str(analyser.folder(folder)) if installed else None
    return {
        "name": name,
        "version": analyser.version,
        "installed": installed,
        "examines": analyser.examines,
        "folder": place,
    }


def _show_installed(outcomes: list[dict[str, Any]]) -> None:
    for tool in outcomes:
        say(f"{tool['name']} {tool['version']} {'is now' if tool['changed'] else 'was already'} installed.")
    if any(tool["name"] == "semgrep" and tool["changed"] for tool in outcomes):
        say("Semgrep comes without rules. Give it some with: sirius-tasks rules sync SOURCE")
