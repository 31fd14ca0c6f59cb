"""The names that a manifest asks for. They show what a tree uses that none of its lock files has."""

import re
import tomllib
from collections.abc import Iterator
from typing import Any

import msgspec

from sirius_tasks.dependencies.files.python import requirement_name

_CARGO_TABLES = ("dependencies", "dev-dependencies", "build-dependencies")


def package_json(text: str) -> Iterator[str]:
    document = msgspec.json.decode(text)
    for table in ("dependencies", "devDependencies", "optionalDependencies"):
        for name, wanted in _table(document, table).items():
            alias = re.match(r"npm:(@?[A-Za-z][^@]*)", str(wanted))
            if not str(wanted).startswith("workspace:"):
                yield alias[1] if alias else name


def composer_json(text: str) -> Iterator[str]:
    document = msgspec.json.decode(text)
    # A name without a vendor is PHP itself, or one of its extensions.
    return (name for table in ("require", "require-dev") for name in _table(document, table) if "/" in name)


def cargo_toml(text: str) -> Iterator[str]:
    document = tomllib.loads(text)
    for owner in (document, _table(document, "workspace"), *_table(document, "target").values()):
        for table in _CARGO_TABLES:
            for name, wanted in _table(owner, table).items():
                details = _table(wanted)
                if not details.get("workspace"):  # the workspace's own manifest names that one
                    yield str(details.get("package", name))


def gemfile(text: str) -> Iterator[str]:
    return iter(re.findall(r"""(?m)^[ \t]*gem[ \t(]+["']([\w.-]+)""", text))


def pyproject(text: str) -> Iterator[str]:
    document = tomllib.loads(text)
    project, poetry = _table(document, "project"), _table(document, "tool", "poetry")
    lists = [
        project.get("dependencies"),
        *_table(project, "optional-dependencies").values(),
        *_table(document, "dependency-groups").values(),
    ]
    requirements = (each for listed in lists if isinstance(listed, list) for each in listed if isinstance(each, str))
    yield from (name for name in map(requirement_name, requirements) if name and name != project.get("name"))
    for owner in (poetry, *_table(poetry, "group").values()):
        for table in ("dependencies", "dev-dependencies"):
            yield from (name for name in _table(owner, table) if name != "python")


def pipfile(text: str) -> Iterator[str]:
    document = tomllib.loads(text)
    return (name for table in ("packages", "dev-packages") for name in _table(document, table))


def _table(value: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}
