"""The options that say what a token or a role allows."""

from typing import Annotated, Any

import typer

from sirius_tasks.core.text import split_words

Scopes = Annotated[
    list[str], typer.Option(help="One or more of read, scan, request, triage, advise, jobs, catalog, admin.")
]
MoreScopes = Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")]  # for `--scope read triage`
Project = Annotated[str | None, typer.Option(help="Keep it inside this project.")]
Refs = Annotated[list[str] | None, typer.Option(help="Keep it to these refs, such as 'pr/*'. Can be repeated.")]


def grant_body(scopes: Scopes, more: MoreScopes, project: Project, refs: Refs) -> dict[str, Any]:
    names = split_words(map(str.lower, [*scopes, *(more or ())]))
    return {"scopes": names, "project": project, "refs": refs or []}
