"""A finding's place in the scanned tree, for the formats that point at a line of a checkout."""

from typing import TypeVar

from msgspec.structs import replace

from sirius_tasks.evidence.findings.listing import FindingView
from sirius_tasks.schemas.history import NOT_IN_TREE

View = TypeVar("View", bound=FindingView)


def placed_in_tree(finding: View) -> View:
    """Moves a secret in an archive to that file, and takes the place from one that only a commit has.

    The message then says where it was found.
    """
    if not (finding.archive or (finding.commit and finding.message.endswith(NOT_IN_TREE))):
        return finding
    how = "Once unpacked, it is" if finding.archive else "It was"
    message = f"{finding.message} {how} at {place_of(finding)}."
    return replace(finding, path=finding.archive, line=None, end_line=None, column=None, message=message)


def place_of(finding: FindingView) -> str:
    return ":".join(str(part) for part in (finding.path, finding.line) if part)
