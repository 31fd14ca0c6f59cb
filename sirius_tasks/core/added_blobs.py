"""Packs what a range of commits added, as the files of `schemas.history`.

A new or binary file goes whole. Of a text that was changed, only the changed lines go, with some context, and all such
excerpts of one path share a file. So the upload and the search grow with the changes, and not with the files' sizes.
The commits' messages share a file in the same way.
"""

import os
import re
from bisect import bisect
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from tempfile import TemporaryFile
from typing import NamedTuple

import msgspec

from sirius_tasks.core.archives import MAX_FILES, MAX_UNPACKED_BYTES
from sirius_tasks.core.commit_ranges import CommitRange, Repository
from sirius_tasks.core.text import printable, storable
from sirius_tasks.core.trees import git_command, git_environment, run_git
from sirius_tasks.schemas.history import HISTORY_FOLDER, INDEX_FILE, CheckoutHistory, HistoryFile, Lack, Version

MAX_READ_BYTES = 16 << 30  # of all versions of all files, in one checkout
MESSAGES = "(commit message)"  # the path of a secret that is in no file

_CONTEXT_BYTES = 512  # more than any rule looks back or ahead from a secret
_PRIVATE_KEY = re.compile(rb"-----BEGIN[ A-Z0-9_-]{0,100}PRIVATE KEY")
_BETWEEN_EXCERPTS = b"\n\n\n"
_INDEX_BYTES = 100  # at most, for one commit or one version, apart from its path
# A commit's id, or one file of its diff: modes, then ids, each with the commit's own last.
_DIFF_ENTRY = re.compile(rb"([0-9a-f]+)\0|:+((?:\d{6} )+)((?:[0-9a-f]{40,} )+)[A-Z]+\0([^\0]*)\0")


@dataclass
class Room:
    """What is left of the limits on an input."""

    files: int = MAX_FILES
    size: int = MAX_UNPACKED_BYTES

    def take(self, files: int, size: int) -> bool:
        if files > self.files or size > self.size:
            return False
        self.files, self.size = self.files - files, self.size - size
        return True

    @classmethod
    def beside(cls, files: Iterable[Path | bytes]) -> "Room":
        sizes = [len(each) if isinstance(each, bytes) else each.stat().st_size for each in files]
        return cls(MAX_FILES - len(sizes), MAX_UNPACKED_BYTES - sum(sizes))


class _Blob(NamedTuple):
    id: bytes
    path: str
    commit: int | None  # the index of the commit that added it. None if it is older than all


class _Change(NamedTuple):
    path: str
    old: list[bytes]
    new: bytes | None


@dataclass
class _Excerpts:
    content: bytearray = field(default_factory=bytearray)
    lines: int = 0
    versions: list[Version] = field(default_factory=list)


def history_files(
    source: str,
    repository: Repository,
    searched: CommitRange,
    gone: list[str],
    tree: Mapping[str, Path | bytes],
    room: Room,
) -> dict[str, bytes]:
    """The files to add to the input, by name. `tree` has the source's own files. What does not fit is a gap."""
    room.files, room.size = room.files - 1, room.size - _INDEX_BYTES * (len(searched.commits) + len(gone) + 100)
    packer = _Packer(repository, tree, room)
    packer.add_commits(searched)
    files = [*packer.whole, *((HistoryFile(path, it.versions), it.content) for path, it in packer.excerpts.items())]
    index = CheckoutHistory(
        head=repository.head,
        folder=printable(repository.prefix),
        extent=searched.extent,
        lacks=sorted({*searched.lacks, *packer.lacks}),
        gone=gone,
        commits=list(searched.commits),
        files=[file for file, _ in files],
    )
    contents = {str(number): bytes(content) for number, (file, content) in enumerate(files) if not file.in_tree}
    contents[INDEX_FILE] = msgspec.json.encode(index)
    return {f"{HISTORY_FOLDER}/{source}/{name}": content for name, content in contents.items()}


