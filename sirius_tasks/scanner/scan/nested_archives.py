"""Finds archives that are nested more deeply than the secret scanner unpacks. It skips them without saying so."""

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

_ZIP = re.compile(
    r"(?i)\.(?:zip|zipx|[jwe]ar|aar|apk|aab|ipa|whl|egg|nupkg|vsix|xpi|jmod|[hj]pi|(?:doc|xls|ppt)x|od[tsp])$"
)
_TAR = re.compile(r"(?i)\.(?:tar|tar\.(?:gz|bz2|xz)|tgz|tbz2?|txz)$")
_COMPRESSED: dict[str, Callable[[IO[bytes]], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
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


def too_deep(name: str, file: Path, depth: int) -> str | None:
    """The first archive inside `depth` levels of archives, as "a.zip!b.zip!c.zip". None if there is none."""
    if not _is_archive(name):
        return None
    with open(file, "rb") as content:
        return _search(name, content, depth)


def _search(name: str, content: IO[bytes], depth: int) -> str | None:
    try:
        for member, inner in _inner_archives(name, content):
            path = f"{name}!{member}"
            if depth == 1:
                return path
            if found := _search(path, io.BytesIO(inner.read(_MAX_MEMBER_BYTES)), depth - 1):
                return found
    except _DAMAGED:
        pass  # It is no archive after all, and the secret scanner has read it as a plain file.
    return None


def _inner_archives(name: str, content: IO[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
    if _ZIP.search(name):
        with zipfile.ZipFile(content) as zipped:
            yield from ((member, zipped.open(member)) for member in zipped.namelist() if _is_archive(member))
    elif _TAR.search(name):
        with tarfile.open(fileobj=content, mode="r|*") as tar:
            for entry in tar:
                if entry.isfile() and _is_archive(entry.name) and (inner := tar.extractfile(entry)):
                    yield entry.name, inner
    elif _is_archive(inner_name := Path(name.rpartition("!")[2]).stem):
        yield inner_name, _COMPRESSED[Path(name).suffix.lower()](content)


def _is_archive(name: str) -> bool:
    return bool(_ZIP.search(name) or _TAR.search(name)) or Path(name).suffix.lower() in _COMPRESSED
