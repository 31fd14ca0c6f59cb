"""Which files of a folder make its tree, and which of them an exclusion names."""

import os
import shutil
import subprocess
from collections.abc import Callable, Iterable
from pathlib import Path

import re2

from sirius_tasks.core.archives import walk
from sirius_tasks.core.errors import Refused
from sirius_tasks.core.text import storable

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def tree_files(folder: Path) -> dict[str, Path]:
    """A checkout's tracked and unignored files, or all files of a plain folder, by relative name. No links."""
    folder = folder.resolve()
    # An ignored folder inside a checkout, such as an installed package, is a plain folder: the user asked for it.
    if not shutil.which("git") or _git(folder, "check-ignore", "--quiet", "--no-index", ".").returncode != 1:
        return _plain_files(folder)
    listing = _git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    if listing.returncode or b"could not open directory" in listing.stderr:
        raise Refused(f"{folder}: git could not list all its files: {os.fsdecode(listing.stderr).strip()}")
    files = {}
    for name in map(os.fsdecode, filter(None, listing.stdout.split(b"\0"))):
        path = folder / name
        if Path(os.path.realpath(path)) != path:
            continue
        if path.is_file():
            files[name] = path
        elif path.is_dir():
            # git lists a submodule or a nested checkout as one entry.
            inner = tree_files(path) if path != folder and (path / ".git").exists() else _plain_files(path)
            files |= {file.relative_to(folder).as_posix(): file for file in inner.values()}
    return files


def path_matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    """Whether any pattern names a path or a folder above it.

    As in .gitignore: `*` and `?` stay within a name, `**` crosses folders, a slash at the end names folders only, and
    a pattern with no other slash matches at any depth. Every other character stands for itself.
    """
    expressions = [_expression(storable(pattern)) for pattern in patterns if pattern.strip("/")]
    if not expressions:
        return lambda _path: False
    compiled = re2.compile(f"(?s){'|'.join(expressions)}".encode())
    return lambda path: compiled.fullmatch(storable(path).encode()) is not None


def _expression(pattern: str) -> str:
    start = "" if "/" in pattern.rstrip("/") else "(?:.*/)?"
    parts = re2.findall(r"(?s)\*\*/|\*\*|.", pattern.removeprefix("./").strip("/"))
    body = "".join(_WILDCARDS.get(part) or re2.escape(part) for part in parts)
    return start + body + ("/.*" if pattern.endswith("/") else "(?:/.*)?")


def _plain_files(folder: Path) -> dict[str, Path]:
    return {name: path for name, path in walk(folder).items() if ".git" not in name.split("/")}


def _git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    # Inside a git hook, GIT_DIR and its kin would point at another checkout. core.fsmonitor names a program to run.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    return subprocess.run(
        ["git", "-c", "core.fsmonitor=false", "-C", folder, *arguments],
        env=environment | {"LC_ALL": "C"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
