"""Finds the files of a tree that only point at their content: links, and Git LFS files that were not fetched."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from sirius_tasks.core.text import storable
from sirius_tasks.core.trees import LINK_TO_FILE, LINK_TO_FOLDER
from sirius_tasks.dependencies.inventory import Inventory, declaring_files
from sirius_tasks.scanner.scan.languages import language_by_name
from sirius_tasks.scanner.scan.results import Gap
from sirius_tasks.schemas.coverage import LFS, LINKS
from sirius_tasks.schemas.languages import CODE

_MAX_BYTES = 4096
_LFS_POINTER = re.compile(rb"version https://git-lfs\.github\.com/spec/v1\s+oid sha256:[0-9a-f]{64}\s+size \d+\s*")
_MEDIA = re.compile(r"(?i)\.(?:png|jpe?g|gif|svg|pdf|webp|ico|psd|tiff?|bmp|mp[34]|mov|wav|ogg|webm|[ot]tf|woff2?)$")
_FETCH = "Run `git lfs pull` in a checkout, or set `lfs: true` in GitHub Actions, and scan that folder"
_INCLUDE = "Scan the target too, under the same name, or replace the link with a copy"


class StandIns(NamedTuple):
    names: set[str]
    gaps: list[Gap]


def find_stand_ins(files: Mapping[str, Path], prefix: str) -> StandIns:
    """`files` are those of one scanned folder, whose paths start with `prefix` in the results."""
    found = StandIns(set(), [])
    for name, content in _small_files(files):
        path, target = storable(prefix + name), os.fsdecode(content.removeprefix(LINK_TO_FILE))
        if _LFS_POINTER.fullmatch(content):
            found.gaps.append(
                Gap("its content was not fetched from Git LFS", path, LFS, _FETCH, not _MEDIA.search(name))
            )
        elif content == LINK_TO_FOLDER:
            found.gaps.append(Gap("it is a link to a folder outside the scan", f"{path}/", LINKS, _INCLUDE))
        elif content == LINK_TO_FILE:
            found.gaps.append(Gap("it is a link to a file outside the scan", path, LINKS, _INCLUDE, _needs_more(name)))
        elif content.startswith(LINK_TO_FILE) and target in files:
            if _needs_more(name, than=target):
                found.gaps.append(
                    Gap("it is a link to a file that is not examined as this one would be", path, LINKS, _INCLUDE)
                )
        else:
            continue
        found.names.add(name)
    return found


def _small_files(files: Mapping[str, Path]) -> Iterator[tuple[str, bytes]]:
    return ((name, file.read_bytes()) for name, file in files.items() if file.stat().st_size <= _MAX_BYTES)


def _needs_more(name: str, than: str = "") -> bool:
    """Whether a file of this name is examined as code or for dependencies, and one of the other name is not."""
    language = language_by_name(name)
    is_other_code = language in CODE and language != language_by_name(than)
    return is_other_code or _weight_as_dependency_file(name) > _weight_as_dependency_file(than)


def _weight_as_dependency_file(name: str) -> int:
    """0 if it is none. 1 among examples, docs and tests, where what can't be checked is only a note. Otherwise 2."""
    return 0 if not declaring_files([name]) else 1 if Inventory().is_aside(name) else 2
