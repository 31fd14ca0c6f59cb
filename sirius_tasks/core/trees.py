"""Lists the files of a folder that are scanned, and matches paths against exclusion patterns."""

import os
import re
import shutil
import stat
import subprocess
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from pathlib import Path
from typing import IO

import re2

from sirius_tasks.core.archives import walk
from sirius_tasks.core.errors import Refused
from sirius_tasks.core.linear_patterns import LinearPattern
from sirius_tasks.core.text import storable

ABSOLUTE = re.compile(r"/|[A-Za-z]:/")

MAX_REPORT_BYTES = 512 << 20
REPORT_SUFFIXES = (".sarif", ".json", ".xml")
# What is sent in place of a link. The first is followed by the target's name, if the tree has that file.
LINK_TO_FILE = b"\0link to a file\0"
LINK_TO_FOLDER = b"\0link to a folder\0"

_REPORT_START = re.compile(rb'[^{<]{0,64}[{<].*?(?:"runs"\s*:\s*[\[n]|nmaprun|"bomFormat")', re.DOTALL)
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def tree_files(folder: Path, scanned_too: Sequence[Path] = ()) -> dict[str, Path | bytes]:
    """By relative name: what git tracks or does not ignore, or outside a checkout everything.

    A link is never followed, since it could lead to any file of this machine. A few bytes stand in for it where its
    target may go unexamined.
    """
    folder = folder.resolve()
    entries = _files_and_links(folder)
    files = {name: path for name, path in entries.items() if not path.is_symlink()}
    links = {name: _stand_in(path, folder, files, scanned_too) for name, path in entries.items() if name not in files}
    return files | {name: content for name, content in links.items() if content}


def _stand_in(link: Path, folder: Path, files: Container[str], scanned_too: Sequence[Path]) -> bytes | None:
    target = Path(os.path.realpath(link))
    if target.is_relative_to(folder) and (name := target.relative_to(folder).as_posix()) in files:
        return LINK_TO_FILE + os.fsencode(name)
    is_beside = any(target.is_relative_to(other) for other in scanned_too if other != folder)
    if os.path.isdir(target):
        return None if is_beside or target.is_relative_to(folder) else LINK_TO_FOLDER
    return LINK_TO_FILE if os.path.isfile(target) and not (is_beside and target.name == link.name) else None


def _files_and_links(folder: Path) -> dict[str, Path]:
    if not is_checked_out(folder):
        return _plain_files(folder)
    listing = run_git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    if listing.returncode or b"could not open directory" in listing.stderr:
        raise Refused(f"{folder}: git could not list all its files: {os.fsdecode(listing.stderr).strip()}")
    files = {}
    for name in map(os.fsdecode, filter(None, listing.stdout.split(b"\0"))):
        path = folder / name
        if Path(os.path.realpath(path.parent)) != path.parent:
            continue  # tracked, but its folder has become a link
        try:
            mode = path.lstat().st_mode
        except (FileNotFoundError, NotADirectoryError):
            continue  # tracked, but deleted
        except OSError as error:
            raise Refused(f"{path}: {error.strerror}.") from None
        if stat.S_ISREG(mode) or stat.S_ISLNK(mode):
            files[name] = path
        elif stat.S_ISDIR(mode):
            # git lists a submodule or a nested checkout as one entry.
            inner = _files_and_links(path) if path != folder and (path / ".git").exists() else _plain_files(path)
            files |= {file.relative_to(folder).as_posix(): file for file in inner.values()}
    return files


def advisory_files(files: Mapping[str, Path]) -> dict[str, Path]:
    """Those of a folder's files that may hold OSV records. Hidden ones, such as an editor's settings, are left out."""
    return {
        name: file
        for name, file in files.items()
        if name.lower().endswith((".json", ".zip")) and not any(part.startswith(".") for part in name.split("/"))
    }


def path_matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    """Whether any pattern names a path or a folder above it.

    As in .gitignore: `*` and `?` stay within a name, `**` crosses folders, a slash at the end names folders only, and
    a pattern with no other slash matches at any depth. Every other character stands for itself.

    In a report's absolute path, such a pattern can name only the file itself: "build/" must not take out a whole
    checkout that lies in /home/ci/build/.
    """
    patterns = [storable(pattern) for pattern in patterns if pattern.strip("/")]
    if not patterns:
        return lambda _path: False
    relative, absolute = (
        LinearPattern(f"(?s){'|'.join(_expression(pattern, rooted) for pattern in patterns)}")
        for rooted in (False, True)
    )
    return lambda path: (absolute if ABSOLUTE.match(path) else relative).matches_all_of(storable(path).encode())


def _expression(pattern: str, absolute: bool) -> str:
    parts = re.findall(r"(?s)\*\*/|\*\*|.", pattern.removeprefix("./").strip("/"))
    body = "".join(_WILDCARDS.get(part) or re2.escape(part) for part in parts)
    below = "/.*" if pattern.endswith("/") else "(?:/.*)?"
    if "/" in pattern.rstrip("/"):
        return f"/?{body}{below}"
    if absolute:
        return f".*/{body}/" if pattern.endswith("/") else f".*/{body}"
    return f"(?:.*/)?{body}{below}"


def looks_like_a_report(name: str, content: IO[bytes]) -> bool:
    """Guesses from its name and first bytes, in any encoding, whether a file is a scanner's report."""
    return name.lower().endswith(".sarif") or bool(_REPORT_START.match(content.read(1 << 16).replace(b"\0", b"")))


def is_checked_out(folder: Path) -> bool:
    if not shutil.which("git"):
        return False
    answer = run_git(folder, "check-ignore", "--quiet", "--no-index", ".").returncode
    # An ignored folder inside a checkout, such as an installed package, is a plain folder: the user asked for it.
    return answer == 1 or (answer == 0 and (folder / ".git").exists())


def _plain_files(folder: Path) -> dict[str, Path]:
    return {name: path for name, path in walk(folder, links=True).items() if ".git" not in name.split("/")}


def run_git(
    folder: Path, *arguments: str, trust: bool = True, input: bytes = b""
) -> subprocess.CompletedProcess[bytes]:
    command = git_command(folder, *arguments, trust=trust)
    return subprocess.run(command, env=git_environment(), input=input, capture_output=True, check=False)


def git_command(folder: Path, *arguments: str, trust: bool = True) -> list[str]:
    # core.fsmonitor could run a program. In CI, the checkout often belongs to another user.
    settings = ["core.fsmonitor=false", *["safe.directory=*"] * trust]
    return ["git", *(word for each in settings for word in ("-c", each)), "-C", os.fspath(folder), *arguments]


def git_environment() -> dict[str, str]:
    # Inside a git hook, GIT_DIR and similar variables point at another checkout. With no protocol allowed, a partial
    # clone does not fetch the objects that it lacks.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    return environment | {"LC_ALL": "C", "GIT_NO_REPLACE_OBJECTS": "1", "GIT_ALLOW_PROTOCOL": ""}
