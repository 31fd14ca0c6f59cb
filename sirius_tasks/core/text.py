"""Text that is safe to store and to show."""

import re

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def storable(text: str) -> str:
    """Replaces NUL and lone surrogates, which JSON allows and PostgreSQL does not."""
    return _UNSTORABLE.sub("\ufffd", text)


def printable(text: str) -> str:
    """Escapes terminal control characters and bidirectional overrides. Tabs and newlines stay."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
