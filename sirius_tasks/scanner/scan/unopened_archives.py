"""Finds the archives that the secret scanner does not unpack. It skips them without saying so."""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

DEPTH = 2  # how many levels of archives the secret scanner unpacks

_ZIP = re.compile(
    r"(?i)\.(?:zip|zipx|[jwe]ar|aar|apk|aab|ipa|whl|nupkg|vsix|xpi|jmod|[hj]pi|(?:doc|xls|ppt)x|od[tsp])$"
)
_TAR = re.compile(r"(?i)\.(?:tar|tar\.(?:gz|bz2|xz)|tgz)$")
_COMPRESSED: dict[str, Callable[[IO[bytes]], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_ZIP_START = b"PK\x03\x04"
_COMPRESSED_STARTS = {
    ".gz": re.compile(rb"\x1f\x8b\x08"),
    ".bz2": re.compile(rb"BZh[1-9]1AY&SY"),
    ".xz": re.compile(rb"\xfd7zXZ\0"),
}
_TAR_MAGIC = slice(257, 262)
_START_BYTES = _TAR_MAGIC.stop
_OTHER_FORMATS = {
    b"7z\xbc\xaf\x27\x1c": "7z",
    b"Rar!\x1a\x07": "RAR",
    b"\x28\xb5\x2f\xfd": "Zstandard",
    b"\x04\x22\x4d\x18": "LZ4",
    b"MSCF\0\0\0\0": "Cabinet",
    b"!<arch>\ndebian": "Debian",
    b"\xed\xab\xee\xdb": "RPM",
}
_ENCRYPTED = 1  # among the flags of a zip's member
_MAX_MEMBER_BYTES = 512 << 20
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


class _Unopened(Exception):
    """Its text completes "This archive is …"."""


def better_suffix(name: str, content: IO[bytes]) -> str | None:
    """The suffix under which the secret scanner opens this archive, if it might not under its own name."""
    start = content.read(_START_BYTES)
    content.seek(0)
    if start.startswith(_ZIP_START):
        return None if _ZIP.search(name) else ".zip"
    if (compression := _compression(start)) is None:
        return ".tar" if _is_tar(start) and not name.lower().endswith(".tar") else None
    try:
        suffix = f".tar{compression}" if _is_tar(_COMPRESSED[compression](content).read(_START_BYTES)) else compression
    except _DAMAGED:
        suffix = compression
    finally:
        content.seek(0)
    return None if re.sub(r"\.tgz$", ".tar.gz", name.lower()).endswith(suffix) else suffix


def why_unopened(name: str, file: Path) -> str | None:
    """For example "holds b.zip, which is encrypted". None if the file is no archive, or all of it is unpacked."""
    with open(file, "rb") as content:
        inside, cause = _search(name, content, DEPTH) or ([], None)
    return cause and (f"holds {'!'.join(inside)}, which is {cause}" if inside else f"is {cause}")


def _search(name: str, content: IO[bytes], depth: int) -> tuple[list[str], str] | None:
    """The members that lead to the first archive that stays closed, and why it does."""
    start = content.read(_START_BYTES)
    content.seek(0)
    try:
        for member, inner in _inner_archives(name, start, content):
            if depth == 1:
                return [member], f"more than {DEPTH} archives deep"
            if found := _search(member, io.BytesIO(inner.read(_MAX_MEMBER_BYTES)), depth - 1):
                return [member, *found[0]], found[1]
    except _Unopened as cause:
        return [], str(cause)
    except _DAMAGED:
        # Any other file only has an archive's name, and the secret scanner has read it as it is.
        if start.startswith(_ZIP_START) or _compression(start):
            return [], "a damaged archive"
    return None


def _inner_archives(name: str, start: bytes, content: IO[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
    if other := next((each for magic, each in _OTHER_FORMATS.items() if start.startswith(magic)), None):
        raise _Unopened(f"in the {other} format, which the secret scanner can't open")
    if start.startswith(_ZIP_START):
        yield from _zipped_archives(content)
    elif better_suffix(name, content):  # a file of the tree has been renamed already, but a member can't be
        raise _Unopened("an archive that the secret scanner can't open under that name inside another")
    elif _ZIP.search(name):
        yield from _zipped_archives(content)
    elif _TAR.search(name):
        with tarfile.open(fileobj=content, mode="r|*") as tar:
            for entry in tar:
                if entry.isfile() and (inner := tar.extractfile(entry)) and _is_archive(inner):
                    yield entry.name, inner
    elif (compression := _compression(start)) and _is_archive(_COMPRESSED[compression](content)):
        raise _Unopened("an archive that was compressed once more, which the secret scanner can't open")


def _zipped_archives(content: IO[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
    with zipfile.ZipFile(content) as zipped:
        for member in zipped.infolist():
            if member.flag_bits & _ENCRYPTED:
                raise _Unopened("encrypted")
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise _Unopened("compressed by a method that the secret scanner can't read")
            if _is_archive(inner := zipped.open(member)):
                yield member.filename, inner


def _is_archive(content: Any) -> bool:
    """Looks at the start of a buffered stream, without consuming it."""
    start = content.peek(_START_BYTES)
    return start.startswith((_ZIP_START, *_OTHER_FORMATS)) or _is_tar(start) or _compression(start) is not None


def _is_tar(start: bytes) -> bool:
    return start[_TAR_MAGIC] == b"ustar"


def _compression(start: bytes) -> str | None:
    return next((suffix for suffix, magic in _COMPRESSED_STARTS.items() if magic.match(start)), None)
