"""Ruby: Bundler's Gemfile.lock."""

import re
from collections.abc import Iterator

from sirius_tasks.dependencies.ecosystems import RUBYGEMS
from sirius_tasks.dependencies.files.lines import BadLine
from sirius_tasks.dependencies.packages import Dependency

_SECTION = re.compile(r"[A-Z][A-Z ]*")
# A gem's own requirements stand below it, two spaces deeper. What follows a hyphen is the platform.
_GEM = re.compile(r" {4}(\S+) \(([^-)]+)(?:-[^)]*)?\)!?")


def read_gemfile_lock(text: str) -> Iterator[Dependency]:
    section, remote = None, ""
    for number, line in enumerate(map(str.rstrip, text.split("\n")), 1):
        if _SECTION.fullmatch(line):
            section, remote = line, ""
        elif line and (section is None or not line.startswith(" ")):
            raise BadLine("entry", number)
        elif line.startswith("  remote: "):
            remote = line.removeprefix("  remote: ")
        elif section in ("GEM", "GIT", "PATH", "PLUGIN SOURCE") and re.match(r" {4}\S", line):
            gem = _GEM.fullmatch(line)
            if gem is None:
                raise BadLine("gem", number)
            if section == "GEM":
                yield Dependency.locked(RUBYGEMS, gem[1], gem[2], number)
            elif section != "PATH":
                yield Dependency.remote(RUBYGEMS, gem[1], remote, number)
            elif remote != ".":
                yield Dependency.local(RUBYGEMS, gem[1], number)
