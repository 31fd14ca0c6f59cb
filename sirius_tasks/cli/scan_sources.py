"""From the paths and URLs on a command line to a scan's payload and input."""

import os
import re
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path

from sirius_tasks.cli.pipelines import Pipeline, current_pipeline
from sirius_tasks.core import git
from sirius_tasks.core.errors import Refused
from sirius_tasks.core.git_history import commit_id, default_branch, full_ref, history, is_modified
from sirius_tasks.core.text import printable
from sirius_tasks.core.trees import MAX_REPORT_BYTES, is_checked_out, run_git, tree_files
from sirius_tasks.schemas.refs import names_a_tag, plain_ref

_SUBMODULE_MODE = b"160000 "


@dataclass
class Sources:
    urls: list[str] = field(default_factory=list)
    paths: dict[str, Path] = field(default_factory=dict)  # by their names in the input
    files: dict[str, Path | bytes] = field(default_factory=dict)


def collect(arguments: list[str]) -> Sources:
    sources, folders = Sources(), [Path(each).resolve() for each in arguments if os.path.isdir(each)]
    for argument in dict.fromkeys(arguments):
        if git.is_git_url(argument):
            sources.urls.append(argument)
        elif not argument:
            raise Refused("A path is empty. Name a folder, a report or a git URL.")
        elif (path := Path(os.path.abspath(argument))) not in sources.paths.values():
            name = _unused_name(path, sources.paths)
            sources.paths[name] = path
            if path.is_dir():
                sources.files |= {f"{name}/{inner}": file for inner, file in tree_files(path, folders).items()}
                if submodules := _submodules_named_above(path):
                    sources.files.setdefault(f"{name}/.gitmodules", submodules)
            else:
                _check_report(argument)
                sources.files[name] = path
    return sources


def origin(sources: Sources, ref: str | None, commit: str | None) -> dict[str, object]:
    """The payload's project, and what the pipeline and git know of ref and commit. A worker describes a clone."""
    given: dict[str, object] = {name: each for name, each in (("ref", ref), ("commit", commit)) if each is not None}
    pipeline = current_pipeline()
    if roots := _roots(sources, pipeline):
        given["roots"] = roots
    if sources.urls:
        return {"project": _repository_name(sources.urls[0]), **given}
    paths = list(sources.paths.values())
    folder = next((path for path in paths if path.is_dir()), paths[0].parent)
    # An ignored folder, such as an installed package, must not become the baseline of the checkout around it.
    found = git.Description() if folder in paths and not is_checked_out(folder.resolve()) else git.describe(folder)
    project = (found.remote and _repository_name(found.remote)) or _plain(folder.name)
    payload: dict[str, object] = {"project": project, "ref": found.ref, "commit": found.commit}
    checked_out = history(folder, found.commit) if found.commit else None
    if pipeline and ref is None:
        commits = [checked_out.commit, *checked_out.ancestors] if checked_out else []
        if ref := pipeline.ref_of(folder.resolve(), commits):
            payload |= {"ref": ref, "commit": found.commit or pipeline.commit}
    if default := (pipeline and pipeline.default_branch) or (found.commit and default_branch(folder)):
        payload["default_branch"] = default
    payload |= given
    if found.commit is None:
        return payload
    if name := ref or found.ref:
        spelt = full_ref(folder, name) if ref else _checked_out_ref(folder, name)
        payload |= {"ref": plain_ref(spelt), "tag": names_a_tag(spelt)}
    if commit:
        payload["commit"] = commit = commit_id(folder, commit)
    if known := checked_out if commit is None else history(folder, commit):
        payload |= {"ancestors": known.ancestors, "committed_at": known.committed_at.isoformat()}
    reports = [path for path in paths if not path.is_dir()]
    trees = [path for path in paths if path.is_dir()]
    # Untracked files, such as a build's leftovers, don't make the checkout `modified`. They do make the scan
    # provisional, which keeps it from becoming a baseline, unless the user or the pipeline named the ref.
    if any(is_modified(each, untracked=False, ignoring=reports) for each in trees or [folder]):
        payload |= {"modified": True, "provisional": ref is None}
    elif ref is None and any(is_modified(each, untracked=True, ignoring=reports) for each in trees):
        payload |= {"provisional": True}
    return payload


def _roots(sources: Sources, pipeline: Pipeline | None) -> dict[str, str]:
    """How the paths of each folder's findings start in the scan, and how they start in the folder's repository."""
    trees = {name: path.resolve() for name, path in sources.paths.items() if path.is_dir()}
    roots = {}
    for name, folder in trees.items():
        top = git.ask(folder, "rev-parse", "--show-toplevel") or (pipeline and pipeline.workspace)
        start = f"{name}/" if len(trees) + len(sources.urls) > 1 else ""
        if top and folder.is_relative_to(top) and (start or folder != Path(top)):
            roots[start] = "".join(f"{_plain(part)}/" for part in folder.relative_to(top).parts)
    return roots


def _submodules_named_above(folder: Path) -> bytes:
    """A `.gitmodules` for a checkout's subfolder, so that the scanner sees which of its submodules are missing."""
    if (folder / ".git").exists() or not is_checked_out(folder.resolve()):
        return b""
    entries = run_git(folder, "ls-files", "-z", "--stage").stdout.split(b"\0")
    paths = (entry.partition(b"\t")[2] for entry in entries if entry.startswith(_SUBMODULE_MODE))
    return b"".join(b'path = "%s"\n' % re.sub(rb'["\\]', rb"\\\g<0>", path) for path in paths)


def _checked_out_ref(folder: Path, name: str) -> str:
    return git.ask(folder, "symbolic-ref", "--quiet", "HEAD") or f"refs/tags/{name}"


def _check_report(argument: str) -> None:
    if os.stat(argument).st_size > MAX_REPORT_BYTES:
        raise Refused(
            f"{argument}: a report may have {MAX_REPORT_BYTES >> 20} MiB. Split it, or have its tool report less.",
            code="too_large",
        )


def _repository_name(remote: str) -> str:
    return re.split(r"[/:\\]", remote.rstrip("/").removesuffix(".git").rstrip("/"))[-1]


def _unused_name(path: Path, taken: dict[str, Path]) -> str:
    name = _plain(path.name)
    choices = chain([name, f"{_plain(path.parent.name)}-{name}"], (f"{number}-{name}" for number in count(2)))
    return next(choice for choice in choices if choice not in taken)


def _plain(name: str) -> str:
    return " ".join(printable(name).split()) or "root"
