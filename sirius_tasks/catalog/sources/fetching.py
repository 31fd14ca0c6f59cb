"""Getting a source's files into memory, from the job's input or from git."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import IO

from redis import Redis

from sirius_tasks.catalog import keys, valkey
from sirius_tasks.catalog.draft import as_document
from sirius_tasks.catalog.nse.encoding import MAX_SCRIPT_BYTES
from sirius_tasks.catalog.sources.files import find_files
from sirius_tasks.catalog.templates.parsing import MAX_TEMPLATE_BYTES
from sirius_tasks.core import archives, git
from sirius_tasks.core.errors import Conflict, Refused
from sirius_tasks.jobs import Run

MAX_SOURCE_BYTES = 128 << 20
MAX_SOURCE_FILES = 50_000
_MAX_MANIFEST_BYTES = 16 << 20


@dataclass(frozen=True)
class SourceFiles:
    files: dict[str, bytes]
    links: list[str]
    commit: str | None = None


def read_source(run: Run, catalog: str) -> SourceFiles:
    if url := run.payload.get("url"):
        run.progress(0, note="cloning")
        with git.clone(url, run.payload.get("branch")) as checkout:
            found = find_files(catalog, checkout.folder)

            def opened() -> Iterator[tuple[str, IO[bytes]]]:
                for name, path in found.files.items():
                    with path.open("rb") as file:
                        yield name, file

            return SourceFiles(_read(opened()), found.links, checkout.commit)
    with run.open_input() as archive:
        files = _read((name, file) for name, _, file in archives.members(archive))
    return SourceFiles(files, run.payload.get("links", []))


def refuse_if_sirius_syncs(client: Redis, url: str) -> None:
    """Refuses a repository that Sirius syncs too, because the two would keep undoing each other's changes."""
    repositories = as_document(valkey.get(client, keys.SIRIUS_REPOSITORIES)[0]).get("repositories")
    for repository in repositories if isinstance(repositories, list) else ():
        enabled = isinstance(repository, dict) and repository.get("enabled")
        if enabled and git.repository_identity(str(repository.get("url"))) == git.repository_identity(url):
            raise Conflict(
                f"Sirius syncs {url} itself. Disable that repository in Sirius, then take it over with --overwrite.",
                code="synced_by_sirius",
            )


def _read(opened: Iterable[tuple[str, IO[bytes]]]) -> dict[str, bytes]:
    """Reads the files. Of an oversized one it reads one byte past the limit, which is enough to reject it."""
    files, size = {}, 0
    for name, file in opened:
        limit = _MAX_MANIFEST_BYTES if name.endswith(".json") else max(MAX_TEMPLATE_BYTES, MAX_SCRIPT_BYTES)
        files[name] = file.read(limit + 1)
        size += len(files[name])
        if size > MAX_SOURCE_BYTES or len(files) > MAX_SOURCE_FILES:
            raise Refused(
                f"The source is past the limit of {MAX_SOURCE_BYTES >> 20} MiB or {MAX_SOURCE_FILES:,} files. "
                "Split it.",
                code="too_large",
            )
    return files
