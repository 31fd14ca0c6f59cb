"""The archive in which files travel: a gzipped tar of regular files, read as a stream and within limits."""

import hashlib
import io
import os
import tarfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from shutil import copyfileobj
from typing import IO, Any

from isal.igzip import BadGzipFile, IGzipFile
from isal.isal_zlib import IsalError

from sirius_tasks.core.archive_guards import StrictHeader, tar_entries
from sirius_tasks.core.errors import Refused

MAX_UNPACKED_BYTES = 1 << 30
MAX_FILES = 200_000
MAX_FOLDERS = 200_000
MAX_NAME_BYTES = 1024
MAX_ALL_NAMES_BYTES = 64 << 20
MAX_DEPTH = 100
_MAX_HEADER_BYTES = 64 << 10
# All headers together get this much per member, plus a reserve. Parsing them costs far more than unzipping them.
_USUAL_HEADER_BYTES = 4 << 10
_SPARE_HEADER_BYTES = 16 << 20
_BLOCK = 1 << 18

PathLike = str | os.PathLike[str]
Files = PathLike | Iterable[PathLike] | Mapping[str, Path | bytes]


class ChunkReader(io.RawIOBase):
    """An iterator of bytes as a file."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size


def walk(folder: Path, *, links: bool = False) -> dict[str, Path]:
    """A folder's regular files by relative name, and with `links` those too. An unreadable folder is an error."""

    def refuse(error: OSError) -> None:
        raise Refused(f"{error.filename}: {error.strerror}.")

    listings = os.walk(folder, onerror=refuse)
    paths = (Path(parent, name) for parent, folders, files in listings for name in (*files, *folders))
    return {it.relative_to(folder).as_posix(): it for it in paths if (links if it.is_symlink() else it.is_file())}


def collect(files: Files) -> Mapping[str, Path | bytes]:
    """Maps archive names to files. A single folder adds its contents, and other paths keep their base names."""
    if isinstance(files, Mapping):
        return files
    if isinstance(files, str | os.PathLike):
        return walk(Path(files)) if Path(files).is_dir() else collect([files])
    entries: dict[str, Path] = {}
    for path in (Path(os.path.abspath(each)) for each in files):
        found = (
            {f"{path.name}/{name}": file for name, file in walk(path).items()} if path.is_dir() else {path.name: path}
        )
        if clash := entries.keys() & found.keys():
            raise Refused(f"{path}: two of the files would both be called {min(clash)}. Rename one.")
        entries |= found
    return entries


def pack(files: Files, archive: IO[bytes]) -> None:
    """Writes the files to `archive`. A missing file or a passed limit is refused before anything is written."""
    entries = collect(files)
    try:
        sizes = {name: _size(source) for name, source in entries.items()}
        _check_totals(len(sizes), sum(sizes.values()))
        with (
            IGzipFile(filename="", fileobj=archive, mode="wb", compresslevel=1, mtime=0) as packed,
            tarfile.TarFile(fileobj=packed, mode="w", copybufsize=1 << 20) as tar,
        ):
            for name, source in sorted(entries.items()):
                member = tarfile.TarInfo(_checked_name(name))
                member.size = sizes[name]
                with io.BytesIO(source) if isinstance(source, bytes) else open(source, "rb") as content:
                    tar.addfile(member, content)
    except OSError as error:
        raise Refused(f"{error.filename or 'The input'}: {error.strerror or error}.") from None


def members(archive: IO[bytes], limit: int = MAX_UNPACKED_BYTES) -> Iterator[tuple[str, int, IO[bytes]]]:
    """Each file's name, size and content, which must be read before the next. Links and devices are refused."""
    names = _Names()
    total = 0
    stream = _Inflated(archive)
    try:
        with tarfile.open(fileobj=stream, mode="r|", bufsize=_BLOCK, tarinfo=StrictHeader) as tar:
            for count, member in enumerate(tar_entries(tar), 1):
                total += member.size
                _check_totals(count, total, limit)
                stream.allow(0 if member.isdir() else member.size)
                if member.isdir():
                    continue
                name = _checked_name(member.name)
                content = tar.extractfile(member) if member.isreg() and not member.issparse() else None
                if content is None:
                    raise Refused(f"{name}: an archive may hold only regular files, and no links.", code="bad_archive")
                names.add(name)
                yield name, member.size, content
            # Read to the end, so that gzip verifies its checksum.
            while rest := tar.fileobj.read(_BLOCK):
                if rest.strip(b"\0"):
                    raise _damaged("data follows its end")
    except (tarfile.TarError, RecursionError, ValueError) as error:
        raise _damaged(error) from None


