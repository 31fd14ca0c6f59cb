"""JavaScript: the lock files of npm (versions 1 to 3), Yarn (classic and later) and pnpm (5 to 9)."""

import re
from collections.abc import Iterator

import msgspec
import yaml
from msgspec import Struct

from sirius_tasks.dependencies.ecosystems import NPM
from sirius_tasks.dependencies.files.lines import JSON_OBJECT_KEY, BadLine, Lines
from sirius_tasks.dependencies.packages import Dependency

_MAX_YAML_DEPTH = 20
_LOCAL = re.compile(r"(?:file|link|portal|workspace|exec):|\.{0,2}/")
_GIT = re.compile(
    r"(?:git|git\+\w+|ssh|github|gitlab|bitbucket|gist):|git@|https?://(?:[^/]*@)?"
    r"(?:(?:codeload\.|www\.)?github\.com/|bitbucket\.org/|gitlab\.com/(?!api/v4/.*/packages/npm/)|[^#]*\.git(?:#|$))"
)
_YARN_FIELD = re.compile(r'  "?(version|resolved|resolution)"?:? +"?([^"]*)"?')
# "/name/1.0.0_peer" until version 5, "/name@1.0.0(peer)" in 6, and "name@1.0.0" in 9. Older ones may name a registry.
_PNPM_KEY = re.compile(r"(?:[^/@]*/)??((?:@[^/@]+/)?[^/@]+)[@/](\d+\.\d+\.[\w.+-]*?)(?:[_(].*)?")


class _NpmPackage(Struct):
    name: str | None = None
    version: str | None = None
    resolved: str | bool | None = None
    link: bool = False


class _NpmTree(_NpmPackage):
    dependencies: "dict[str, _NpmTree]" = {}


class _NpmLock(Struct):
    packages: dict[str, _NpmPackage] | None = None
    dependencies: msgspec.Raw = msgspec.Raw(b"{}")  # version 2 repeats the packages here, for older npm


def read_npm_lock(text: str) -> Iterator[Dependency]:
    lock, lines = msgspec.json.decode(text, type=_NpmLock), Lines(text, JSON_OBJECT_KEY)
    if not lock.packages:
        yield from _npm_tree(msgspec.json.decode(lock.dependencies, type=dict[str, _NpmTree]), lines)
        return
    linked = {package.resolved for package in lock.packages.values() if package.link}
    for folder, package in lock.packages.items():
        _, installed, last = folder.rpartition("node_modules/")
        name, line = package.name or last, lines.take(folder)
        if installed and not package.link:
            yield _dependency(name, package.version, package.resolved, line)
        elif folder and folder not in linked:
            yield Dependency.local(NPM, name, line)


def _npm_tree(tree: dict[str, _NpmTree], lines: Lines) -> Iterator[Dependency]:
    for name, package in tree.items():
        line, version = lines.take(name), package.version or ""
        if version.startswith("npm:"):
            name, version = _split_name(version.removeprefix("npm:"))
        if ":" in version:  # in place of a number, it says where the package comes from
            yield _dependency(name, None, version, line)
        else:
            yield _dependency(name, version, package.resolved, line)
        yield from _npm_tree(package.dependencies, lines)


def read_yarn_lock(text: str) -> Iterator[Dependency]:
    entries: list[tuple[int, str, dict[str, str]]] = []
    for number, line in enumerate(map(str.rstrip, text.split("\n")), 1):
        if not line or line.lstrip().startswith("#"):
            continue
        if line.startswith(" ") and entries:
            if field := _YARN_FIELD.fullmatch(line):
                entries[-1][2][field[1]] = field[2]
        elif line.endswith(":") or line.startswith("? "):  # YAML writes a very long key after a question mark
            entries.append((number, line.removeprefix("? ").removesuffix(":").partition(",")[0].strip('"'), {}))
        elif line.startswith(":") and entries:
            if field := _YARN_FIELD.fullmatch(f" {line[1:]}"):
                entries[-1][2][field[1]] = field[2]
        else:
            raise BadLine("entry", number)
    for number, descriptor, fields in entries:
        name, wanted = _split_name(fields.get("resolution", descriptor))
        if descriptor == "__metadata" or wanted == "workspace:.":
            continue
        if "version" not in fields:
            raise BadLine("entry", number)
        if "resolution" not in fields and re.match(r"npm:(?:@|[^@]+@|[A-Za-z])", wanted):
            name, wanted = _split_name(wanted.removeprefix("npm:"))
        source = wanted if _LOCAL.match(wanted) or _GIT.match(wanted) else fields.get("resolved")
        yield _dependency(name, fields["version"], source, number)


def read_pnpm_lock(text: str) -> Iterator[Dependency]:
    packages: dict[str, tuple[int, dict[str, str]]] = {}
    versioned = False
    for path, value, line in _yaml_scalars(text):
        versioned |= path == ("lockfileVersion",)
        if path[:1] == ("packages",) and len(path) > 1:
            fields = packages.setdefault(path[1], (line, {}))[1]
            if value is not None:
                fields[".".join(path[2:])] = value
        elif value and value.startswith("link:") and path[-1] != "specifier" and "specifiers" not in path:
            yield Dependency.local(NPM, path[-2] if path[-1] == "version" and len(path) > 1 else path[-1], line)
    if not versioned and text.strip():
        raise ValueError("it has no lockfileVersion")
    for key, (line, fields) in packages.items():
        match = _PNPM_KEY.fullmatch(key)
        name, version = match.groups() if match else (_split_name(key.removeprefix("/"))[0], None)
        name, version = fields.get("name", name), fields.get("version", version)
        if repository := fields.get("resolution.repo"):
            yield Dependency.remote(NPM, name, repository, line)
        elif "resolution.directory" in fields:
            yield Dependency.local(NPM, name, line)
        else:
            yield _dependency(name, version, fields.get("resolution.tarball"), line)


def _yaml_scalars(text: str) -> Iterator[tuple[tuple[str, ...], str | None, int]]:
    """Each key (with the value None) and each value, with the keys that lead to it and its line.

    Reading events is five times as fast as loading the document, keeps the lines, and expands no alias.
    """
    keys: list[str | None] = []  # one for each open collection; None while a mapping waits for its next key
    for event in yaml.parse(text, yaml.CSafeLoader):
        line = event.start_mark.line + 1 if event.start_mark else 1
        if isinstance(event, yaml.CollectionStartEvent):
            keys.append(None if isinstance(event, yaml.MappingStartEvent) else "[]")
            if len(keys) > _MAX_YAML_DEPTH:
                raise BadLine("entry", line)
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            keys.pop()
        elif isinstance(event, yaml.ScalarEvent) and keys:
            is_key = keys[-1] is None
            if is_key:
                keys[-1] = event.value
            yield tuple(map(str, keys)), None if is_key else event.value, line
            if is_key:
                continue
        if keys and keys[-1] != "[]":
            keys[-1] = None


def _split_name(descriptor: str) -> tuple[str, str]:
    """The two sides of "name@range". A scoped name starts with an @ of its own."""
    name, _, rest = descriptor[1:].partition("@")
    return descriptor[:1] + name, rest


def _dependency(name: str, version: str | None, source: str | bool | None, line: int | None) -> Dependency:
    """Any other tarball counts as the release that it says it is: a private registry's address looks no different."""
    if isinstance(source, str):
        if _LOCAL.match(source):
            return Dependency.local(NPM, name, line)
        if _GIT.match(source) or not version:
            return Dependency.remote(NPM, name, source, line)
    return Dependency.locked(NPM, name, version, line)
