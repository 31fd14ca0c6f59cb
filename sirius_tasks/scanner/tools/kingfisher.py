"""Kingfisher, which looks for secrets in every file."""

import posixpath
import re

from sirius_tasks.scanner.config import ToolConfig
from sirius_tasks.scanner.scan.nested_archives import too_deep
from sirius_tasks.scanner.scan.results import ToolResult
from sirius_tasks.scanner.scan.trees import Tree
from sirius_tasks.scanner.tools.tool import Tool

_ARCHIVE_DEPTH = 2
# Kingfisher silently skips files with these names, and folders such as node_modules and vendor.
_KINGFISHER_SKIPS = re.compile(
    r"(?i)leaks\.toml|lock|shrinkwrap|^go\.|^gradlew|^mvnw|^modules\.txt|node_modules|bower_comp|javascript\.json"
    r"|verification-metadata|refactorlog|^\.git$|(?:angular|bootstrap|jquery|plotly|swagger).*\.js"
    r"|\.(?:bmp|gif|jpe?g|png|svg|tiff?|eot|[ot]tf|woff2?|gem|gltf|socket|vsidx|v2|w?suo|dll|pdb|exe|dist-info)$"
)


def _all_files(tree: Tree) -> dict[str, str]:
    """Numbers the folders, so that none is skipped. Files keep their names where they can: some rules match on them."""
    aliases: dict[str, str] = {}
    folders: dict[str, int] = {}
    for number, name in enumerate(tree.files):
        folder, base = posixpath.split(name)
        if _KINGFISHER_SKIPS.search(base) or not re.fullmatch(r"[\w.-]+", base, re.ASCII):
            suffix = "".join(re.findall(r"(?:\.[A-Za-z0-9]{1,8}){1,2}$", base))
            aliases[f"renamed/{number}{'.txt' if _KINGFISHER_SKIPS.search(suffix) else suffix}"] = name
        else:
            aliases[f"{folders.setdefault(folder, len(folders))}/{base}"] = name
    return aliases


def _finish(_log: str, result: ToolResult) -> None:
    _describe_secrets(result)
    for alias in result.workdir.names if result.workdir else ():
        if result.workdir and (nested := too_deep(alias, result.workdir.folder / alias, _ARCHIVE_DEPTH)):
            reason = f"holds {nested.removeprefix(f'{alias}!')}, which is more than {_ARCHIVE_DEPTH} archives deep"
            result.add_gap(reason, alias, fix="Unpack the archive")


def _describe_secrets(result: ToolResult) -> None:
    """Uses the rule's description as the message, because Kingfisher's own message only repeats rule and path."""
    findings = result.collection.findings
    for finding in findings[len(findings) - result.findings :]:
        finding.message, finding.help = finding.help or finding.message, None


TOOL = Tool(
    "kingfisher",
    ToolConfig(
        command=[
            # Without the first two flags it sends each secret that it finds to that secret's provider.
            *("kingfisher", "scan", ".", "--no-validate", "--no-update-check", "--format", "sarif", "--no-dedup"),
            *("--git-history", "none", "--max-file-size", "0", "--rule-cache-dir", "{cache}"),
            f"--extraction-depth={_ARCHIVE_DEPTH}",
        ],
        exit_codes=[0, 200],
        secrets=True,
        inline_mark=r"(?i)kingfisher:ignore",
    ),
    _all_files,
    package="kingfisher-bin",
    finish=_finish,
)