def content_digest(archive: IO[bytes]) -> str:
    """Checks the archive and hashes its names and contents, whatever their order, times and compression."""
    lines = []
    for name, _, content in members(archive):
        digest = hashlib.sha256()
        while block := content.read(_BLOCK):
            digest.update(block)
        lines.append(os.fsencode(name) + b"\0" + digest.digest())
    whole = hashlib.sha256()
    for line in sorted(lines):
        whole.update(line)
    return whole.hexdigest()


def unpack(archive: IO[bytes], folder: Path, limit: int = MAX_UNPACKED_BYTES) -> None:
    """Writes the archive's files into an empty folder, without their modes or owners."""
    for name, _, content in members(archive, limit):
        target = folder / name
        target.parent.mkdir(parents=True, exist_ok=True)
        with open(target, "xb") as file:
            copyfileobj(content, file)


class _Names:
    """The files and folders seen so far. Keeps only hashes, since a deep name has a hundred long parents."""

    def __init__(self) -> None:
        self._files: set[int] = set()
        self._folders: set[int] = set()
        self._bytes = 0

    def add(self, name: str) -> None:
        clash = hash(name) in self._files or hash(name) in self._folders
        self._files.add(hash(name))
        parent = name
        while (parent := parent.rpartition("/")[0]) and hash(parent) not in self._folders:
            clash |= hash(parent) in self._files
            self._folders.add(hash(parent))
        if clash:
            raise Refused(f"{name}: the archive uses this name twice.", code="bad_archive")
        self._bytes += len(os.fsencode(name))
        if len(self._folders) > MAX_FOLDERS or self._bytes > MAX_ALL_NAMES_BYTES:
            raise Refused(
                f"The input has more than the limit of {MAX_FOLDERS:,} folders or {MAX_ALL_NAMES_BYTES >> 20} MiB of "
                "names. Send less.",
                code="too_large",
            )


class _Inflated(io.RawIOBase):
    """The unzipped stream, with a cap on reads, since tarfile loads an extended header of any size into memory."""

    def __init__(self, archive: IO[bytes]) -> None:
        self._file = IGzipFile(fileobj=archive, mode="rb")
        self._until_next_member = _MAX_HEADER_BYTES + _BLOCK
        self._in_all = _SPARE_HEADER_BYTES

    def allow(self, size: int) -> None:
        """Allows reading a member of this size, and the header after it."""
        self._until_next_member = size + _MAX_HEADER_BYTES + _BLOCK
        self._in_all += size + _USUAL_HEADER_BYTES

    def read(self, size: int = -1) -> bytes:
        try:
            data: bytes = self._file.read(size)
        except (BadGzipFile, EOFError, IsalError) as error:
            raise _damaged(error) from None
        self._until_next_member -= len(data)
        self._in_all -= len(data)
        if min(self._until_next_member, self._in_all) < 0:
            raise _damaged("a header or its padding is too long")
        return data


def _damaged(cause: object) -> Refused:
    return Refused(f"The input is not a whole .tar.gz archive: {cause}.", code="bad_archive")


def _size(source: Path | bytes) -> int:
    if isinstance(source, bytes):
        return len(source)
    size = os.stat(source).st_size
    if not os.path.isfile(source):
        raise Refused(f"{source}: not a regular file.")
    return size


def _check_totals(count: int, size: int, limit: int = MAX_UNPACKED_BYTES) -> None:
    if count > MAX_FILES:
        raise Refused(f"The input has more than the limit of {MAX_FILES:,} files. Send fewer.", code="too_large")
    if size > limit:
        raise Refused(f"The input unpacks to more than the limit of {limit >> 20:,} MiB. Send less.", code="too_large")


def _checked_name(name: str) -> str:
    parts = [part for part in name.split("/") if part not in ("", ".")]
    if name.startswith("/") or ".." in parts or not parts or "\0" in name:
        raise Refused(f"{name[:200]}: this name leads outside the archive's folder.", code="bad_archive")
    path = "/".join(parts)
    lengths = list(map(len, os.fsencode(path).split(b"/")))
    if len(lengths) > MAX_DEPTH or sum(lengths) > MAX_NAME_BYTES or max(lengths) > 255:
        raise Refused(
            f"{name[:200]}: a name may have {MAX_NAME_BYTES} bytes, {MAX_DEPTH} levels, and 255 bytes in each.",
            code="bad_archive",
        )
    return path
