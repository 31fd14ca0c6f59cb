"""Adds to a scan's input what its checkouts' commits added, so that it is searched for secrets too."""

from typing import Any

import msgspec

from sirius_tasks.cli.connection import connect
from sirius_tasks.cli.scan_sources import Sources
from sirius_tasks.core.added_blobs import Room, history_files
from sirius_tasks.core.commit_ranges import EVERY_COMMIT, Repository
from sirius_tasks.core.errors import Refused
from sirius_tasks.core.text import printable
from sirius_tasks.schemas.history import SECRET_SCANNER, SearchPlan, searches_secrets


def add_commits(sources: Sources, payload: dict[str, Any], key: str | None, *, history: bool) -> None:
    if not searches_secrets(payload["tools"]):
        if history:
            raise Refused(f"--history searches commits for secrets. Add --tool {SECRET_SCANNER}, or leave out --tool.")
        return
    found = {name: Repository.at(path) for name, path in sources.paths.items() if path.is_dir()}
    repositories = {name: repository for name, repository in found.items() if repository}
    if history and not repositories and not sources.urls:
        raise Refused("--history needs a git URL, or a folder of a git checkout that has a commit.")
    room = Room.beside(sources.files.values()) if repositories else Room()
    for name, repository in repositories.items():
        about = {field: payload.get(field) for field in ("project", "ref", "baseline")}
        answer = connect().get("/v1/search-plan", **about, folder=printable(repository.prefix), key=key)
        plan = msgspec.convert(answer, SearchPlan)
        searched = repository.commits_since(EVERY_COMMIT if history else plan.bases)
        tree = {
            inner.removeprefix(f"{name}/"): file
            for inner, file in sources.files.items()
            if inner.startswith(f"{name}/")
        }
        sources.files |= history_files(name, repository, searched, repository.gone(plan.leaks), tree, room)
