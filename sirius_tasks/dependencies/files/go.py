"""Go: go.mod, which since Go 1.17 names every module of a build at its exact version."""

import re
from collections.abc import Iterator

from sirius_tasks.dependencies.ecosystems import GO
from sirius_tasks.dependencies.files.lines import BadLine
from sirius_tasks.dependencies.packages import Dependency, Unchecked

STANDARD_LIBRARY = "stdlib"

_WORD = re.compile(r'//.*|"[^"]*"|`[^`]*`|=>|[()]|(?:(?!//|=>)[^\s()])+')
_RELEASE = re.compile(r"go(\d+)(?:\.(\d+))?(?:\.(\d+))?(?:(beta|rc)(\d+))?(?:[-+ ].*)?")


def read_go_mod(text: str) -> Iterator[Dependency]:
    required: list[tuple[str, str, int]] = []
    replaced: dict[tuple[str, ...], tuple[list[str], int]] = {}
    for number, directive, words in _directives(text):
        match directive, words:
            case "require", [module, version]:
                required.append((module, version, number))
            case "replace", [_, "=>", _] | [_, "=>", _, _] | [_, _, "=>", _] | [_, _, "=>", _, _]:
                arrow = words.index("=>")
                replaced[tuple(words[:arrow])] = words[arrow + 1 :], number
            case "toolchain", [name] if name != "default":
                yield Dependency.locked(GO, STANDARD_LIBRARY, release_version(name), number)
            case "go", [version] if re.fullmatch(r"1\.(?:\d|1[0-6])(?:\.\d+)?", version):
                yield Dependency(GO, "each indirect module before Go 1.17", None, number, Unchecked.NOT_LOCKED)
            case _ if directive in ("require", "replace") or not directive.isalpha():
                raise BadLine("directive", number)
    for module, version, number in required:
        target, line = replaced.get((module, version)) or replaced.get((module,)) or ([module, version], number)
        yield Dependency(GO, target[0], target[1], line) if target[1:] else Dependency.local(GO, module, line)


def release_version(name: str) -> str:
    """A release of Go as its advisories spell it: go1.21rc2 is 1.21.0-rc.2."""
    match = _RELEASE.fullmatch(name if name.startswith("go") else f"go{name.removeprefix('v')}")
    if match is None or re.search(r"-(?:beta|rc)\.\d", name):
        return name
    major, minor, patch, stage, number = match.groups()
    return f"{major}.{minor or 0}.{patch or 0}" + (f"-{stage}.{number}" if stage else "")


def _directives(text: str) -> Iterator[tuple[int, str, list[str]]]:
    """Each line of a block comes with the block's directive."""
    block, opened = None, 0
    for number, line in enumerate(text.split("\n"), 1):
        words = [word.strip('"`') for word in _WORD.findall(line) if not word.startswith("//")]
        if not words or words[1:] == ["(", ")"]:
            continue
        if block and words == [")"]:
            block = None
        elif block:
            yield number, block, words
        elif words[1:] == ["("]:
            block, opened = words[0], number
        else:
            yield number, words[0], words[1:]
    if block:
        raise ValueError(f"the block in line {opened} is not closed")
