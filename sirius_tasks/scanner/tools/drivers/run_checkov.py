"""Runs Checkov on the current folder, which has one subfolder per framework, and writes its results to a file.

Checkov silently skips files and documents that it can't read, and one check that crashes ends its whole run.
"""

import copy
import hashlib
import json
import multiprocessing
import os
import re
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from checkov.common.checks.base_check import BaseCheck
from checkov.common.models.enums import CheckResult
from checkov.kubernetes import runner as kubernetes_runner
from checkov.kubernetes.parser import k8_json, k8_yaml
from checkov.kubernetes.parser.validatior import K8sValidator
from checkov.main import Checkov
from checkov.terraform.graph_builder.variable_rendering.safe_eval_functions import SAFE_EVAL_DICT
from checkov.terraform.module_loading.content import ModuleContent
from checkov.terraform.module_loading.loaders.local_path_loader import LocalPathLoader

Failure = tuple[Any, ...]  # path, check, resource, name, link, first and last line, and what the check read

_OFFLINE = ["--skip-download", "--skip-results-upload", "--download-external-modules=false"]
# Marks are comments (checkov:skip=), Kubernetes annotations (checkov.io/skip1) and keys of CloudFormation's Metadata.
_MARK = re.compile(rb"""(checko|bridgecre|corte)[vwx](?=:skip|\.io/skip|["']?\s*:\s*\{?\s*["']?skip)""")
# These only describe a resource. Each counts for a check whose name has the word beside it.
_LABELS = {
    "tags": "tag",
    "tags_all": "tag",
    "Tags": "tag",
    "labels": "label",
    "description": "description",
    "Description": "description",
    "GroupDescription": "description",
}
_CHECKOVS_OWN = re.compile(r"__\w+__$|(?:start|end)_line$")
_EVERYTHING = "*"
_run_check = BaseCheck.run
_load_module = LocalPathLoader._load_module
_graph_result = kubernetes_runner.create_check_result
_crashes: dict[str, str] = {}


class _Watched(dict[str, Any]):
    """A resource's attributes, which notes those that are read."""

    def __init__(self, attributes: dict[str, Any]) -> None:
        super().__init__(attributes)
        self.read: set[object] = set()

    def __getitem__(self, name: str) -> Any:
        self.read.add(name)
        return super().__getitem__(name)

    def __contains__(self, name: object) -> bool:
        self.read.add(name)
        return super().__contains__(name)

    def __iter__(self) -> Iterator[str]:
        self.read.add(_EVERYTHING)
        return super().__iter__()

    def __getattribute__(self, name: str) -> Any:
        if name in ("items", "keys", "values", "copy", "pop", "setdefault"):
            self.read.add(_EVERYTHING)
        return super().__getattribute__(name)

    def get(self, name: str, default: Any = None) -> Any:
        self.read.add(name)
        return super().get(name, default)


def _attributes_read(check: Any, configuration: dict[str, Any], entity_type: str) -> list[str]:
    """Runs a failed check again on a copy, and watches it. Its `evaluated_keys` omit some, such as the protocol."""
    configuration = copy.deepcopy(configuration)
    if isinstance(configuration.get("Properties"), dict):
        watched = configuration["Properties"] = _Watched(configuration["Properties"])
    else:
        watched = configuration = _Watched(configuration)
    try:
        if hasattr(check, "scan_resource_conf"):  # the method around it walks all attributes, for dynamic blocks
            check.scan_resource_conf(configuration)
        else:
            check.scan_entity_conf(configuration, entity_type)
    except Exception:
        return [_EVERYTHING]
    return [_EVERYTHING] if _EVERYTHING in watched.read else list(map(str, watched.read))


def _reading(record: Any, framework: str) -> tuple[str, list[str] | None, list[str]] | None:
    """A digest of the values that a failed check read, their names or None for all, and the names left out."""
    result = record.check_result
    values = result.get("configuration", result.get("entity"))
    if framework == "dockerfile" or not isinstance(values, dict):
        return None
    # A graph check's entity is a vertex with the configuration, or else wrapped in its type and its name.
    values = values.get("config_", values)
    while "configuration" not in result and len(values) == 1 and isinstance(inner := next(iter(values.values())), dict):
        values = inner
    paths = [*(result.get("evaluated_keys") or ()), *result.get("read", ())]
    read = {re.split("[/.]", re.sub("^Properties[/.]", "", str(each)))[0] for each in paths} - {"resource_type", ""}
    read = {name for name in read if not _CHECKOVS_OWN.match(name)}
    whole = not read or _EVERYTHING in read or framework == "kubernetes"  # there, nearly all is under `spec`
    if not whole:
        attributes = values["Properties"] if isinstance(values.get("Properties"), dict) else values
        values = {name: attributes[name] for name in read if name in attributes}
    left_out = [name for name, word in _LABELS.items() if word not in record.check_name.lower() and name not in read]
    text = json.dumps(_plain(values, left_out), sort_keys=True).replace(os.getcwd(), "")
    return hashlib.sha256(text.encode()).hexdigest(), None if whole else sorted(read), left_out


