"""Reads a small file that a command was given, without loading one that is far too large."""

import sys
from pathlib import Path


def read_limited(file: Path | None, limit: int, rule: str) -> bytes:
    """The file's bytes, or stdin's for None. `rule` is the message for more than `limit` bytes."""
    from sirius_tasks.core.errors import Refused

    # Read rather than asking for the size, which a pipe does not have.
    with open(file or sys.stdin.fileno(), "rb", closefd=file is not None) as stream:
        content = stream.read(limit + 1)
    if len(content) > limit:
        raise Refused(f"{file or 'stdin'}: {rule}", code="too_large")
    return content
