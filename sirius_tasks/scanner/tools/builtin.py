"""What a tool is, and the four that come with the server."""

import posixpath
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from sirius_tasks.core.trees import path_matcher
from sirius_tasks.scanner.config import ToolConfig
from sirius_tasks.scanner.formats import read_report
from sirius_tasks.scanner.formats.bandit import read_bandit
from sirius_tasks.scanner.scan.results import Begin, ToolResult
from sirius_tasks.scanner.scan.trees import Tree
from sirius_tasks.scanner.tools.manifests import as_requirements, is_manifest

SECRET_SCANNERS = re.compile(r"(?i)kingfisher|gitleaks|betterleaks|trufflehog")

# Files with which a tree could switch a tool's rules off, or hide files from it.
_TOOL_SETTINGS = (
    *(".*ignore", ".bandit", ".git/", ".semgrep*", ".trivy*", "trivy.y*ml", "trivy-secret.y*ml", ".syft*", ".grype*"),
    *(".gitleaks.toml", "ruff.toml", ".ruff.toml", ".checkov.y*ml", ".snyk", "osv-scanner.toml", ".shellcheckrc"),
)
_WORKFLOW = re.compile(r"(?i)/(?:\.github|sources)/workflows/[^/]+\.ya?ml$")
_ACTION = re.compile(r"(?i)(?:^|/)action\.ya?ml$")
_RUNS_KEY = re.compile(rb"""\bruns["']?\s*:""")
_NOT_A_COMMENT = re.compile(rb"(?:^|[\r\n])[ \t]*+(?!---\s*$|---[\r\n])[^\s#]")
# Kingfisher's built-in rules pass over these without a word, and over folders such as node_modules and vendor.
_KINGFISHER_SKIPS = re.compile(
    r"(?i)leaks\.toml|lock|shrinkwrap|^go\.|^gradlew|^mvnw|^modules\.txt|node_modules|bower_comp|javascript\.json"
    r"|verification-metadata|refactorlog|^\.git$|(?:angular|bootstrap|jquery|plotly|swagger).*\.js"
    r"|\.(?:bmp|gif|jpe?g|png|svg|tiff?|eot|[ot]tf|woff2?|gem|gltf|socket|vsidx|v2|w?suo|dll|pdb|exe|dist-info)$"
)


@dataclass(frozen=True)
class Tool:
    name: str
    settings: ToolConfig
    # The files to examine, by the names that the tool is to see.
    select: Callable[[Tree], dict[str, str]]
    read: Callable[[Path, Begin], None] = read_report
    package: str | None = None  # whose version is the tool's
    as_input: Callable[[Path], str] | None = None  # what each file adds to its standard input
    finish: Callable[[str, ToolResult], None] | None = None  # gets the tool's log, once its output has been read


def all_tools(configured: dict[str, ToolConfig]) -> dict[str, Tool]:
    """By name in lower case. A configured tool replaces the built-in one of its name."""
    tools = {tool.name: tool for tool in _BUILT_IN}
    tools |= {name.casefold(): _configured(name, settings) for name, settings in configured.items()}
    return {name: tool for name, tool in tools.items() if tool.settings.enabled}


def _configured(name: str, settings: ToolConfig) -> Tool:
    def select(tree: Tree) -> dict[str, str]:
        wanted = path_matcher(settings.files)
        hidden = path_matcher([*_TOOL_SETTINGS, *settings.hide])
        everything = not settings.languages and not settings.files
        return {
            file: file
            for file in tree.files
            if (everything or tree.languages.get(file) in settings.languages or wanted(file)) and not hidden(file)
        }

    return Tool(name, settings, select)


def _numbered(names: Iterable[str], alias: str) -> dict[str, str]:
    """Under a number, a file meets none of a tool's default exclusions, and no name is too odd for its output."""
    return {alias.format(number): name for number, name in enumerate(names)}


def _python_files(tree: Tree) -> dict[str, str]:
    return _numbered((name for name, language in tree.languages.items() if language == "python"), "file{}.py")


def _check_bandit_log(log: str, reading: ToolResult) -> None:
    for test, alias in dict.fromkeys(re.findall(r"internal error running: (\w+) on file (\S+) at line", log)):
        reading.add_gap(f"crashed the check {test}", alias)


def _all_files(tree: Tree) -> dict[str, str]:
    """Some of Kingfisher's rules go by a file's own name, so only its folder becomes a number."""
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


def _describe_secrets(_log: str, reading: ToolResult) -> None:
    """Kingfisher's message only repeats rule and path. What it found is in the rule's description."""
    findings = reading.collection.findings
    for finding in findings[len(findings) - reading.findings :]:
        finding.message, finding.help = finding.help or finding.message, None


def _workflows(tree: Tree) -> dict[str, str]:
    # The whole path counts, because the tree may be the folder .github or workflows itself.
    # A workflow that is commented out has nothing to examine, but zizmor would call it invalid.
    workflows = (
        name
        for name, file in tree.files.items()
        if _WORKFLOW.search(file.as_posix()) and _NOT_A_COMMENT.search(file.read_bytes())
    )
    aliases = _numbered(workflows, ".github/workflows/{}.yml")
    taken = set(aliases.values())
    # Other systems have an action.yml too.
    actions = (
        name for name, file in tree.files.items() if _ACTION.search(name) and _RUNS_KEY.search(file.read_bytes())
    )
    return aliases | _numbered((name for name in actions if name not in taken), "action{}/action.yml")


def _check_zizmor_log(log: str, reading: ToolResult) -> None:
    """zizmor only warns of a file that it cannot read, unless it is told to give up on all of them."""
    completed = set(re.findall(r"completed (?:\./)?(\S+)", log))
    for alias in sorted(reading.view.names.keys() - completed) if reading.view else ():
        reading.add_gap("is not a valid workflow or action", alias)


def _manifests(tree: Tree) -> dict[str, str]:
    return _numbered(filter(is_manifest, tree.files), "{}.txt")


_BUILT_IN = (
    Tool(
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
        finish=_check_bandit_log,
    ),
    Tool(
        "kingfisher",
        ToolConfig(
            command=[
                # Without the first two flags it sends each secret that it finds to that secret's provider.
                *("kingfisher", "scan", ".", "--no-validate", "--no-update-check", "--format", "sarif", "--no-dedup"),
                *("--git-history", "none", "--max-file-size", "0", "--rule-cache-dir", "{cache}"),
            ],
            exit_codes=[0, 200],
            secrets=True,
            inline_mark=r"(?i)kingfisher:ignore",
        ),
        _all_files,
        package="kingfisher-bin",
        finish=_describe_secrets,
    ),
    Tool(
        "zizmor",
        ToolConfig(
            command=["zizmor", "--offline", "--no-config", "--collect=all", "--color=never", "--format=sarif", "."],
            inline_mark=r"#\s*zizmor:\s*ignore\b",
        ),
        _workflows,
        package="zizmor",
        finish=_check_zizmor_log,
    ),
    Tool(
        "cyclonedx-bom",
        # Given a file by name, it would follow "-r /any/path" out of the tree.
        ToolConfig(command=["cyclonedx-py", "requirements", "-", "--of", "JSON", "--no-validate"]),
        _manifests,
        package="cyclonedx-bom",
        as_input=as_requirements,
    ),
)
