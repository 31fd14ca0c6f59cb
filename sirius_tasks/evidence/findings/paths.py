"""What the filter `--path` selects: a file, all under a folder, or a pattern in which * stands for any text."""

from collections.abc import Callable
from functools import lru_cache

from sirius_tasks.core.text import wildcard_matcher


def path_pattern(path: str) -> str:
    return "*" if path in (".", "./") else path.removeprefix("./").rstrip("/")


@lru_cache(maxsize=256)
def path_filter(path: str) -> Callable[[str | None], bool]:
    """The same test as `filters` makes in SQL."""
    pattern = path_pattern(path)
    matches = wildcard_matcher([pattern, f"{pattern}/*"])
    return lambda name: name is not None and matches(name)
