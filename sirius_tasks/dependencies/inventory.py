"""The dependencies of a tree, from its lock files, and what its manifests ask for beyond those."""

import json
import posixpath
import re
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

import yaml

from sirius_tasks.core.text import storable
from sirius_tasks.dependencies.ecosystems import CRATES, MAVEN, NPM, NUGET, PACKAGIST, PYPI, RUBYGEMS, Ecosystem
from sirius_tasks.dependencies.files import go, javascript, manifests, php, python, ruby, rust
from sirius_tasks.dependencies.files.lines import BadLine
from sirius_tasks.dependencies.packages import Dependency, Unchecked, without_credentials

MAX_FILE_BYTES = 64 << 20
WHOLE_MANIFEST = "what it asks for"

Reader = Callable[[str], Iterator[Dependency]]

_REQUIREMENTS = re.compile(r"(?i)(?:^|/)(?:[\w.-]*requirements[\w.-]*|requirements/[^/]+)\.txt$")
_LOCK_FILES: dict[str, Reader] = {
    **dict.fromkeys(("poetry.lock", "uv.lock", "pdm.lock", "pylock.toml"), python.read_toml_lock),
    "pipfile.lock": python.read_pipfile_lock,
    **dict.fromkeys(("package-lock.json", "npm-shrinkwrap.json"), javascript.read_npm_lock),
    "yarn.lock": javascript.read_yarn_lock,
    "pnpm-lock.yaml": javascript.read_pnpm_lock,
    "go.mod": go.read_go_mod,
    "cargo.lock": rust.read_cargo_lock,
    **dict.fromkeys(("gemfile.lock", "gems.locked"), ruby.read_gemfile_lock),
    "composer.lock": php.read_composer_lock,
}
_MANIFESTS: dict[str, tuple[Ecosystem, Callable[[str], Iterator[str]]]] = {
    "package.json": (NPM, manifests.package_json),
    "composer.json": (PACKAGIST, manifests.composer_json),
    "cargo.toml": (CRATES, manifests.cargo_toml),
    "gemfile": (RUBYGEMS, manifests.gemfile),
    "pyproject.toml": (PYPI, manifests.pyproject),
    "pipfile": (PYPI, manifests.pipfile),
}
# Manifests that only their build tool can evaluate, each with the text that shows that it asks for anything.
_BUILD_FILES: tuple[tuple[re.Pattern[str], Ecosystem | None, str], ...] = (
    (re.compile(r"setup\.(?:py|cfg)"), PYPI, "install_requires"),
    (re.compile(r".*\.gemspec"), RUBYGEMS, "_dependency"),
    (re.compile(r"pom\.xml|build\.gradle(?:\.kts)?|build\.sbt"), MAVEN, "ependencies"),
    (re.compile(r".*\.(?:cs|fs|vb)proj|packages\.config"), NUGET, "ackage"),
    (re.compile(r"mix\.exs|pubspec\.yaml|package\.swift|podfile|conanfile\.(?:txt|py)|gopkg\.toml"), None, ""),
)
_INSTALLED = frozenset({"node_modules", "site-packages"})  # their own lock files and manifests install nothing


@dataclass
class Inventory:
    """All by the file's name in the tree."""

    locked: dict[str, list[Dependency]] = field(default_factory=dict)
    unlocked: dict[str, list[Dependency]] = field(default_factory=dict)  # of manifests
    unreadable: dict[str, str] = field(default_factory=dict)  # lock files, each with the reason


def take_inventory(files: Mapping[str, Path]) -> Inventory:
    """Reads nothing but these files, wherever a requirements file points."""
    inventory = Inventory()
    own = [name for name in files if _INSTALLED.isdisjoint(name.split("/"))]
    waiting = deque((name, reader) for name in own if (reader := _reader_of(name)))
    seen = {name for name, _ in waiting}
    while waiting:
        name, reader = waiting.popleft()
        try:
            text = _text_of(files[name])
            found = list(reader(text))
        except (ValueError, RecursionError, yaml.YAMLError) as error:
            inventory.unreadable[name] = _fault(error)
            continue
        for line, path in python.included_files(text) if reader is python.read_requirements else ():
            included = posixpath.normpath(posixpath.join(posixpath.dirname(name), path.replace("\\", "/")))
            if included not in files:
                found.append(Dependency(PYPI, without_credentials(path), None, line, Unchecked.OUTSIDE_TREE))
            elif included not in seen:
                seen.add(included)
                waiting.append((included, reader))
        inventory.locked[name] = _distinct(found)
    locked = _names_by_folder(inventory)
    for name in own:
        if "vendor" not in name.split("/") and (missing := _not_locked(name, files[name], locked)):
            inventory.unlocked[name] = missing
    return inventory


def is_lock_file(name: str) -> bool:
    return _reader_of(name) is not None and _INSTALLED.isdisjoint(name.split("/"))


def _reader_of(name: str) -> Reader | None:
    return python.read_requirements if _REQUIREMENTS.search(name) else _LOCK_FILES.get(posixpath.basename(name).lower())


def _text_of(file: Path) -> str:
    if file.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"it is over the limit of {MAX_FILE_BYTES >> 20} MiB")
    with open(file, "rb") as start:
        encoding = json.detect_encoding(start.read(4))
    return storable(file.read_text(encoding=encoding, errors="replace"))


def _fault(error: Exception) -> str:
    if isinstance(error, BadLine):
        return str(error)
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        return str(BadLine("entry", error.problem_mark.line + 1))
    return "is not a valid lock file" + (f": {str(error)[:200]}" if isinstance(error, ValueError) else "")


def _distinct(dependencies: list[Dependency]) -> list[Dependency]:
    """A lock file may list one release several times: in each folder, or for each platform."""
    first: dict[tuple[str, str | None], Dependency] = {}
    for each in dependencies:
        first.setdefault((each.normalized_name, each.version), each)
    return list(first.values())


def _names_by_folder(inventory: Inventory) -> dict[tuple[str, Ecosystem], set[str]]:
    names: dict[tuple[str, Ecosystem], set[str]] = {}
    for file, dependencies in inventory.locked.items():
        folder = PurePosixPath(file).parent
        folder = folder.parent if folder.name == "requirements" else folder
        for each in dependencies:
            if each.ecosystem:
                names.setdefault((str(folder), each.ecosystem), set()).add(each.normalized_name)
    return names


def _not_locked(name: str, file: Path, locked: dict[tuple[str, Ecosystem], set[str]]) -> list[Dependency]:
    """A workspace's lock file lies in a folder above its members."""

    def locks_of(ecosystem: Ecosystem | None) -> list[set[str]]:
        folders = map(str, PurePosixPath(name).parents)
        return [locked[folder, ecosystem] for folder in folders if ecosystem and (folder, ecosystem) in locked]

    base = posixpath.basename(name).lower()
    ecosystem: Ecosystem | None = None
    wanted: list[str] = []
    try:
        if base in _MANIFESTS:
            ecosystem, read = _MANIFESTS[base]
            locks = locks_of(ecosystem)
            names = dict.fromkeys(read(_text_of(file)))
            wanted = [each for each in names if not any(ecosystem.normalize(each) in lock for lock in locks)]
        elif build := next((each for each in _BUILD_FILES if each[0].fullmatch(base)), None):
            _, ecosystem, sign = build
            wanted = [WHOLE_MANIFEST] if not locks_of(ecosystem) and sign in _text_of(file) else []
    except (ValueError, RecursionError):
        wanted = [WHOLE_MANIFEST]
    return [Dependency(ecosystem, each, None, None, Unchecked.NOT_LOCKED) for each in wanted]
