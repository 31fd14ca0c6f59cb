"""The order of versions in each ecosystem. Each function gives a sort key, or None for text that has no place in it.

The univers library orders Composer's versions and some of Maven's differently from those tools, and refuses Python's
old-style versions, which advisories still name.
"""

import re
from collections.abc import Callable
from functools import cmp_to_key
from itertools import zip_longest
from typing import Any, TypeVar

from packaging.version import InvalidVersion, Version

Key = Any  # comparable with the other keys of the same function
Item = TypeVar("Item")

_SEMVER = re.compile(r"[vV]?(\d+(?:\.\d+){0,2})[-.]?([\w.-]*)(?:\+[\w.+-]*)?", re.ASCII)
_NUGET = re.compile(r"v?(\d+(?:\.\d+){0,3})(?:-([\w.-]+))?(?:\+[\w.+-]*)?", re.ASCII)
_RUBYGEMS = re.compile(r"\d[0-9A-Za-z.-]*", re.ASCII)
_NUMBERS_AND_WORDS = re.compile(r"[0-9]+|[A-Za-z#]+")

_OLD_PYTHON_WORDS = {"pre": "c", "preview": "c", "rc": "c", "dev": "@", "-": "final-"}
_MAVEN_WORDS = {"cr": "rc", "ga": "", "final": "", "release": ""}
_MAVEN_INITIALS = {"a": "alpha", "b": "beta", "m": "milestone"}
_MAVEN_RANKS = {"alpha": -5, "beta": -4, "milestone": -3, "rc": -2, "snapshot": -1, "": 0, "sp": 1}
_COMPOSER_RANKS = {"dev": -4, "a": -3, "b": -2, "rc": -1, "#": 0, "p": 1}


def semver(text: str) -> Key | None:
    """Semantic Versioning 2, which npm, Go and Cargo use. A leading `v` and missing numbers are allowed."""
    match = _SEMVER.fullmatch(text)
    return match and _release_key(match[1], match[2])


def nuget(text: str) -> Key | None:
    """As `semver`, with a fourth number, and in any letter case."""
    match = _NUGET.fullmatch(text.lower())
    return match and _release_key(match[1], match[2])


def _release_key(numbers: str, prerelease: str | None) -> Key:
    release = (*map(int, numbers.split(".")), 0, 0, 0)[:4]
    labels = [(0, int(label)) if label.isdigit() else (1, label) for label in (prerelease or "").split(".")]
    return release, not prerelease, labels


def pypi(text: str) -> Key:
    """PEP 440. Older spellings come before all of those, in the order that setuptools gave them."""
    try:
        return 1, Version(text)
    except InvalidVersion:
        parts: list[str] = []
        for part in [*re.findall(r"[0-9]+|[a-z]+|-|[^0-9a-z.-]+", text.lower()), "final"]:
            if part.isdigit():
                parts.append(part.zfill(8))
                continue
            word = _OLD_PYTHON_WORDS.get(part, part)
            if word < "final":
                _drop_trailing(parts, "*final-")
            _drop_trailing(parts, "0" * 8)
            parts.append(f"*{word}")
        return 0, parts


def is_pep440(text: str) -> bool:
    return bool(pypi(text)[0])


def rubygems(text: str) -> Key | None:
    """Gem::Version: a word makes a prerelease, and zeros before it or at the end count for nothing."""
    if not _RUBYGEMS.fullmatch(text):
        return None
    parts: list[tuple[int, int | str]] = []
    released = True
    for part in _NUMBERS_AND_WORDS.findall(text.replace("-", ".pre.")):
        if released and not part.isdigit():
            _drop_trailing(parts, (1, 0))
            released = False
        parts.append((1, int(part)) if part.isdigit() else (0, part))
    return _rubygems_key(parts)


def maven(text: str) -> Key | None:
    """Maven's "Version Order Specification". A hyphen, or a change between digits and letters, starts a new group."""
    if not re.match(r"[vVrR]?[0-9]", text):
        return None
    groups: list[list[int | str]] = []
    for chunk in text.lower().split("-"):
        groups.append([])
        for piece in chunk.split("."):
            tokens = re.findall(r"[0-9]+|[^0-9]+", piece) or ["0"]
            for position, token in enumerate(tokens):
                if position:
                    groups.append([])
                word = _MAVEN_INITIALS.get(token, token) if position + 1 < len(tokens) else token
                groups[-1].append(int(token) if token.isdecimal() else _MAVEN_WORDS.get(word, word))
    items: list[tuple[str, int | str]] = []
    for number, group in enumerate(groups):
        while len(group) > (number == 0) and not group[-1]:
            group.pop()
        items += [("." if position else "-", item) for position, item in enumerate(group)]
    return _maven_key(items)


def composer(text: str) -> Key:
    """PHP's version_compare(), without a leading `v`."""
    return _composer_key(_NUMBERS_AND_WORDS.findall(text.lower().removeprefix("v")))


def _maven_rank(item: tuple[str, int | str]) -> tuple[int, int, str]:
    """(0, 0, "") is what a shorter version is padded with. Words come before numbers."""
    separator, value = item
    if isinstance(value, str):
        return 0, _MAVEN_RANKS.get(value, 2), "" if value in _MAVEN_RANKS else value
    return (2 if separator == "." else 1), value, ""


def _compare_maven(left: tuple[str, int | str] | None, right: tuple[str, int | str] | None) -> int:
    if left is None or right is None:
        present = left or right
        sign = _sign(_maven_rank(present), (0, 0, "")) if present and present[1] else 0
        return sign if left else -sign
    return _sign(_maven_rank(left), _maven_rank(right))


def _compare_composer(left: str | None, right: str | None) -> int:
    if (left or "0").isdigit() and (right or "0").isdigit():
        return _sign(int(left or -1), int(right or -1))
    return _sign(_composer_rank(left), _composer_rank(right))


def _composer_rank(part: str | None) -> int:
    if part is None or part.isdigit():
        return 0
    return next((rank for start, rank in _COMPOSER_RANKS.items() if part.startswith(start)), -5)


def _sign(left: Any, right: Any) -> int:
    return int(left > right) - int(left < right)


def _part_by_part(compare: Callable[[Any, Any], int]) -> Callable[[list[Any]], Key]:
    """Keys under which the first difference decides. `compare` gets None past the end of the shorter version."""
    return cmp_to_key(lambda left, right: next(filter(None, (compare(*pair) for pair in zip_longest(left, right))), 0))


def _drop_trailing(items: list[Item], value: Item) -> None:
    while items and items[-1] == value:
        items.pop()


_rubygems_key = _part_by_part(lambda left, right: _sign(left or (1, 0), right or (1, 0)))
_maven_key = _part_by_part(_compare_maven)
_composer_key = _part_by_part(_compare_composer)
