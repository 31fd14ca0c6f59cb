"""Whether two absolute paths are the same file of two checkouts, for reports that come without their tree."""

import re
from collections import Counter
from collections.abc import Iterable

from sirius_tasks.core.trees import ABSOLUTE
from sirius_tasks.evidence.matching.candidates import Candidate

# Checkouts of different users or machines part ways right below one of these.
_SHARED_FOLDERS = re.compile(r"(?i)(?:[a-z]:)?(?:/(?:home|users|tmp|builds?))?")
_NUMBERED = re.compile(r"\d")


def moved_root(old: Iterable[Candidate], new: Iterable[Candidate]) -> tuple[str, str] | None:
    """The old and the new root, if the findings show that the checkout lies elsewhere now.

    /ci/7/src/app.py and /ci/8/src/app.py are one file, but /ci/a/util.py and /ci/b/util.py are two.
    """
    before, after = _absolute_paths(old), _absolute_paths(new)
    if not set().union(*before.values()).isdisjoint(set().union(*after.values())):
        return None
    files = {
        (one, other)
        for identity, paths in before.items()
        if len(paths) * len(after.get(identity, ())) <= 100
        for one in paths
        for other in after.get(identity, ())
    }
    votes = Counter(_roots(one, other) for one, other in files)
    for roots, count in sorted(votes.items(), key=lambda vote: (-vote[1], vote[0]))[:1]:
        if count > 1 or any(_looks_like_two_checkouts(*pair) for pair in files if _roots(*pair) == roots):
            return roots
    return None


def _absolute_paths(findings: Iterable[Candidate]) -> dict[str, set[str]]:
    paths: dict[str, set[str]] = {}
    for finding in findings:
        if finding.path and ABSOLUTE.match(finding.path):
            paths.setdefault(finding.identity, set()).add(finding.path)
    return paths


def _roots(one: str, other: str) -> tuple[str, str]:
    """Both paths without their common ending."""
    first, second = one.split("/"), other.split("/")
    while len(first) > 1 and len(second) > 1 and first[-1] == second[-1]:
        del first[-1], second[-1]
    return "/".join(first) + "/", "/".join(second) + "/"


def _looks_like_two_checkouts(one: str, other: str) -> bool:
    """Guesses from two paths alone whether they are one file in two checkouts. In doubt they are two files."""
    roots = _roots(one, other)
    first, second = (root.split("/")[:-1] for root in roots)
    shared = next((n for n, pair in enumerate(zip(first, second, strict=False)) if pair[0] != pair[1]), 0)
    if "/" not in one.removeprefix(roots[0]):
        return all(re.search(r"\d\d|^\d+$", parts[-1]) for parts in (first, second))
    numbered = all(_NUMBERED.search("".join(parts[shared:])) for parts in (first, second))
    return numbered or bool(_SHARED_FOLDERS.fullmatch("/".join(first[:shared])))
