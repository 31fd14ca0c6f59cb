"""PHP: composer.lock."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from sirius_tasks.dependencies.ecosystems import PACKAGIST
from sirius_tasks.dependencies.files.lines import Lines
from sirius_tasks.dependencies.packages import Dependency, Unchecked

_NAME = re.compile(r'"name"\s*:\s*"([^"\n]*)"')


class _Package(Struct):
    name: str
    version: str
    dist: dict[str, Any] | None = None


class _Lock(Struct, rename="kebab"):
    packages: list[_Package] | None = None
    packages_dev: list[_Package] | None = None


def read_composer_lock(text: str) -> Iterator[Dependency]:
    lock, lines = msgspec.json.decode(text, type=_Lock), Lines(text.replace("\\/", "/"), _NAME)
    for package in (*(lock.packages or []), *(lock.packages_dev or [])):
        line = lines.take(package.name)
        if package.dist and package.dist.get("type") == "path":
            yield Dependency.local(PACKAGIST, package.name, line)
        elif is_branch(package.version):
            yield Dependency(PACKAGIST, package.name, None, line, Unchecked.BRANCH)
        else:
            yield Dependency.locked(PACKAGIST, package.name, package.version, line)


def is_branch(version: str) -> bool:
    """Such as dev-main or 2.x-dev."""
    return version.startswith("dev-") or version.endswith("-dev")
