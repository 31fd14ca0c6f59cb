"""The trees of one scan, as one set of named files."""

import codecs
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sirius_tasks.core.archives import walk
from sirius_tasks.scanner.formats.documents import transcode
from sirius_tasks.scanner.scan.languages import DATA_SUFFIXES, is_minified, language_of
from sirius_tasks.scanner.scan.results import Gap
from sirius_tasks.scanner.scan.stand_ins import find_stand_ins

_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


@dataclass(frozen=True)
class Tree:
    files: dict[str, Path]
    languages: dict[str, str]  # of the source files
    minified: frozenset[str]
    # For a member of an archive or an older version of a file: the path that it came from, as a policy would name it.
    origins: dict[str, str] = field(default_factory=dict)
    absent: list[Gap] = field(default_factory=list)  # for the links and LFS pointers, which are not among the files

    def origin(self, name: str) -> str:
        return self.origins.get(name, name)


def gather(folders: Sequence[Path]) -> Tree:
    """Lists the folders' files and their languages. Paths begin with the folder's name only where there are several."""
    files, absent = dict[str, Path](), list[Gap]()
    for folder in folders:
        own, prefix = dict(sorted(walk(folder).items())), f"{folder.name}/" if len(folders) > 1 else ""
        stand_ins = find_stand_ins(own, prefix)
        files |= {prefix + name: file for name, file in own.items() if name not in stand_ins.names}
        absent += stand_ins.gaps
    languages = {}
    for name, file in files.items():
        # A language may be known only by the content, so the mark must go first.
        if name.lower().endswith((*DATA_SUFFIXES, ".txt", ".lock")):
            drop_byte_order_mark(file)
        if language := language_of(name, file):
            languages[name] = language
            drop_byte_order_mark(file)
    scripts = (name for name, language in languages.items() if language == "javascript")
    minified = frozenset(name for name in scripts if is_minified(name, files[name]))
    return Tree(files, languages, minified, absent=absent)


def drop_byte_order_mark(file: Path) -> None:
    """Rewrites the file as plain UTF-8. Several tools reject a byte order mark, or silently find nothing in UTF-16."""
    with open(file, "rb") as content:
        start = content.read(4)
    if start.startswith(_MARKS):
        transcode(file, json.detect_encoding(start))
