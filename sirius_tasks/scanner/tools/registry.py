"""The list of tools. To add one, write a module beside this one that defines `TOOL`, and add it to `BUILT_IN`."""

from sirius_tasks.scanner.config import ToolConfig
from sirius_tasks.scanner.tools import bandit, dependencies, kingfisher, zizmor
from sirius_tasks.scanner.tools.configured import configured_tool
from sirius_tasks.scanner.tools.tool import Tool

BUILT_IN = (bandit.TOOL, kingfisher.TOOL, zizmor.TOOL, dependencies.SBOM_TOOL, dependencies.ADVISORIES_TOOL)


def all_tools(configured: dict[str, ToolConfig]) -> dict[str, Tool]:
    """The enabled tools, by name in lower case. A configured tool replaces the built-in one of its name."""
    tools = {tool.name: tool for tool in BUILT_IN}
    tools |= {name.casefold(): configured_tool(name, settings) for name, settings in configured.items()}
    return {name: tool for name, tool in tools.items() if tool.settings.enabled}