class _Packer:
    def __init__(self, repository: Repository, tree: Mapping[str, Path | bytes], room: Room) -> None:
        self._repository, self._room = repository, room
        self._tree = {storable(name): file for name, file in tree.items() if isinstance(file, Path)}
        self.whole: list[tuple[HistoryFile, bytes]] = []
        self.excerpts: dict[str, _Excerpts] = {}
        self.lacks: set[Lack] = set()

    def add_commits(self, searched: CommitRange) -> None:
        commits = [commit.id for commit in searched.commits]
        changes = list(self._changes(commits))
        self._add_blobs(list(_blobs_to_search(changes)))
        # A folder of a larger repository answers only for the commits that changed it.
        own = [index for index, files in changes if files] if self._repository.prefix else range(len(commits))
        self._add_messages([_Blob(commits[index].encode(), MESSAGES, index) for index in own])

    def _add_messages(self, commits: Sequence[_Blob]) -> None:
        with closing(self._contents(commits)) as contents:
            for commit, raw in contents:
                message = raw.partition(b"\n\n")[2]
                if (
                    message
                    and commit.commit is not None
                    and not self._add_excerpt(MESSAGES, commit.commit, b"", message)
                ):
                    self.lacks.add(Lack.TOO_LARGE)

    def _add_blobs(self, blobs: Sequence[_Blob]) -> None:
        to_come = Counter(blob.path for blob in blobs)
        texts: dict[str, bytes] = {}  # the last searched version of each path that has more to come
        with closing(self._contents(blobs)) as contents:
            for blob, content in contents:
                to_come[blob.path] -= 1
                earlier, is_text = texts.pop(blob.path, None), _is_text(content)
                if earlier is not None and is_text and blob.commit is not None:
                    fits = self._add_excerpt(blob.path, blob.commit, earlier, content)
                else:
                    fits = self._add_whole(blob, content)
                if not fits:
                    self.lacks.add(Lack.TOO_LARGE)
                elif is_text and to_come[blob.path]:
                    texts[blob.path] = content

    def _add_whole(self, blob: _Blob, content: bytes) -> bool:
        in_tree = False
        with suppress(KeyError, OSError):
            file = self._tree[blob.path]
            in_tree = file.stat().st_size == len(content) and file.read_bytes() == content
        content = b"" if in_tree else content
        if not self._room.take(not in_tree, len(content) + _INDEX_BYTES + 6 * len(blob.path)):
            return False
        versions = [] if blob.commit is None else [Version(blob.commit)]
        self.whole.append((HistoryFile(blob.path, versions, in_tree), content))
        return True

    def _add_excerpt(self, path: str, commit: int, earlier: bytes, content: bytes) -> bool:
        first, last = _changed_bytes(earlier, content)
        start = content.rfind(b"\n", 0, max(0, first - _CONTEXT_BYTES)) + 1
        end = content.find(b"\n", last + _CONTEXT_BYTES) + 1 or len(content)
        is_first = path not in self.excerpts
        if not self._room.take(is_first, end - start + _INDEX_BYTES + 6 * len(path) * is_first):
            return False
        excerpts = self.excerpts[path] = _Excerpts() if is_first else self.excerpts[path]
        first_line = excerpts.lines + 1 + content.count(b"\n", start, first)
        last_line = first_line + content.count(b"\n", first, max(first, last - 1))
        excerpts.versions.append(
            Version(commit, first_line, last_line, content.count(b"\n", 0, start) - excerpts.lines)
        )
        excerpts.content += content[start:end] + _BETWEEN_EXCERPTS
        excerpts.lines += content.count(b"\n", start, end) + len(_BETWEEN_EXCERPTS)
        return True

    def _changes(self, commits: list[str]) -> Iterator[tuple[int, list[_Change]]]:
        """Each commit's index with its changes to regular files. A merge has those that none of its parents has."""
        if not commits:
            return
        options = ("--stdin", "-r", "--root", "-c", "--raw", "-z", "--no-renames", "--no-abbrev", "--", ".")
        done = run_git(self._repository.folder, "diff-tree", *options, input="\n".join([*commits, ""]).encode())
        if done.returncode:
            self.lacks.add(Lack.UNREADABLE)
        indexes = {commit.encode(): index for index, commit in enumerate(commits)}
        index, changes = 0, list[_Change]()
        for entry in _DIFF_ENTRY.finditer(done.stdout):
            if entry[1]:
                yield index, changes
                index, changes = indexes[entry[1]], []
                continue
            sides = zip(entry[2].split(), entry[3].split(), strict=True)
            *old, new = [blob if mode.startswith(b"100") else None for mode, blob in sides]
            path = storable(os.fsdecode(entry[4]).removeprefix(self._repository.prefix))
            changes.append(_Change(path, list(filter(None, old)), new))
        yield index, changes

    def _contents(self, blobs: Sequence[_Blob]) -> Generator[tuple[_Blob, bytes], None, None]:
        if not blobs:
            return
        command, left = git_command(self._repository.folder, "cat-file", "--batch", "--buffer"), MAX_READ_BYTES
        with TemporaryFile() as ids:
            ids.write(b"".join(blob.id + b"\n" for blob in blobs))
            ids.seek(0)
            with Popen(command, env=git_environment(), bufsize=1 << 16, stdin=ids, stdout=PIPE, stderr=DEVNULL) as git:
                assert git.stdout
                for blob in blobs:
                    header = git.stdout.readline().split()  # the id, and "missing" or the type and size
                    if len(header) < 3:
                        self.lacks.add(Lack.UNREADABLE)
                        continue
                    size = int(header[2])
                    if (left := left - size) < 0 or size > MAX_UNPACKED_BYTES:
                        self.lacks.add(Lack.TOO_LARGE)
                        return
                    content = git.stdout.read(size)
                    if git.stdout.read(1) != b"\n":
                        self.lacks.add(Lack.UNREADABLE)
                    yield blob, content


