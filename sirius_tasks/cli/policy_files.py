"""Reads a policy from a YAML or JSON file."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml
from marshmallow import ValidationError

from sirius_tasks.core.errors import Refused, describe_invalid
from sirius_tasks.schemas.evidence import PolicySchema

MAX_FILE_BYTES = 1 << 20


def read_policy(file: Path) -> dict[str, Any]:
    """Takes what `policy show --json` prints, too."""
    if file.stat().st_size > MAX_FILE_BYTES:
        raise Refused(f"{file}: a policy may have 1 MiB.", code="too_large")
    try:
        with open(file, "rb") as stream:
            is_json = file.suffix.lower() == ".json"
            document = json.load(stream, object_pairs_hook=_unique) if is_json else yaml.load(stream, _Loader)
        if not isinstance(document, dict):
            raise ValueError("it holds no mapping of settings, such as limits or exclusions")
        settings = {name: value for name, value in document.items() if name not in ("project", "revision")}
        return dict(PolicySchema().dump(PolicySchema().load(settings)))
    except ValidationError as error:
        raise Refused(f"{file}: {describe_invalid(error)}") from None
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        raise Refused(f"{file}: {' '.join(str(error).split())}.") from None


def _unique(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Refuses a repeated key. The YAML and JSON parsers would keep the last one, and silently drop a limit."""
    mapping: dict[str, Any] = {}
    for name, value in pairs:
        if name in mapping:
            raise ValueError(f"{name} is set twice. Keep one")
        mapping[name] = value
    return mapping


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        if isinstance(node, yaml.MappingNode):
            _unique((str(key.value), value) for key, value in node.value)
        return super().construct_mapping(node, deep)
