"""What GitHub Actions and GitLab CI say about the code that a job has checked out."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sirius_tasks.core.errors import Refused
from sirius_tasks.schemas.refs import ANCESTOR_DIGITS, names_a_change

_GITHUB_CHANGE = re.compile(r"refs/pull/([0-9]+)/\w+|refs/heads/gh-readonly-queue/.+/pr-([0-9]+)-\w+")


@dataclass(frozen=True)
class Pipeline:
    ref: str | None  # pr/7, refs/heads/main or refs/tags/v1
    commit: str | None
    default_branch: str | None
    workspace: Path | None
    # Set where the job starts on the target branch, and so has the pull request's code only if it fetched this commit.
    proposed_commit: str | None = None

    def ref_of(self, folder: Path, commits: list[str]) -> str | None:
        """The ref of a folder that has these commits, its own first. None if the job is not about that code."""
        if self.ref == "pr/":
            raise Refused("The file of GITHUB_EVENT_PATH names no pull request. Mount it, or give --ref pr/NUMBER.")
        known = [commit[:ANCESTOR_DIGITS] for commit in commits]
        if self.proposed_commit and known and self.proposed_commit[:ANCESTOR_DIGITS] not in known:
            raise Refused(
                f"This job has checked out the target branch, and not the code of {self.ref}. "
                "Run it on the event pull_request, or name what it is with --ref."
            )
        if self.ref and names_a_change(self.ref):
            return self.ref
        # A job that a comment or another workflow started is on the default branch, whatever it then checks out.
        if known:
            return self.ref if self.commit is None or self.commit.startswith(known[0]) else None
        is_download = (
            self.workspace and folder.is_relative_to(self.workspace) and not (self.workspace / ".git").exists()
        )
        return self.ref if is_download else None


def current_pipeline() -> Pipeline | None:
    """Describes the GitHub or GitLab pipeline that runs us, if any.

    Both may leave a variable empty instead of unset.
    """
    given = {name: value for name, value in os.environ.items() if value}
    if given.get("GITHUB_ACTIONS") == "true":
        return _github(given)
    return _gitlab(given) if given.get("GITLAB_CI") == "true" else None


def _github(given: Mapping[str, str]) -> Pipeline:
    event = _event(given.get("GITHUB_EVENT_PATH"))
    ref, named = given.get("GITHUB_REF"), _GITHUB_CHANGE.fullmatch(given.get("GITHUB_REF", ""))
    number = _field(event, "pull_request", "number") or (named and (named[1] or named[2]))
    starts_on_target = given.get("GITHUB_EVENT_NAME") == "pull_request_target"
    is_change = number or given.get("GITHUB_EVENT_NAME", "").startswith("pull_request")
    # A schedule's event does not describe the repository, but it always runs on the default branch.
    scheduled = ref if given.get("GITHUB_EVENT_NAME") == "schedule" else None
    return Pipeline(
        f"pr/{number or ''}" if is_change else ref,
        given.get("GITHUB_SHA"),
        _field(event, "repository", "default_branch") or scheduled,
        _folder(given.get("GITHUB_WORKSPACE")),
        _field(event, "pull_request", "head", "sha") if starts_on_target else None,
    )


def _gitlab(given: Mapping[str, str]) -> Pipeline:
    spellings = {
        "CI_MERGE_REQUEST_IID": "pr/",
        "CI_EXTERNAL_PULL_REQUEST_IID": "pr/",
        "CI_COMMIT_TAG": "refs/tags/",
        "CI_COMMIT_BRANCH": "refs/heads/",
    }
    ref = next((prefix + given[name] for name, prefix in spellings.items() if name in given), None)
    return Pipeline(
        ref, given.get("CI_COMMIT_SHA"), given.get("CI_DEFAULT_BRANCH"), _folder(given.get("CI_PROJECT_DIR"))
    )


def _event(path: str | None) -> Any:
    """Reads GitHub's event file, or gives None. A job in a container may get the variables without the file."""
    try:
        return json.loads(Path(path).read_bytes()) if path else None
    except (OSError, ValueError):
        return None


def _field(event: Any, *names: str) -> str | None:
    for name in names:
        event = event.get(name) if isinstance(event, dict) else None
    return str(event) if event else None


def _folder(path: str | None) -> Path | None:
    return Path(path).resolve() if path else None