def _blobs_to_search(commits: Iterable[tuple[int, list[_Change]]]) -> Iterator[_Blob]:
    """Each blob that the commits added. Before it comes the one that it replaced, whose secrets they did not add."""
    added: set[bytes] = set()
    older: set[bytes] = set()
    given: set[tuple[bytes, str]] = set()
    for index, changes in commits:
        older.update(blob for change in changes for blob in change.old if blob not in added)
        new = [change for change in changes if change.new and change.new not in older]
        kept = {change.new for change in changes}
        # A deleted file may have become one of the new files.
        has_new_file = any(not change.old for change in new)
        deleted = [it for it in changes if has_new_file and not it.new and kept.isdisjoint(it.old)]
        for change in (*deleted, *new):
            blobs = [_Blob(blob, change.path, None) for blob in change.old if blob in older]
            if change.new:
                added.add(change.new)
                blobs.append(_Blob(change.new, change.path, index))
            for blob in blobs:
                if blob[:2] not in given:
                    given.add(blob[:2])
                    yield blob


def _is_text(content: bytes) -> bool:
    """Whether a part of it can be searched on its own.

    One word is not: a rule may ask for all that a file holds. Nor is a private key, which is longer than the context.
    """
    if b"\0" in content or _PRIVATE_KEY.search(content) or (len(content) < _CONTEXT_BYTES and len(content.split()) < 2):
        return False
    return content.isascii() or content.decode(errors="replace").encode() == content


def _changed_bytes(old: bytes, new: bytes) -> tuple[int, int]:
    """The range of `new` that lies between the start and the end that it shares with `old`."""
    view, shortest = memoryview(old), min(len(old), len(new))
    first = bisect(range(1, shortest + 1), False, key=lambda size: not new.startswith(view[:size]))
    tail = bisect(range(1, shortest - first + 1), False, key=lambda size: not new.endswith(view[-size:]))
    return first, len(new) - tail
