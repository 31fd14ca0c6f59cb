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

# The secret scanner goes by suffix. It is shown such an archive under the suffix on the right, which it knows.
BETTER_SUFFIX = {
    ".egg": ".zip",
    ".gem": ".tar",
    ".crate": ".tar.gz",
    ".tbz": ".tar.bz2",
    ".tbz2": ".tar.bz2",
    ".txz": ".tar.xz",
}

_ZIP = re.compile(
    r"(?i)\.(?:zip|zipx|[jwe]ar|aar|apk|aab|ipa|whl|nupkg|vsix|xpi|jmod|[hj]pi|(?:doc|xls|ppt)x|od[tsp])$"
)
_TAR = re.compile(r"(?i)\.(?:tar|tar\.(?:gz|bz2|xz)|tgz)$")
_COMPRESSED: dict[str, Callable[[IO[bytes]], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_ZIP_START = b"PK\x03\x04"
_COMPRESSED_STARTS = (b"\x1f\x8b\x08", b"BZh", b"\xfd7zXZ\0")
_OTHER_FORMATS = {
    b"7z\xbc\xaf\x27\x1c": "7z",
    b"Rar!\x1a\x07": "RAR",
    b"\x28\xb5\x2f\xfd": "Zstandard",
    b"\x04\x22\x4d\x18": "LZ4",
    b"MSCF\0\0\0\0": "Cabinet",
    b"!<arch>\ndebian": "Debian",
    b"\xed\xab\xee\xdb": "RPM",
}
_OTHER_SUFFIXES = (".7z", ".rar", ".zst", ".tzst", ".lz4", ".cab", ".deb", ".rpm", *BETTER_SUFFIX)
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


def why_unopened(name: str, file: Path) -> str | None:
    """For example "holds b.zip, which is encrypted". None if the file is no archive, or all of it is unpacked."""
    with open(file, "rb") as content:
        inside, cause = _search(name, content, DEPTH) or ([], None)
    return cause and (f"holds {'!'.join(inside)}, which is {cause}" if inside else f"is {cause}")


def _search(name: str, content: IO[bytes], depth: int) -> tuple[list[str], str] | None:
    """The members that lead to the first archive that stays closed, and why it does."""
    start = content.read(16)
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
        if start.startswith((_ZIP_START, *_COMPRESSED_STARTS)):
            return [], "a damaged archive"
    return None


def _inner_archives(name: str, start: bytes, content: IO[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
    suffix = Path(name).suffix.lower()
    if other := next((each for magic, each in _OTHER_FORMATS.items() if start.startswith(magic)), None):
        raise _Unopened(f"in the {other} format, which the secret scanner can't open")
    if suffix in BETTER_SUFFIX and (suffix == ".gem" or start.startswith(_COMPRESSED_STARTS)):
        raise _Unopened("an archive that the secret scanner can't open inside another")
    if _ZIP.search(name) or start.startswith(_ZIP_START):
        yield from _zipped_archives(content)
    elif _TAR.search(name):
        with tarfile.open(fileobj=content, mode="r|*") as tar:
            for entry in tar:
                if entry.isfile() and _is_archive(entry.name) and (inner := tar.extractfile(entry)):
                    yield entry.name, inner
    elif suffix in _COMPRESSED and _is_archive(inner_name := Path(name).stem):
        yield inner_name, _COMPRESSED[suffix](content)


def _zipped_archives(content: IO[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
    with zipfile.ZipFile(content) as zipped:
        for member in zipped.infolist():
            if member.flag_bits & _ENCRYPTED:
                raise _Unopened("encrypted")
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise _Unopened("compressed by a method that the secret scanner can't read")
            if _is_archive(member.filename):
                yield member.filename, zipped.open(member)


def _is_archive(name: str) -> bool:
    return bool(_ZIP.search(name) or _TAR.search(name)) or name.lower().endswith((*_COMPRESSED, *_OTHER_SUFFIXES))
