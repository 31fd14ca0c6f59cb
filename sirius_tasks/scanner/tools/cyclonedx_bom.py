"""cyclonedx-bom, which turns Python's dependency files into the scan's SBOM."""

from sirius_tasks.scanner.config import ToolConfig
from sirius_tasks.scanner.scan.trees import Tree
from sirius_tasks.scanner.tools.manifests import as_requirements, is_manifest
from sirius_tasks.scanner.tools.tool import Tool, numbered


def _manifests(tree: Tree) -> dict[str, str]:
    return numbered(filter(is_manifest, tree.files), "{}.txt")


TOOL = Tool(
    "cyclonedx-bom",
    # It reads standard input. Given a file name, it would follow "-r /any/path" out of the tree.
    ToolConfig(command=["cyclonedx-py", "requirements", "-", "--of", "JSON", "--no-validate"]),
    _manifests,
    package="cyclonedx-bom",
    as_input=as_requirements,
)
