"""`nse profile`: the scan profiles with which Sirius runs our scripts."""

from pathlib import Path
from typing import Annotated

import typer

from sirius_tasks.cli.connection import connect
from sirius_tasks.cli.output import emit, note, say, table
from sirius_tasks.cli.waiting import Key, NoWait, finish
from sirius_tasks.core.text import some, split_words

Name = Annotated[str, typer.Argument(metavar="NAME")]


def set_rule(
    name: Name,
    tag: Annotated[list[str], typer.Option(help="Scripts with this tag, such as safe. Repeat it for more.")],
    without: Annotated[list[str] | None, typer.Option(metavar="ID...", help="Leave these scripts out.")] = None,
    more_ids: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
    source: Annotated[str | None, typer.Option(help="Only the scripts of this source, by its name or path.")] = None,
    key: Key = None,
    no_wait: NoWait = False,
) -> None:
    """Make or change a profile whose scripts follow the catalog.

    A script tagged dos, brute, exploit, fuzzer, intrusive, external or broadcast gets in only if you name that tag.
    """
    if more_ids and not without:
        raise typer.BadParameter(f"Give each tag its own option, as in: --tag {tag[-1]} --tag {more_ids[0]}")
    ids = split_words([*(without or ()), *(more_ids or ())])
    payload = {"name": name, "tags": split_words(tag), "without": ids, "source": source and _source_name(source)}
    job = finish(connect().submit("nse.set_profile", payload, key=key), no_wait)

    def show() -> None:
        headline = f"The profile {name} now has {some(job.result['count'], 'script')}."
        if job.result["count"]:
            say(headline)
        for sentence in job.result["notes"]:
            if sentence != headline:
                say(sentence, "yellow")

    emit({"job": job, **job.result}, show)


def list_profiles() -> None:
    """List the profiles that we keep. --json also gives their scripts."""
    found = connect().get("/v1/catalog/nse/profiles")
    columns = ("name", "tags", "without", "source")
    emit(found, lambda: table(found, *columns, scripts=lambda each: len(each["scripts"]), empty="No profiles."))
    for each in found:
        if each["problem"]:
            note(f"Profile {each['name']}: {each['problem']}")


def remove(name: Name, key: Key = None, no_wait: NoWait = False) -> None:
    """Remove a profile from Sirius, and stop keeping it."""
    job = finish(connect().submit("nse.remove_profile", {"name": name}, key=key), no_wait)
    emit({"job": job, **job.result}, lambda: say(f"Removed the profile {name}."))


def _source_name(given: str) -> str:
    """Resolves what the user typed to a source's name.

    A source that was given no name is known by its absolute path.
    """
    names = {each["name"] for each in connect().get("/v1/catalog/sources") if each["catalog"] == "nse"}
    path = str(Path(given).resolve())
    return path if given not in names and path in names else given
