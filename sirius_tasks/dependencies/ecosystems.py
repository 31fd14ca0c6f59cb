"""The package ecosystems that advisories are matched in, and how each compares names and versions."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from sirius_tasks.dependencies import versions

MAX_VERSION_LENGTH = 256


def _starts_with_a_number(version: str) -> bool:
    return bool(re.match(r"[vV]?[0-9]", version))


@lru_cache(maxsize=1 << 14)  # the advisories of one package list the same versions
def _key(order: Callable[[str], versions.Key | None], version: str) -> versions.Key | None:
    return order(version)


@dataclass(frozen=True, eq=False)
class Ecosystem:
    name: str  # as OSV spells it
    purl_type: str
    order: Callable[[str], versions.Key | None]
    normalize: Callable[[str], str] = str  # gives the same text for all spellings of a package's name
    # Some orders place any text at all. Where this says no, the place says nothing about the release.
    is_regular: Callable[[str], bool] = _starts_with_a_number

    def key(self, version: str) -> versions.Key | None:
        return _key(self.order, version) if len(version) <= MAX_VERSION_LENGTH else None

    def can_compare(self, version: str) -> bool:
        return self.key(version) is not None and self.is_regular(version)


PYPI = Ecosystem("PyPI", "pypi", versions.pypi, lambda name: re.sub(r"[-_.]+", "-", name).lower(), versions.is_pep440)
NPM = Ecosystem("npm", "npm", versions.semver)
GO = Ecosystem("Go", "golang", versions.semver)
CRATES = Ecosystem("crates.io", "cargo", versions.semver, lambda name: name.replace("_", "-").lower())
RUBYGEMS = Ecosystem("RubyGems", "gem", versions.rubygems)
PACKAGIST = Ecosystem("Packagist", "composer", versions.composer, str.lower)
MAVEN = Ecosystem("Maven", "maven", versions.maven)
NUGET = Ecosystem("NuGet", "nuget", versions.nuget, str.lower)

ECOSYSTEMS = {each.name: each for each in (PYPI, NPM, GO, CRATES, RUBYGEMS, PACKAGIST, MAVEN, NUGET)}
BY_PURL_TYPE = {each.purl_type: each for each in ECOSYSTEMS.values()}
