"""Rust: Cargo.lock."""

from collections.abc import Iterator

import msgspec
from msgspec import Struct

from sirius_tasks.dependencies.ecosystems import CRATES
from sirius_tasks.dependencies.files.lines import TOML_NAME, Lines
from sirius_tasks.dependencies.packages import Dependency


class _Crate(Struct):
    name: str
    version: str
    source: str | None = None
    dependencies: list[str] = []  # "name", or "name version (source)" where the name is not enough


class _Lock(Struct):
    package: list[_Crate] = []
    root: _Crate | None = None  # the project itself, in the oldest format


def read_cargo_lock(text: str) -> Iterator[Dependency]:
    lock, lines = msgspec.toml.decode(text, type=_Lock), Lines(text, TOML_NAME)
    crates = [*lock.package, *filter(None, [lock.root])]
    used = {wanted.partition(" ")[0] for crate in crates for wanted in crate.dependencies}
    for crate in lock.package:
        line = lines.take(crate.name)
        if crate.source is None:
            # Leave out the project's own crate: no other depends on it, and it has dependencies or is the only one.
            if crate.name in used or not (crate.dependencies or len(crates) == 1):
                yield Dependency.local(CRATES, crate.name, line)
        elif crate.source.startswith("git+"):
            yield Dependency.remote(CRATES, crate.name, crate.source, line)
        else:
            yield Dependency.locked(CRATES, crate.name, crate.version, line)
