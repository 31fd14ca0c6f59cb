"""Finds the git submodules that a tree names in `.gitmodules`, and of which it has no file."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from sirius_tasks.core.text import storable
from sirius_tasks.scanner.scan.results import Gap
from sirius_tasks.scanner.scan.trees import Tree
from sirius_tasks.schemas.coverage import SUBMODULES

# In git's configuration syntax, a value may have quoted parts and escapes, and ends where a comment starts.
_PATH = re.compile(r'^(?:[ \t]*\[.*\])?[ \t]*path[ \t]*=((?:"(?:\\.|[^"\\\n])*"|\\.|[^"\\#;\n])*)', re.I | re.M)
_QUOTING = re.compile(r'\\(.)|"')
_MAX_BYTES = 1 << 20
_FIX = "Run `git submodule update --init --recursive` in a checkout, and scan that folder"


def absent_submodules(tree: Tree, roots: Iterable[str]) -> Iterator[Gap]:
    """Yields a gap for each empty submodule. `roots` are the scanned folders as prefixes of the tree's paths.

    Only a submodule of a root, or of one of its submodules, makes the scan incomplete. Any other `.gitmodules` usually
    came with a copy of a library, where git can check nothing out.
    """
    lists = sorted((name for name in tree.files if posixpath.basename(name) == ".gitmodules"), key=len)
    filled = {f"{parent}/" for name in tree.files for parent in PurePosixPath(name).parents} if lists else set()
    checkouts = set(roots)
    for name in lists:
        prefix = name.removesuffix(".gitmodules")
        for folder in dict.fromkeys(f"{prefix}{path}/" for path in _paths_in(tree.files[name])):
            if folder not in filled:
                path = storable(folder)
                yield Gap("the submodule is not checked out", path, SUBMODULES, _FIX, blocking=prefix in checkouts)
            elif prefix in checkouts:
                checkouts.add(folder)


def _paths_in(file: Path) -> Iterator[str]:
    with open(file, "rb") as content:
        text = os.fsdecode(content.read(_MAX_BYTES))
    for value in _PATH.findall(text):
        if path := _QUOTING.sub(r"\1", value.strip()):
            yield posixpath.normpath(path)
