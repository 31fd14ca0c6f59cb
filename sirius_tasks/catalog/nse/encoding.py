"""Turns a script's file into text, because its record in Valkey is JSON.

Lua reads bytes, so Nmap also loads a script whose strings or comments are not UTF-8. Each such byte is stored as a Lua
escape. No encoding is guessed, and the script compiles to the same program.
"""

import re

from sirius_tasks.catalog.errors import BadFile
from sirius_tasks.catalog.nse.compiling import check_compiles
from sirius_tasks.catalog.nse.syntax_tree import COMMENT_OR_STRING, long_string_value, unix_newlines

MAX_SCRIPT_BYTES = 1 << 20
ESCAPED = "bytes that are not UTF-8 must be written as Lua escapes, such as \\233"

_STRAY_BYTE = re.compile("[\udc80-\udcff]")  # as `surrogateescape` decodes one
_SPECIAL_IN_QUOTES = re.compile(rb'["\\\n]')


def script_text(content: bytes) -> str:
    if len(content) > MAX_SCRIPT_BYTES:
        raise BadFile("larger than the limit of 1 MB")
    text = content.decode("utf-8-sig", errors="surrogateescape")
    if text.startswith("\ufeff"):
        raise BadFile("starts with two byte order marks: save it as UTF-8 without one", 1)
    if not text.strip():
        raise BadFile("the file is empty", 1)
    if (line := first_line_not_utf8(content)) is None:
        return text
    source = unix_newlines(text.encode(errors="surrogateescape"))
    try:
        check_compiles(source)
    except BadFile:
        if b"\0" in source:  # UTF-16 or UTF-32, about which Lua's message would be of no help
            raise BadFile("not UTF-8 text: save it as UTF-8", line) from None
        raise
    escaped = COMMENT_OR_STRING.sub(_escape, source)
    if len(escaped) > MAX_SCRIPT_BYTES:
        raise BadFile("larger than the limit of 1 MB, once the bytes that are not UTF-8 are escaped", line)
    return escaped.decode()


def first_line_not_utf8(content: bytes) -> int | None:
    try:
        content.decode()
    except UnicodeDecodeError as error:
        return content.count(b"\n", 0, error.start) + 1
    return None


def _escape(match: re.Match[bytes]) -> bytes:
    token = match[0]
    if first_line_not_utf8(token) is None:
        return token
    if token.startswith(b"["):
        # A long string knows no escapes, so it becomes a quoted one over the same lines.
        value = long_string_value(token)
        skipped_line = b"\n" * (token.count(b"\n") - value.count(b"\n"))
        token = skipped_line + b'"' + _SPECIAL_IN_QUOTES.sub(rb"\\\g<0>", value) + b'"'
    text = token.decode(errors="surrogateescape")
    return _STRAY_BYTE.sub(lambda byte: f"\\{ord(byte[0]) - 0xDC00}", text).encode()
