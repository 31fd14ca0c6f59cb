"""Converts Python's dependency files to the lines of a requirements file.

cyclonedx-bom reads lock files one project at a time. Given all of them as requirements, it makes one SBOM for the tree.
"""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

_REQUIREMENTS = re.compile(r"(?i)(?:^|/)(?:[\w.-]*requirements[\w.-]*|requirements/[^/]+)\.txt$")
_TOML_LOCKS = ("poetry.lock", "uv.lock", "pdm.lock")


class _Origin(Struct):
    """Where a package comes from, if not from an index, in the words of uv, PDM and Pipenv."""

    git: str | None = None
    url: str | None = None
    file: str | None = None
    path: str | None = None
    directory: str | None = None
    virtual: str | None = None
    editable: str | bool | None = None
    type: str | None = None  # Poetry's word for what `url` is


class _Package(_Origin):
    name: str = ""
    version: str = ""
    source: _Origin | None = None


class _TomlLock(Struct):
    package: list[_Package] = []


def is_manifest(name: str) -> bool:
    return posixpath.basename(name) in ("Pipfile.lock", *_TOML_LOCKS) or bool(_REQUIREMENTS.search(name))


def as_requirements(file: Path) -> str:
    """Raises ValueError for a file that cannot be read."""
    text = file.read_text(encoding="utf-8", errors="replace")
    try:
        if file.name in _TOML_LOCKS:
            packages = msgspec.toml.decode(text, type=_TomlLock).package
        elif file.name == "Pipfile.lock":
            packages = list(_pipenv_packages(text))
        else:
            _check_requirements(file)
            return text
    except (msgspec.DecodeError, RecursionError):
        raise ValueError("is not a valid lock file") from None
    return "\n".join(filter(None, map(_requirement, packages)))


def _check_requirements(file: Path) -> None:
    """Raises ValueError for an invalid line. cyclonedx-bom uses the same parser, and would silently drop the line."""
    from pip_requirements_parser import RequirementsFile

    if invalid := RequirementsFile.from_file(str(file), include_nested=False).invalid_lines:
        raise ValueError(f"has no readable requirement in line {invalid[0].line_number}")


def _pipenv_packages(text: str) -> Iterator[_Package]:
    for category, listed in msgspec.json.decode(text, type=dict[str, msgspec.Raw]).items():
        if category != "_meta":
            for name, package in msgspec.json.decode(listed, type=dict[str, _Package]).items():
                yield msgspec.structs.replace(package, name=name, version=package.version.lstrip("="))


def _requirement(package: _Package) -> str | None:
    """The package as a requirement, or None if it is part of the tree.

    One from git or a URL keeps its address, so that it is not mistaken for the public package of the same name.
    """
    origin = package.source or package
    if address := origin.git or (origin.url if origin.type == "git" else None):
        return f"{package.name} @ git+{address.removeprefix('git+')}"
    address = origin.url or origin.file
    if address and origin.type != "legacy":
        return f"{package.name} @ {address}" if "://" in address else None
    if origin.path or origin.directory or origin.virtual or origin.editable:
        return None
    return f"{package.name}=={package.version}" if package.version else package.name
