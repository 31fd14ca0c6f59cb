"""Bandit, which examines Python code."""

import re

from sirius_tasks.scanner.config import ToolConfig
from sirius_tasks.scanner.formats.bandit import read_bandit
from sirius_tasks.scanner.scan.results import ToolResult
from sirius_tasks.scanner.scan.trees import Tree
from sirius_tasks.scanner.tools.tool import Tool, numbered


def _python_files(tree: Tree) -> dict[str, str]:
    return numbered((name for name, language in tree.languages.items() if language == "python"), "file{}.py")


def _report_crashed_checks(log: str, result: ToolResult) -> None:
    for test, alias in dict.fromkeys(re.findall(r"internal error running: (\w+) on file (\S+) at line", log)):
        result.add_gap(f"crashed the check {test}", alias)


TOOL = Tool(
    "bandit",
    ToolConfig(
        command=["bandit", "--recursive", ".", "--quiet", "--format", "json", "--output", "{output}"],
        languages=["python"],
        exit_codes=[0, 1],
        inline_mark=r"#\s*nosec\b",
    ),
    _python_files,
    read=read_bandit,
    package="bandit",
    finish=_report_crashed_checks,
)
