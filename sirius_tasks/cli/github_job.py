"""Shows a scan on its GitHub job's page and beside the lines of the pull request. Neither needs a token of GitHub's."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sirius_tasks.cli.connection import connect
from sirius_tasks.cli.output import in_github_job, note
from sirius_tasks.core.errors import Refused, Unavailable
from sirius_tasks.core.text import first_few, printable, some
from sirius_tasks.schemas.evidence_enums import GateStatus

# GitHub shows ten annotations of each level for a step.
_PER_LEVEL = 10
_GROUPS = 100
_LONGEST_TEXT = 1000
_IN_A_MESSAGE = {ord("%"): "%25", ord("\r"): "%0D", ord("\n"): "%0A"}
_IN_A_PROPERTY = _IN_A_MESSAGE | {ord(":"): "%3A", ord(","): "%2C"}

Document = Mapping[str, Any]


def report(scan: Document) -> None:
    """Does nothing outside GitHub Actions. A failure here leaves the exit code to the gate."""
    if not in_github_job():
        return
    path = f"/v1/scans/{scan['id']}"
    try:
        groups = connect().get(f"{path}/groups", by="fix", counting=True, limit=_GROUPS)
        for line in annotations(scan, groups):
            print(line, flush=True)
        if scan["published_at"] and (file := os.environ.get("GITHUB_STEP_SUMMARY")):
            with connect().stream("GET", f"{path}/export", params={"format": "markdown"}) as answer:
                summary = answer.read()
            with open(file, "ab") as page:
                page.write(b"\n" + summary)
    except (OSError, Refused, Unavailable) as error:
        note(f"The job's summary was not written: {error}")


def annotations(scan: Document, groups: Sequence[Document]) -> Iterator[str]:
    gaps = scan["gate"]["reasons"] if scan["gate"]["status"] == GateStatus.INCOMPLETE else []
    errors = [_command("error", gap, title="The scan is incomplete") for gap in gaps[: _PER_LEVEL // 2]]
    errors += [_annotation("error", group) for group in groups if group["blocking"]]
    yield from errors[:_PER_LEVEL]
    yield from [_annotation("warning", group) for group in groups if not group["blocking"]][:_PER_LEVEL]


def _annotation(level: str, group: Document) -> str:
    title = f"{group['severity'].capitalize()}: {first_few(group['rules'], 3)}"
    count = f"One edit fixes {some(group['findings'], 'finding')}." if group["findings"] > 1 else None
    parts = group["message"][:_LONGEST_TEXT], group.get("lapse"), group["remedy"], count, group["help_url"]
    message = "\n".join(filter(None, parts))
    if group["secret"] and not group["line"]:  # as in an archive or an old commit, so only the name says where
        message = f"{group['name']}: {message}"
    return _command(level, message, file=group["path"], line=group["line"], endLine=group["end_line"], title=title)


def _command(level: str, message: str, **properties: object) -> str:
    given = (f"{name}={printable(str(value)).translate(_IN_A_PROPERTY)}" for name, value in properties.items() if value)
    return f"::{level} {','.join(given)}::{printable(message).translate(_IN_A_MESSAGE)}"
