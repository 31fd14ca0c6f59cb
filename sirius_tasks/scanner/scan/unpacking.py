"""Unpacks a tree's archives, so that the secret scanner reads their members like any other file.

Kingfisher can unpack archives itself, but it then skips members by their names, and whole archives, without saying so.
"""

import bz2
import errno
import gzip
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from sirius_tasks.scanner.scan.results import Gap
from sirius_tasks.scanner.scan.trees import Tree

DEPTH = 2  # how many levels of archives are unpacked
MAX_UNPACKED_BYTES = 4 << 30  # in one scan
MAX_UNPACKED_FILES = 500_000
MAX_MEMBER_BYTES = 512 << 20

_ZIP_START = b"PK\x03\x04"
_ZIP_END = b"PK\x05\x06"
_ZIP_END_BYTES = 22
_ZIP_TAIL_BYTES = _ZIP_END_BYTES + (64 << 10)  # how far from a file's end that record may lie
_ENCRYPTED = 1  # among the flags of a zip's member
_COMPRESSIONS: dict[bytes, Callable[[Path], Any]] = {
    rb"\x1f\x8b\x08": gzip.open,
    rb"BZh[1-9]1AY&SY": bz2.open,
    rb"\xfd7zXZ\0": lzma.open,
}
_TAR_MAGIC = slice(257, 262)
_OTHER_FORMATS = {
    b"7z\xbc\xaf\x27\x1c": "7z",
    b"Rar!\x1a\x07": "RAR",
    b"\x28\xb5\x2f\xfd": "Zstandard",
    b"\x04\x22\x4d\x18": "LZ4",
    b"MSCF\0\0\0\0": "Cabinet",
    b"!<arch>\ndebian": "Debian",
    b"\xed\xab\xee\xdb": "RPM",
}
_DAMAGED = (
    OSError,
    EOFError,
    ValueError,
    RuntimeError,
    zipfile.BadZipFile,
    tarfile.TarError,
    lzma.LZMAError,
    zlib.error,
)

# Each member's name and file. The name is None for what a file compresses, and for what a zip holds beside its members.
_Members = Iterator[tuple[str | None, Path]]


class _Unopened(Exception):
    """Its text completes "This archive is …"."""


def unpack(tree: Tree, folder: Path, excluded: Callable[[str], bool]) -> tuple[Tree, list[Gap]]:
    """The tree with the members as files named "archive!member", and a gap for each archive not wholly unpacked."""
    folder.mkdir()
    unpacker = _Unpacker(tree, folder)
    gaps = []
    for name in sorted(tree.files, key=excluded):  # excluded archives come last, so that they use up no other's room
        if cause := unpacker.add(name, tree.files[name]):
            inside, why = cause[0][len(name) + 1 :], cause[1]
            reason = f"holds {inside}, which is {why}" if inside else f"is {why}"
            gaps.append(Gap(reason, name, fix="Unpack the archive"))
    return replace(tree, files=unpacker.files), gaps


