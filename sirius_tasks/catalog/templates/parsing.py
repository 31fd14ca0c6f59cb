"""Reading and checking one agent template."""

import re
from dataclasses import dataclass

from sirius_tasks.catalog.errors import BadFile, check_id
from sirius_tasks.catalog.templates.yaml_tree import Node, parse_yaml
from sirius_tasks.schemas.storage import SEVERITIES, TEMPLATE_ID

MAX_TEMPLATE_BYTES = 1 << 20
ALL_PLATFORMS = ("linux", "windows", "darwin")


@dataclass(frozen=True)
class Template:
    id: str
    name: str
    severity: str
    version: str
    author: str
    description: str
    tags: list[str]
    platforms: list[str]
    vulnerability_ids: list[str]
    step_type: str


def parse_template(content: bytes) -> Template:
    if len(content) > MAX_TEMPLATE_BYTES:
        raise BadFile("larger than the limit of 1 MB")
    root = _Section(parse_yaml(content), "")
    info, detection = root.section("info"), root.section("detection")

    def described(name: str) -> _Section:
        """Older templates describe themselves at the top level."""
        return root if root.has(name) and not info.has(name) else info

    template_id = check_id(TEMPLATE_ID, root.required("id"), root.line("id"))
    name = described("name").required("name")
    described("severity").required("severity")
    severity = described("severity").choice("severity", SEVERITIES)
    detection.choice("logic", ("all", "any"))
    steps = _steps(detection)
    advisories = [each for each in info.texts("vulnerability_id") if not each.upper().startswith("CWE-")]
    platforms = [platform.lower() for step in steps for platform in step.texts("platforms")]
    return Template(
        id=template_id,
        name=name,
        severity=severity,
        version=described("version").text("version") or "1.0.0",
        author=", ".join(described("author").texts("author")),
        description=described("description").text("description"),
        tags=described("tags").texts("tags"),
        platforms=list(dict.fromkeys(platforms or ALL_PLATFORMS)),
        vulnerability_ids=list(dict.fromkeys(info.texts("cve") + advisories)),
        step_type=steps[0].text("type"),
    )


def apparent_id(content: bytes) -> str | None:
    """Finds the id without parsing, so that a broken file's stored version is kept even if the file has moved."""
    match = re.search(rb"""(?m)^(?:\xef\xbb\xbf)?id: *["']?([\w.+@-]+)""", content)
    return match and match[1].decode()


def _steps(detection: "_Section") -> list["_Section"]:
    listed = detection.get("steps").value
    if not isinstance(listed, list) or not listed:
        raise BadFile("detection.steps must list one or more steps", detection.line("steps"))
    steps = [_Section(node, f"detection.steps[{index}].") for index, node in enumerate(listed)]
    for step in steps:
        step.required("type")
        weight = step.text("weight")
        if weight and not _is_weight(weight):
            raise BadFile(f'weight "{weight[:80]}" is not a number from 0 to 1', step.line("weight"))
    return steps


def _is_weight(text: str) -> bool:
    try:
        return 0 <= float(text) <= 1
    except ValueError:
        return False


class _Section:
    """A mapping whose faults are reported by field and line."""

    def __init__(self, node: Node, prefix: str) -> None:
        if not isinstance(node.value, dict | None):
            raise BadFile(f"{prefix.rstrip('.') or 'a template'} must be a mapping of fields", node.line)
        self.fields, self.prefix, self.absent = node.value or {}, prefix, Node(None, node.line)

    def get(self, name: str) -> Node:
        return self.fields.get(name, self.absent)

    def has(self, name: str) -> bool:
        return bool(self.get(name).value)

    def line(self, name: str) -> int:
        return self.get(name).line

    def section(self, name: str) -> "_Section":
        return _Section(self.get(name), f"{self.prefix}{name}.")

    def text(self, name: str) -> str:
        value = self.get(name).value
        if not isinstance(value, str | None):
            raise BadFile(f"{self.prefix}{name} must be text", self.line(name))
        return value or ""

    def required(self, name: str) -> str:
        if not self.text(name).strip():
            raise BadFile(f"{self.prefix}{name} is missing", self.line(name))
        return self.text(name)

    def choice(self, name: str, choices: tuple[str, ...]) -> str:
        value = self.text(name)
        if value and value.lower() not in choices:
            raise BadFile(f'{name} "{value[:80]}" is not one of {", ".join(choices)}', self.line(name))
        return value.lower()

    def texts(self, name: str) -> list[str]:
        node = self.get(name)
        values = [item.value for item in (node.value if isinstance(node.value, list) else [node])]
        if not all(isinstance(value, str | None) for value in values):
            raise BadFile(f"{self.prefix}{name} must be a list of texts", node.line)
        return [value for value in values if isinstance(value, str) and value]
