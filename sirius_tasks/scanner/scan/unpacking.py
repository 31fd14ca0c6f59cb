"""Unpacks a tree's archives, so that the secret scanner reads their members like any other file.

Kingfisher can unpack archives itself, but it then skips members by their names, and whole archives, without saying so.
Every byte of an archive is searched, or it is a gap. What is no member's content stands for the archive itself.
"""

import errno
import re
import tarfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO

from msgspec import structs

from sirius_tasks.core.archive_guards import DAMAGED, HeaderTooLarge
from sirius_tasks.scanner.scan import archive_formats as formats
from sirius_tasks.scanner.scan.archive_formats import Member, Unopened
from sirius_tasks.scanner.scan.results import Gap, ToolResult
from sirius_tasks.scanner.scan.trees import Tree
from sirius_tasks.schemas.scanner_finding import Extras

DEPTH = 2  # how many levels of archives are unpacked
MAX_UNPACKED_BYTES = 4 << 30  # in one scan
MAX_UNPACKED_FILES = 500_000
MAX_MEMBER_BYTES = 512 << 20

_ZEROS = re.compile(rb"\0\0+")


def unpack(tree: Tree, folder: Path, excluded: Callable[[str], bool]) -> tuple[Tree, list[Gap]]:
    """The tree with the members as files named "archive!member", and a gap for each archive not wholly unpacked."""
    folder.mkdir()
    unpacker = _Unpacker(tree, folder)
    gaps = []
    # Excluded archives come last, so that they use up no other's room.
    for name in sorted(tree.files, key=lambda name: excluded(tree.origin(name))):
        if cause := unpacker.add(name, tree.files[name], tree.origin(name)):
            inside, why = cause[0][len(name) + 1 :], cause[1]
            reason = f"holds {inside}, which is {why}" if inside else f"is {why}"
            gaps.append(Gap(reason, name, fix="Unpack the archive"))
    return replace(tree, files=unpacker.files, origins=unpacker.origins), gaps


def with_archives(path: str) -> Iterator[str]:
    """The path, and those of the archives or databases that it could lie in."""
    yield path
    yield from (path[: mark.start()] for mark in re.finditer("[!/]", path))


def name_archives(result: ToolResult, tree: Tree, unpacked: Tree) -> None:
    """Notes on each of the tool's findings which file of the tree it was unpacked from, if any."""
    for each in result.collection.flagged:
        finding = each.finding
        if each.from_tree and finding.tool == result.tool and not each.only_in_history:
            file = next(filter(tree.files.__contains__, with_archives(finding.path or "")), None)
            # What a file such as a.gz compresses has that file's own name.
            if file and (file != finding.path or unpacked.files.get(file) != tree.files[file]):
                finding.extras = structs.replace(finding.extras or Extras(), archive=file)


class _Unpacker:
    def __init__(self, tree: Tree, folder: Path) -> None:
        self.files, self.origins = dict(tree.files), dict(tree.origins)
        self._folder = folder  # members are saved under numbers, so that no name can lead outside it
        self._archives = 0
        self._saved_files = 0
        self._saved_bytes = 0

    def add(self, name: str, file: Path, origin: str, level: int = 0) -> tuple[str, str] | None:
        """Adds a file that lies in `level` archives. Returns the name of the first part that stays unread, and why."""
        read = formats.reader_for(file)
        if read is None:
            if level and file.stat().st_size > MAX_MEMBER_BYTES:
                return name, f"larger than {MAX_MEMBER_BYTES >> 20} MiB"
            self._keep(name, file, origin)
            return None
        if level == DEPTH:
            return name, f"more than {DEPTH} archives deep"
        self._archives += 1
        rest, cause = self._folder / f"rest{self._archives}", None
        self._keep(name, rest, origin)
        with open(rest, "wb") as outside:
            try:
                for member, saved in self._members(file, read, outside):
                    if member is None and level:
                        member = "content"  # Kingfisher's name for it, which stored findings have
                    inner = name if member is None else self._unused(f"{name}!{member}")
                    found = self.add(inner, saved, origin, level + 1)
                    cause = cause or found
            except Unopened as why:
                cause = cause or (name, str(why))
            except (*DAMAGED, OSError, HeaderTooLarge) as error:
                if isinstance(error, OSError) and error.errno == errno.ENOSPC:
                    raise
                cause = cause or (name, "a damaged archive")
        if self.files[name] != rest and rest.stat().st_size:  # what the file compresses has taken its name
            self._keep(self._unused(f"{name}!(other bytes)"), rest, origin)
        return cause

    def _keep(self, name: str, file: Path, origin: str) -> None:
        self.files[name] = file
        if name != origin:
            self.origins[name] = origin

    def _unused(self, name: str) -> str:
        """The name, with a number if it is taken. An archive may hold several members of one name."""
        return name if name not in self.files else f"{name} ({self._saved_files})"

    def _members(
        self, file: Path, read: Callable[[Path], formats.Parts], outside: IO[bytes]
    ) -> Iterator[tuple[str | None, Path]]:
        """Saves and yields each member, and writes the archive's other bytes to `outside`."""
        with open(file, "rb") as raw:
            for part in read(file):
                if isinstance(part, Member):
                    saved = self._save(part.content)
                    if part.name is None and formats.reader_for(saved) is formats.tar_parts:  # that is one level
                        self._saved_bytes -= saved.stat().st_size
                        yield from self._members(saved, formats.tar_parts, outside)
                        saved.unlink()
                    else:
                        yield part.name, saved
                elif part.end > part.start:
                    start = b"".join(_range(raw, part.start, min(part.end, part.start + tarfile.BLOCKSIZE)))
                    if not part.is_header and formats.reader_by_start(start):
                        yield "(another archive)", self._save(_range(raw, part.start, part.end))
                    else:
                        # The first line end keeps the secret scanner from taking these bytes for an archive.
                        texts = (_ZEROS.sub(b"\n", chunk) for chunk in _range(raw, part.start, part.end))
                        self._write([b"\n"], outside)
                        self._write(texts, outside)

    def _save(self, content: Iterable[bytes]) -> Path:
        self._saved_files += 1
        if self._saved_files > MAX_UNPACKED_FILES:
            raise Unopened(f"past the limit of {MAX_UNPACKED_FILES:,} unpacked files in one scan")
        file = self._folder / str(self._saved_files)
        try:
            with open(file, "wb") as saved:
                self._write(content, saved)
        except Unopened:
            file.unlink()
            raise
        return file

    def _write(self, content: Iterable[bytes], file: IO[bytes]) -> None:
        for chunk in content:
            self._saved_bytes += len(chunk)
            if self._saved_bytes > MAX_UNPACKED_BYTES:
                raise Unopened(f"past the limit of {MAX_UNPACKED_BYTES >> 30} GiB of unpacked files in one scan")
            file.write(chunk)


def _range(raw: IO[bytes], start: int, end: int) -> Iterator[bytes]:
    raw.seek(start)
    while start < end and (chunk := raw.read(min(formats.CHUNK, end - start))):
        start += len(chunk)
        yield chunk
