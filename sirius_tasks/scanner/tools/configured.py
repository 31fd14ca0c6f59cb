"""A tool that the operator adds in the scanner's configuration file."""

from sirius_tasks.core.trees import path_matcher
from sirius_tasks.scanner.config import ToolConfig
from sirius_tasks.scanner.scan.trees import Tree
from sirius_tasks.scanner.tools.tool import Tool

# Settings files of well-known tools. A tree could use them to switch rules off or hide files, so no tool gets them.
_TOOL_SETTINGS = (
    *(".*ignore", ".bandit", ".git/", ".semgrep*", ".trivy*", "trivy.y*ml", "trivy-secret.y*ml", ".syft*", ".grype*"),
    *(".gitleaks.toml", "ruff.toml", ".ruff.toml", ".checkov.y*ml", ".snyk", "osv-scanner.toml", ".shellcheckrc"),
)


def configured_tool(name: str, settings: ToolConfig) -> Tool:
    def select(tree: Tree) -> dict[str, str]:
        wanted = path_matcher(settings.files)
        hidden = path_matcher([*_TOOL_SETTINGS, *settings.hide])
        everything = not settings.languages and not settings.files
        return {
            file: file
            for file in tree.files
            if (everything or tree.languages.get(file) in settings.languages or wanted(file)) and not hidden(file)
        }

    # Without this file, Semgrep skips tests/, build/, vendor/ and more.
    own_files = {".semgrepignore": ""} if name.casefold() in ("semgrep", "opengrep") else {}
    return Tool(name, settings, select, own_files=own_files)
