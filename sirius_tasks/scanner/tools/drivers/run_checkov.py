"""Runs Checkov on the current folder, which has one subfolder per framework, and writes its results to a file.

Checkov silently skips files and documents that it can't read, and one check that crashes ends its whole run.
"""

import json
import multiprocessing
import os
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from checkov.common.checks.base_check import BaseCheck
from checkov.common.models.enums import CheckResult
from checkov.kubernetes.parser import k8_json, k8_yaml
from checkov.kubernetes.parser.validatior import K8sValidator
from checkov.main import Checkov
from checkov.terraform.module_loading.content import ModuleContent
from checkov.terraform.module_loading.loaders.local_path_loader import LocalPathLoader

Failure = tuple[Any, ...]  # path, check, resource, name, link, first and last line

_OFFLINE = ["--skip-download", "--skip-results-upload", "--download-external-modules=false"]
# Marks are comments (checkov:skip=), Kubernetes annotations (checkov.io/skip1) and keys of CloudFormation's Metadata.
_MARK = re.compile(rb"""(checko|bridgecre|corte)[vwx](?=:skip|\.io/skip|["']?\s*:\s*\{?\s*["']?skip)""")
_run_check = BaseCheck.run
_load_module = LocalPathLoader._load_module
_crashes: dict[str, str] = {}


def _guarded_check(check: Any, scanned_file: Any, *arguments: Any, **options: Any) -> Any:
    try:
        return _run_check(check, scanned_file, *arguments, **options)
    except Exception:
        _crashes[str(scanned_file)] = f"crashed the check {check.id}"
        return {"result": CheckResult.UNKNOWN}


def _module_in_the_tree(loader: Any, module: Any) -> Any:
    """A module's source may name any folder on this host, such as another scan's. Only the tree's own are read."""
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
        (_alias(it.file_abs_path), it.check_id, it.resource, it.check_name, it.guideline, *it.file_line_range)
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
    """Checkov keeps state between runs. A fork starts clean, and saves importing it again."""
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
