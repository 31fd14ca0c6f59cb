"""Text that is safe to store and to show."""

import fnmatch
import re
from collections.abc import Callable, Iterable

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def storable(text: str) -> str:
    """Replaces NUL and lone surrogates, which JSON allows and PostgreSQL does not."""
    return _UNSTORABLE.sub("\ufffd", text)


def printable(text: str) -> str:
    """Escapes terminal control characters and bidirectional overrides. Tabs and newlines stay."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def some(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def split_words(texts: Iterable[str]) -> list[str]:
    """The words of an option's values, which may each be a list with commas or spaces."""
    return " ".join(texts).replace(",", " ").split()


def wildcard_matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    """Whether a text fits any of the patterns, in which * stands for any text and all else for itself."""
    literal = (re.sub(r"[?[]", r"[\g<0>]", pattern) for pattern in patterns)
    expression = re.compile("|".join(map(fnmatch.translate, literal)) or "(?!)")
    return lambda text: expression.match(text) is not None


def like_pattern(pattern: str) -> str:
    """The same pattern for SQL's LIKE."""
    return re.sub(r"[\\%_]", r"\\\g<0>", pattern).replace("*", "%")


def first_few(names: Iterable[str], shown: int = 5) -> str:
    """The names as "a, b, c and 7 more"."""
    listed = list(names)
    return ", ".join(listed[:shown]) + (f" and {len(listed) - shown:,} more" if len(listed) > shown else "")
