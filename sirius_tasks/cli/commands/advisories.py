"""`advisories` and `components`: known vulnerabilities of packages, and who uses which package."""

from pathlib import Path
from typing import Annotated

import typer

from sirius_tasks.cli import scanner_data
from sirius_tasks.cli.commands import add_group
from sirius_tasks.cli.scanner_data import Every
from sirius_tasks.cli.waiting import Key, NoWait


def register(app: typer.Typer) -> None:
    shared = scanner_data.shared_commands("advisories")
    add_group(app, "advisories", "Keep the advisories that dependencies are checked against.", sync=sync, **shared)


def sync(
    sources: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SOURCE]...", help="Zips, folders or URLs of OSV records. Default: OSV's export."),
    ] = None,
    complete: Annotated[
        bool, typer.Option("--complete", help="The sources have all advisories of their ecosystems.")
    ] = False,
    every: Every = None,
    key: Key = None,
    no_wait: NoWait = False,
) -> None:
    """Read advisories, and put them in use as a new generation."""
    from sirius_tasks.cli.catalog_changes import parse_every
    from sirius_tasks.core.errors import Refused
    from sirius_tasks.core.git import is_git_url
    from sirius_tasks.core.text import printable

    if "" in (sources or []):
        raise Refused("A source is empty. Give a zip, a folder or a URL, or none for OSV's export.")
    urls = list(dict.fromkeys(filter(is_git_url, sources or [])))
    paths = list(dict.fromkeys(Path(each).resolve(strict=True) for each in sources or [] if each not in urls))
    seconds = None if every is None else parse_every(every)
    if seconds and paths:
        raise Refused("--every needs a URL, or no source: the workers can't read your files again.")
    files = {f"{number}/{name}": file for number, path in enumerate(paths) for name, file in _files_of(path).items()}
    payload = {"urls": urls, "names": [printable(str(path)) for path in paths], "complete": complete, "every": seconds}
    scanner_data.submit("advisories.sync", payload, key, no_wait, files or None)


def _files_of(path: Path) -> dict[str, Path]:
    """Each name keeps the folder above it, because PyPI/all.zip is an export and another all.zip is not."""
    from sirius_tasks.core.archives import walk
    from sirius_tasks.core.errors import Refused
    from sirius_tasks.core.trees import advisory_files

    folder = path if path.is_dir() else path.parent
    found = advisory_files(walk(path) if path.is_dir() else {path.name: path})
    if not found:
        raise Refused(f"{path} has no advisories. Give OSV records as .json files, or in a .zip.")
    return {f"{folder.name.lstrip('.') or 'root'}/{name}": file for name, file in found.items()}
