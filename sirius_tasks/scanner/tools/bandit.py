"""Bandit, which examines Python code."""

import re

from sirius_tasks.scanner.config import ToolConfig
from sirius_tasks.scanner.formats.bandit import read_bandit
from sirius_tasks.scanner.scan.python_syntax import newer_python_needed
from sirius_tasks.scanner.scan.results import ToolResult
from sirius_tasks.scanner.scan.trees import Tree
from sirius_tasks.scanner.tools.tool import Tool, numbered


def _python_files(tree: Tree) -> dict[str, str]:
    return numbered((name for name, language in tree.languages.items() if language == "python"), "file{}.py")


def _finish(log: str, result: ToolResult) -> None:
    _explain_newer_syntax(result)
    _report_crashed_checks(log, result)


def _explain_newer_syntax(result: ToolResult) -> None:
    if not result.workdir:
        return
    files = {name: result.workdir.folder / alias for alias, name in result.workdir.names.items()}
    unparsed = {files[gap.path]: number for number, gap in enumerate(result.gaps) if gap.path in files}
    for file, version in newer_python_needed(list(unparsed)).items():
        gap = result.gaps[unparsed[file]]
        fix = f"The scanner needs a newer Python: install and run it with Python {version} or later"
        result.gaps[unparsed[file]] = gap._replace(reason=f"{gap.reason}: it uses syntax of Python {version}", fix=fix)


def _report_crashed_checks(log: str, result: ToolResult) -> None:
    for test, alias in dict.fromkeys(re.findall(r"internal error running: (\w+) on file (\S+) at line", log)):
        result.add_gap(f"crashed the check {test}", alias)


TOOL = Tool(
    "bandit",
    ToolConfig(
        command=["bandit", "--recursive", ".", "--quiet", "--format", "json", "--output", "{output}"],
        languages=["python"],
        exit_codes=[0, 1],
        inline_mark=r"#\s*nosec",
    ),
    _python_files,
    read=read_bandit,
    package="bandit",
    reads_files_alone=True,
    finish=_finish,
)
