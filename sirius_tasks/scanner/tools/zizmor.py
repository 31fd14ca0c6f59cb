"""zizmor, which examines GitHub workflows and actions."""

import re

from sirius_tasks.scanner.config import ToolConfig
from sirius_tasks.scanner.scan.results import ToolResult
from sirius_tasks.scanner.scan.trees import Tree
from sirius_tasks.scanner.tools.tool import Tool, numbered

_WORKFLOW = re.compile(r"(?i)/(?:\.github|sources)/workflows/[^/]+\.ya?ml$")
_ACTION = re.compile(r"(?i)(?:^|/)action\.ya?ml$")
_RUNS_KEY = re.compile(rb"""\bruns["']?\s*:""")
_NOT_A_COMMENT = re.compile(rb"(?:^|[\r\n])[ \t]*+(?!---\s*$|---[\r\n])[^\s#]")


def _workflows(tree: Tree) -> dict[str, str]:
    # Match the absolute path, because the tree may be the folder .github or workflows itself.
    # A workflow that is commented out has nothing to examine, but zizmor would call it invalid.
    workflows = (
        name
        for name, file in tree.files.items()
        if _WORKFLOW.search(file.as_posix()) and _NOT_A_COMMENT.search(file.read_bytes())
    )
    aliases = numbered(workflows, ".github/workflows/{}.yml")
    taken = set(aliases.values())
    # Other systems have an action.yml too. A GitHub action has the key `runs`.
    actions = (
        name for name, file in tree.files.items() if _ACTION.search(name) and _RUNS_KEY.search(file.read_bytes())
    )
    return aliases | numbered((name for name in actions if name not in taken), "action{}/action.yml")


def _report_skipped_files(log: str, result: ToolResult) -> None:
    """Adds a gap for each file that the log does not list as completed. zizmor only warns about an invalid file."""
    completed = set(re.findall(r"completed (?:\./)?(\S+)", log))
    for alias in sorted(result.workdir.names.keys() - completed) if result.workdir else ():
        result.add_gap("is not a valid workflow or action", alias)


TOOL = Tool(
    "zizmor",
    ToolConfig(
        command=["zizmor", "--offline", "--no-config", "--collect=all", "--color=never", "--format=sarif", "."],
        inline_mark=r"#\s*zizmor:\s*ignore\b",
    ),
    _workflows,
    package="zizmor",
    reads_files_alone=True,
    finish=_report_skipped_files,
    # zizmor fails if none of its inputs is valid. With this one, each invalid file is a gap that a policy can skip.
    own_files={"valid/action.yml": "name: valid\ndescription: valid\nruns: {using: node24, main: index.js}\n"},
)