class _Unpacker:
    def __init__(self, tree: Tree, folder: Path) -> None:
        self.files = dict(tree.files)
        self._folder = folder  # members are saved under numbers, so that no name can lead outside it
        self._saved_files = 0
        self._saved_bytes = 0

    def add(self, name: str, file: Path, level: int = 0) -> tuple[str, str] | None:
        """Adds a file that lies in `level` archives. Returns the name of the first part that stays unread, and why."""
        members = self._members(file)
        if members is None:
            if level and file.stat().st_size > MAX_MEMBER_BYTES:
                return name, f"larger than {MAX_MEMBER_BYTES >> 20} MiB"
            self.files[name] = file
            return None
        if level == DEPTH:
            return name, f"more than {DEPTH} archives deep"
        cause = None
        self.files[name] = self._folder / f"empty{self._saved_files}"  # its members stand for it
        self.files[name].touch()
        try:
            for member, saved in members:
                if member is None and level and _compression(_start(file)):
                    member = "content"  # Kingfisher's name for it, which stored findings have
                found = self.add(name if member is None else self._unused(f"{name}!{member}"), saved, level + 1)
                cause = cause or found
        except _Unopened as why:
            return cause or (name, str(why))
        except _DAMAGED as error:
            if isinstance(error, OSError) and error.errno == errno.ENOSPC:
                raise
            return cause or (name, "a damaged archive")
        return cause

    def _unused(self, name: str) -> str:
        """An archive may hold several members of one name."""
        return name if name not in self.files else f"{name} ({self._saved_files})"

    def _members(self, file: Path) -> _Members | None:
        """None if the file is no archive."""
        start = _start(file)
        if _is_tar(start):
            return self._tar_members(file)
        if decompress := _compression(start):
            return self._decompressed(file, decompress)
        if other := next((each for magic, each in _OTHER_FORMATS.items() if start.startswith(magic)), None):
            return _refuse(f"in the {other} format, which the secret scanner can't open")
        return self._zip_members(file) if start.startswith(_ZIP_START) or _ends_in_zip(file) else None

    def _tar_members(self, file: Path) -> _Members:
        with tarfile.open(file, "r:", ignore_zeros=True) as tar:
            for entry in tar:
                if entry.isfile() and (content := tar.extractfile(entry)):
                    yield entry.name, self._save(content)

    def _decompressed(self, file: Path, decompress: Callable[[Path], Any]) -> _Members:
        with decompress(file) as content:
            saved = self._save(content)
        if _is_tar(_start(saved)):  # a compressed tar is one level
            self._saved_bytes -= saved.stat().st_size
            yield from self._tar_members(saved)
            saved.unlink()
        else:
            yield None, saved

    def _zip_members(self, file: Path) -> _Members:
        unread = None
        with zipfile.ZipFile(file) as zipped:
            for member in zipped.infolist():
                if member.flag_bits & _ENCRYPTED:
                    unread = "encrypted"
                elif member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    # For the other methods, zipfile does not limit the memory that one read takes.
                    unread = "compressed by a method that the secret scanner can't read"
                elif member.file_size:
                    with zipped.open(member) as content:
                        yield member.filename, self._save(content)
            first = min((member.header_offset for member in zipped.infolist()), default=0)
        with open(file, "rb") as whole:
            before = whole.read(max(0, first))  # such as the script that starts an executable jar
            whole.seek(max(0, file.stat().st_size - _ZIP_TAIL_BYTES))
            after = whole.read().rpartition(_ZIP_END)[2][_ZIP_END_BYTES - len(_ZIP_END) :]  # such as a comment
        if before or after:
            yield None, self._save(io.BytesIO(before + b"\n" + after))
        if unread:
            raise _Unopened(unread)

    def _save(self, content: IO[bytes]) -> Path:
        self._saved_files += 1
        if self._saved_files > MAX_UNPACKED_FILES:
            raise _Unopened(f"past the limit of {MAX_UNPACKED_FILES:,} unpacked files in one scan")
        file = self._folder / str(self._saved_files)
        with open(file, "wb") as saved:
            while chunk := content.read(1 << 20):
                self._saved_bytes += len(chunk)
                if self._saved_bytes > MAX_UNPACKED_BYTES:
                    file.unlink()
                    raise _Unopened(f"past the limit of {MAX_UNPACKED_BYTES >> 30} GiB of unpacked files in one scan")
                saved.write(chunk)
        return file


def _refuse(why: str) -> _Members:
    yield from ()
    raise _Unopened(why)


def _start(file: Path) -> bytes:
    with open(file, "rb") as content:
        return content.read(_TAR_MAGIC.stop)


def _is_tar(start: bytes) -> bool:
    return start[_TAR_MAGIC] == b"ustar" and b"\0" in start


def _compression(start: bytes) -> Callable[[Path], Any] | None:
    return next((decompress for magic, decompress in _COMPRESSIONS.items() if re.match(magic, start)), None)


def _ends_in_zip(file: Path) -> bool:
    """A zip may follow a script or a program, as in Python's zip applications."""
    try:
        with zipfile.ZipFile(file) as zipped, open(file, "rb") as content:
            content.seek(zipped.infolist()[0].header_offset)
            return content.read(len(_ZIP_START)) == _ZIP_START
    except (*_DAMAGED, IndexError):
        return False
