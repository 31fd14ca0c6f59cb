"""The trees of one scan, as one set of named files."""

import codecs
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sirius_tasks.core.archives import walk
from sirius_tasks.scanner.formats.documents import transcode
from sirius_tasks.scanner.scan.languages import language_of

_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


@dataclass(frozen=True)
class Tree:
    files: dict[str, Path]
    languages: dict[str, str]  # of the source files


def gather(folders: Sequence[Path]) -> Tree:
    """Paths are relative to the tree, and begin with its name where there are several."""
    files = {
        f"{folder.name}/{name}" if len(folders) > 1 else name: file
        for folder in folders
        for name, file in sorted(walk(folder).items())
    }
    languages = {name: language for name, file in files.items() if (language := language_of(name, file))}
    for name, file in files.items():
        if name in languages or name.lower().endswith((".yml", ".yaml", ".txt", ".lock")):
            _drop_byte_order_mark(file)
    return Tree(files, languages)


def _drop_byte_order_mark(file: Path) -> None:
    """Rewrites the file as plain UTF-8. Several tools reject a byte order mark, or silently find nothing in UTF-16."""
    with open(file, "rb") as content:
        start = content.read(4)
    if start.startswith(_MARKS):
        transcode(file, json.detect_encoding(start))
