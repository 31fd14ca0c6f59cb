"""A report's bytes: mapped instead of loaded, as UTF-8, with faults told by line and column."""

import codecs
import json
import mmap
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from sirius_tasks.core.errors import Refused
from sirius_tasks.core.trees import MAX_REPORT_BYTES

MAX_DEPTH = 100

_BLOCK = 1 << 20
_NEXT_BRACKET = re.compile(rb"""(?s)(?:[^"\[\]{}]++|"(?:[^"\\]++|\\.)*+"?)*+(?:([\[{])|[\]}]|\Z)""")
_SUSPECT = re.compile(rb"\\u(?:0000|[dD][89a-fA-F])")
# An escaped backslash and a whole pair are matched so as to be passed over.
_ESCAPE = re.compile(rb"(?i)\\\\|\\ud[89ab]\w\w\\ud[c-f][0-9a-f]{2}|(\\u(?:0000|d[89a-f][0-9a-f]{2}))")


def unreadable(detail: str) -> Refused:
    return Refused(detail, code="bad_report")


def too_large() -> Refused:
    return Refused(f"a report may have at most {MAX_REPORT_BYTES >> 20} MiB. Split it.", code="too_large")


def open_utf8(file: Path) -> tuple[mmap.mmap, bool]:
    """The content, and whether it had a byte order mark or another encoding."""
    if file.stat().st_size > MAX_REPORT_BYTES:
        raise too_large()
    with open(file, "rb") as raw:
        encoding = json.detect_encoding(raw.read(4))
    if encoding != "utf-8":
        transcode(file, encoding)
    with open(file, "r+b") as raw:
        # An empty file cannot be mapped.
        if not file.stat().st_size:
            raw.write(b"\n")
            raw.flush()
        return mmap.mmap(raw.fileno(), 0), encoding != "utf-8"


def transcode(file: Path, encoding: str) -> None:
    with open(file, encoding=encoding, errors="replace", newline="") as source:
        file.unlink()
        with open(file, "x", encoding="utf-8", newline="") as target:
            shutil.copyfileobj(source, target)


def first_character(data: mmap.mmap) -> int | None:
    match = re.search(rb"\S", data)
    return match.start() if match else None


def replace_unstorable(data: mmap.mmap) -> None:
    """JSON may spell a NUL or half a surrogate pair. Each becomes U+FFFD, which is spelled as long."""
    if _SUSPECT.search(data):
        for match in _ESCAPE.finditer(data):
            if match.lastindex:
                data[match.start() : match.end()] = rb"\ufffd"


def position(data: mmap.mmap, offset: int) -> str:
    line = 1 + sum(data[start : min(start + _BLOCK, offset)].count(b"\n") for start in range(0, offset, _BLOCK))
    column = offset - data.rfind(b"\n", 0, offset)
    return f"line {line}, column {column}"


def misshapen(error: msgspec.ValidationError, root: str = "$") -> Refused:
    cause, _, path = str(error).partition(" - at `$")
    return unreadable(f"at {root}{path.rstrip('`')}: {cause}.")


@contextmanager
def faults(data: mmap.mmap) -> Iterator[None]:
    """Turns the decoder's errors into refusals. They name types and places, and never quote the report."""
    try:
        yield
    except msgspec.ValidationError as error:
        raise misshapen(error) from None
    except msgspec.DecodeError as error:
        if match := re.fullmatch(r"(.*) \(byte (\d+)\)", str(error)):
            raise unreadable(f"{position(data, int(match[2]))}: {match[1]}.") from None
        raise unreadable(f"{position(data, len(data))}: the JSON breaks off. Check that the file is whole.") from None
    except UnicodeDecodeError:
        raise unreadable(f"{position(data, _first_bad_byte(data))}: this is not UTF-8. Save it as UTF-8.") from None
    except RecursionError:
        check_depth(data)
        raise


def check_depth(data: mmap.mmap) -> None:
    depth = 0
    for match in _NEXT_BRACKET.finditer(data):
        depth += 1 if match.lastindex else -1
        if depth > MAX_DEPTH:
            place = position(data, match.start(1))
            raise unreadable(f"{place}: the JSON is nested more than {MAX_DEPTH} levels deep.") from None


def _first_bad_byte(data: mmap.mmap) -> int:
    try:
        return codecs.utf_8_decode(data)[1]
    except UnicodeDecodeError as error:
        return error.start
