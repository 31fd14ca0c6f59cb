"""Packs a job's input and its cloned repositories into the one archive that the scanner takes."""

import io
import tarfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from itertools import chain, count
from pathlib import Path
from typing import IO

from sirius_tasks.core import archives
from sirius_tasks.core.added_blobs import Room, history_files
from sirius_tasks.core.commit_ranges import EVERY_COMMIT, Repository
from sirius_tasks.core.database import transaction
from sirius_tasks.core.errors import Refused
from sirius_tasks.core.git import Checkout, clone, repository_identity
from sirius_tasks.core.trees import REPORT_SUFFIXES, looks_like_a_report, tree_files
from sirius_tasks.evidence.leaks.searches import search_plan
from sirius_tasks.evidence.models import Scan
from sirius_tasks.evidence.publishing.submission import describe_clone
from sirius_tasks.evidence.scan_settings import settings_of
from sirius_tasks.jobs import Run
from sirius_tasks.schemas.history import Extent, Lack, searches_secrets
from sirius_tasks.schemas.scans import ScanRequest

_BLOCK = 1 << 20
_USUAL_DEPTH = 100  # commits, which reach the last scanned one in most clones

Member = tuple[str, int, IO[bytes]]


@dataclass(frozen=True)
class Sources:
    archive: Callable[[], Iterator[bytes]]
    names: list[str]  # of its top-level entries
    tree: str | None  # if the whole archive is one tree
    checkouts: list[Checkout]


@contextmanager
def gather(run: Run) -> Iterator[Sources]:
    """Clones the job's git URLs for the length of the block. Its input stays encrypted until it is sent."""
    request: ScanRequest = run.payload
    names, tree = list(request.sources), request.tree
    if run.has_input and not names and not tree and _is_one_tree(run):
        tree = request.project.rpartition("/")[2]
    if not request.url:
        yield Sources(lambda: _input_bytes(run), names, tree, [])
        return
    with ExitStack() as stack:
        run.progress(0, note="cloning")
        checkouts = [stack.enter_context(clone(url, request.ref)) for url in request.url]
        parts: list[Iterable[Member]] = [_input_members(run, f"{tree}/" if tree else "")] if run.has_input else []
        names += [tree] if tree else []
        describe_clone(run, checkouts[0])
        trees = [tree_files(checkout.folder) for checkout in checkouts]
        room = Room.beside(file for files in trees for file in files.values())
        for url, checkout, files in zip(request.url, checkouts, trees, strict=True):
            names.append(_unused(repository_identity(url).rpartition("/")[2], names))
            parts.append(_tree_members(files, f"{names[-1]}/"))
            if searches_secrets(request.tools):
                parts.append(_history_members(run, checkout, names[-1], files, room))
        yield Sources(lambda: _packed(chain.from_iterable(parts)), names, None, checkouts)


def _is_one_tree(run: Run) -> bool:
    """Guesses the input's layout if the payload names none. Refuses a mix, in which a report would go unread."""
    has_folders, reports, others = False, [], []
    for name, _, content in _input_members(run, ""):
        if "/" in name:
            has_folders = True
        elif looks_like_a_report(name, content):
            reports.append(name)
        else:
            others.append(name)
    if reports and others:
        raise Refused(
            f"The input holds the report {reports[0]} beside other files, such as {others[0]}. Set `tree` in the "
            "payload if it is one source tree, or list its top-level folders and reports in `sources`."
        )
    only_documents = bool(others) and not has_folders and all(name.lower().endswith(REPORT_SUFFIXES) for name in others)
    return not reports and not only_documents


def _input_bytes(run: Run) -> Iterator[bytes]:
    with run.open_input() as stream:
        yield from iter(lambda: stream.read(_BLOCK), b"")


def _input_members(run: Run, prefix: str) -> Iterator[Member]:
    with run.open_input() as stream:
        for name, size, content in archives.members(stream):
            yield prefix + name, size, content


def _history_members(
    run: Run, checkout: Checkout, name: str, tree: Mapping[str, Path | bytes], room: Room
) -> list[Member]:
    """Fetches more commits, in two steps, until the clone has all that must be searched."""
    with transaction() as session:
        scan = session.get_one(Scan, run.run_id)
        plan = search_plan(session, scan.project, scan.ref, settings_of(scan).baseline_name)
    repository = Repository(checkout.folder, "", checkout.commit)
    bases, depths = (EVERY_COMMIT, [None]) if run.payload.history else (plan.bases, [_USUAL_DEPTH, None])
    searched = repository.commits_since(bases)
    for depth in depths:
        if searched.extent == Extent.TREE or (searched.extent == Extent.RECENT and not searched.lacks):
            break
        if not checkout.deepen(depth, plan.branches if depth else ()):
            searched = replace(searched, lacks=[Lack.TOO_LARGE])
            break
        searched = repository.commits_since(bases)
    files = history_files(name, repository, searched, repository.gone(plan.leaks), tree, room)
    return [(inner, len(content), io.BytesIO(content)) for inner, content in files.items()]


def _tree_members(files: Mapping[str, Path | bytes], prefix: str) -> Iterator[Member]:
    for name, file in sorted(files.items()):
        if isinstance(file, bytes):
            yield prefix + name, len(file), io.BytesIO(file)
            continue
        with open(file, "rb") as content:
            yield prefix + name, file.stat().st_size, content


def _packed(members: Iterable[Member]) -> Iterator[bytes]:
    """Streams a .tar.gz. The tarfile module would need a temporary file, and leave unencrypted reports on disk."""
    packer = zlib.compressobj(1, wbits=31)
    for name, size, content in members:
        header = tarfile.TarInfo(name)
        header.size = size
        yield packer.compress(header.tobuf())
        while block := content.read(_BLOCK):
            yield packer.compress(block)
        yield packer.compress(bytes(-size % tarfile.BLOCKSIZE))
    yield packer.compress(bytes(2 * tarfile.BLOCKSIZE)) + packer.flush()


def _unused(name: str, taken: list[str]) -> str:
    return next(each for each in chain([name], (f"{name}-{number}" for number in count(2))) if each not in taken)