def _plain(value: Any, left_out: list[str]) -> Any:
    if isinstance(value, dict):
        kept = (name for name in value if name not in left_out and not _CHECKOVS_OWN.match(str(name)))
        return {str(name): _plain(value[name], left_out) for name in kept}
    if isinstance(value, list | tuple):
        return [_plain(each, left_out) for each in value]
    return sorted(map(str, value)) if isinstance(value, set) else str(value)


def _guarded_check(
    check: Any, scanned_file: Any, entity_configuration: Any, entity_name: Any, entity_type: Any, skip_info: Any
) -> Any:
    try:
        result = _run_check(check, scanned_file, entity_configuration, entity_name, entity_type, skip_info)
        if result["result"] == CheckResult.FAILED and isinstance(entity_configuration, dict):
            result["evaluated_keys"] = list(result.get("evaluated_keys") or ())
            result["configuration"] = entity_configuration
            result["read"] = _attributes_read(check, entity_configuration, entity_type)
        return result
    except Exception:
        _crashes[str(scanned_file)] = f"crashed the check {check.id}"
        return {"result": CheckResult.UNKNOWN}


def _graph_result_with_entity(check_result: Any, **options: Any) -> Any:
    """Puts the entity back into a graph check's result. Checkov drops it, for Kubernetes only."""
    return _graph_result(check_result, **options) | {"entity": check_result["entity"]}


def _module_in_the_tree(loader: Any, module: Any) -> Any:
    """Loads a module only from inside the tree. Its source may name any folder on this host, such as another scan's."""
    content = _load_module(loader, module)
    return content if Path(content.path()).resolve().is_relative_to(Path.cwd() / "terraform") else ModuleContent(None)


def _run(framework: str) -> tuple[list[Failure], dict[str, str]]:
    """The failed checks, and the reason for each file that was not wholly examined."""
    # Checkov skips the folder that it would download modules into, so name one that no tree has.
    modules = f"--external-modules-download-path=modules-{os.urandom(8).hex()}"
    target = ["--framework", framework, "--directory", os.path.abspath(framework)]
    checkov = Checkov([*_OFFLINE, modules, "--quiet", "--compact", *target])
    checkov.run()
    [runner] = (each for each in checkov.runners if each.check_type == framework)
    [report] = checkov.scan_reports
    failures = [
        (
            *(_alias(it.file_abs_path), it.check_id, it.resource, it.check_name, it.guideline, *it.file_line_range),
            _reading(it, framework),
        )
        for it in report.failed_checks
    ]
    gaps = {_alias(path, framework): reason for path, reason in _crashes.items()}
    read = runner.graph_manager.parser.loaded_files_map if framework == "terraform" else runner.definitions or {}
    expected = [file for file in Path(framework).rglob("*") if file.is_file() and ".tfvars" not in file.suffixes[-2:]]
    unread = set(map(str, expected)) - {_alias(path, framework) for path in read}
    gaps |= dict.fromkeys([*unread, *map(_alias, report.parsing_errors)], "could not be parsed")
    if framework == "kubernetes":
        gaps |= {str(file): reason for file in expected if str(file) not in gaps and (reason := _skipped_object(file))}
    return failures, gaps


def _alias(path: str, framework: str | None = None) -> str:
    """The path from the current folder. Some of Checkov's start at the framework's folder, with a slash."""
    return os.path.relpath(f"{framework}/{path}" if framework and not path.startswith(os.getcwd()) else path)


def _skipped_object(file: Path) -> str | None:
    documents, _ = (k8_json if file.suffix == ".json" else k8_yaml).load(file)
    for number, document in enumerate(documents, 1):
        if isinstance(document, dict) and "kind" in document and not K8sValidator.is_valid_template(document)[0]:
            return f"document {number} is skipped: it lacks apiVersion, or has a name that is no plain text"
    return None


def _in_new_process(framework: str) -> tuple[list[Failure], dict[str, str]]:
    """Checks one framework in a fork. Checkov keeps state between runs, and a fork saves importing it again."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(_run, framework).result()


def _defuse_marks(framework: str) -> int:
    """Misspells every mark, and returns how many there were."""
    marks = 0
    for file in [file for file in Path(framework).rglob("*") if file.is_file()]:
        content, count = _MARK.subn(rb"\1_", file.read_bytes())
        if count:
            file.unlink()  # it is a hard link to the tree's file, which other tools are reading
            file.write_bytes(content)
            marks += count
    return marks


def main() -> None:
    BaseCheck.run = _guarded_check
    LocalPathLoader._load_module = _module_in_the_tree
    kubernetes_runner.create_check_result = _graph_result_with_entity
    SAFE_EVAL_DICT["timestamp"] = lambda: "2000-01-01T00:00:00Z"  # a fixed time gives the same value in each scan
    output: dict[str, Any] = {"failures": [], "marked": [], "gaps": {}, "marks": 0}
    for framework in sorted(os.listdir()):
        failures, gaps = _in_new_process(framework)
        output["failures"] += failures
        output["gaps"] |= gaps
        # Checkov does not run a check that is marked, so only a second run shows which marks hide a failure.
        if marks := _defuse_marks(framework):
            output["marks"] += marks
            unmarked = {each[:3] for each in failures}
            output["marked"] += [each for each in _in_new_process(framework)[0] if each[:3] not in unmarked]
    Path(sys.argv[1]).write_text(json.dumps(output))


if __name__ == "__main__":
    main()
