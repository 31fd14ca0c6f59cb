"""Where a checkout stands in its repository's history."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from sirius_tasks.core.git import ask
from sirius_tasks.core.trees import run_git
from sirius_tasks.schemas.refs import ANCESTOR_DIGITS, MAX_ANCESTORS

_COMMIT_ID = re.compile(r"[0-9a-fA-F]{4,64}")


@dataclass(frozen=True)
class History:
    commit: str
    committed_at: datetime
    ancestors: list[str]  # abbreviated, newest first


def history(folder: Path, commit: str) -> History | None:
    """Reads the commit's time and ancestors. None if the checkout does not have the commit."""
    if not _COMMIT_ID.fullmatch(commit):
        return None
    # The raw format names a commit's parents even where a shallow clone does not have them.
    log = ask(folder, "rev-list", "--pretty=raw", f"--max-count={MAX_ANCESTORS}", commit, "--") or ""
    found = re.match(r"(?s)commit (\w+)\n.*?\ncommitter [^\n]*> (\d{1,11}) ", log)
    if not found:
        return None
    parents = dict.fromkeys(parent[:ANCESTOR_DIGITS] for parent in re.findall(r"(?m)^parent ([0-9a-f]+)$", log))
    return History(found[1], datetime.fromtimestamp(int(found[2]), UTC), list(parents)[:MAX_ANCESTORS])


def commit_id(folder: Path, name: str) -> str:
    """The id of the commit that git knows by this name, such as HEAD. An id, or an unknown name, stays as it is."""
    if _COMMIT_ID.fullmatch(name):
        return name
    return ask(folder, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}") or name


def full_ref(folder: Path, ref: str) -> str:
    """Says what a short name is in this checkout: refs/tags/v1 for v1, refs/remotes/upstream/main for upstream/main."""
    # GitHub keeps refs/remotes/pull/7/merge, though there is no remote named pull.
    remote = ["remotes"] * (ref.partition("/")[0] in (ask(folder, "remote") or "").split())
    names = [f"refs/{kind}/{ref}" for kind in ("heads", "remotes/origin", *remote, "tags")]
    present = (ask(folder, "for-each-ref", "--format=%(refname)", *names) or "").splitlines()
    return next((name for name in names if name in present), ref)


def default_branch(folder: Path) -> str | None:
    """The default branch of the remote `origin`, which `git clone` notes."""
    return ask(folder, "symbolic-ref", "--quiet", "refs/remotes/origin/HEAD")


def is_modified(folder: Path, *, untracked: bool, ignoring: Collection[Path] = ()) -> bool:
    """Whether the files differ from the commit. With `untracked`, a new file counts too, unless it is empty."""
    # `git status` runs the filters that a checkout configures, so git must trust the checkout by its own rules.
    options = ("--untracked-files=all", ".") if untracked else ("--untracked-files=no",)
    status = run_git(
        folder, "--no-optional-locks", "status", "--porcelain", "--no-renames", "-z", *options, trust=False
    )
    top = Path(ask(folder, "rev-parse", "--show-toplevel") or folder)
    entries = [(entry[:2] == b"??", top / os.fsdecode(entry[3:])) for entry in status.stdout.split(b"\0") if entry]
    # The shell creates the empty file of `scan . > scan.json` before the scan starts.
    changed = {path for new, path in entries if not (new and path.is_file() and path.stat().st_size == 0)}
    return bool(changed - {path.resolve() for path in ignoring})
