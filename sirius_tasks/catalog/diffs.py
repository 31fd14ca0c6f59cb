"""Compares two versions of a template or script, line by line."""

import difflib
from itertools import zip_longest

from sirius_tasks.core.text import storable

_MAX_COMPARED_LINES = 5000  # difflib takes quadratic time, so longer texts are shown as wholly replaced


def unified(old: str, new: str) -> str:
    """A unified diff, without the two lines that name files."""
    before, after = old.splitlines(), new.splitlines()
    if min(len(before), len(after)) > _MAX_COMPARED_LINES and before != after:
        lines = [*(f"-{line}" for line in before), *(f"+{line}" for line in after)]
    else:
        lines = list(difflib.unified_diff(before, after, lineterm=""))[2:] if before != after else []
    return storable("\n".join(lines))


def side_by_side(left: str, right: str) -> list[tuple[str | None, str | None]]:
    """Both texts' lines in pairs, with equal lines beside each other. None fills the gaps."""
    before, after = left.splitlines(), right.splitlines()
    if min(len(before), len(after)) > _MAX_COMPARED_LINES:
        return list(zip_longest(before, after))
    blocks = difflib.SequenceMatcher(None, before, after).get_opcodes()
    return [pair for _, a, b, c, d in blocks for pair in zip_longest(before[a:b], after[c:d])]
