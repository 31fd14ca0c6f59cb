"""Runs one tool on its view of the tree, within its limits, and reads what it wrote."""

import errno
import importlib.metadata
import os
import re
import shutil
import signal
import sysconfig
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from sirius_tasks.core.errors import Refused
from sirius_tasks.core.text import storable
from sirius_tasks.core.trees import MAX_REPORT_BYTES
from sirius_tasks.scanner.config import Config
from sirius_tasks.scanner.scan.results import Gap, ToolResult
from sirius_tasks.scanner.scan.trees import Tree
from sirius_tasks.scanner.tools.builtin import Tool
from sirius_tasks.scanner.tools.tool_workdir import ToolWorkdir

# The limits are set by a shell, because Python cannot run code between fork and exec beside other threads.
_LIMITED = 'ulimit -c 0; ulimit -d "$1"; ulimit -f "$2"; shift 2; exec "$@"'
_LEAST_FREE_BYTES = 64 << 10


@dataclass(frozen=True)
class Execution:
    view: ToolWorkdir
    output: Path
    log: Path
    failure: str | None
    unread: list[Gap]  # files that could not be given to the tool


def find_program(tool: Tool) -> str | None:
    return shutil.which(tool.settings.command[0], path=_search_path())


def execute(tool: Tool, program: str, tree: Tree, aliases: dict[str, str], folder: Path, config: Config) -> Execution:
    view = ToolWorkdir(folder / "tree", tree.files, aliases)
    if tool.name.casefold() in ("semgrep", "opengrep"):
        # Where a tree has no such file, Semgrep passes over tests/, build/, vendor/ and more.
        (view.folder / ".semgrepignore").touch()
    output, log, home, given = folder / "output", folder / "log", folder / "home", folder / "input"
    home.mkdir()
    unread = _write_input(tool, {name: tree.files[name] for name in aliases.values()}, given)
    cache = os.path.join(config.cache, tool.name)
    arguments = [part.replace("{output}", str(output)).replace("{cache}", cache) for part in tool.settings.command[1:]]
    writes_file = any("{output}" in part for part in tool.settings.command)
    environment = {
        "PATH": _search_path(),
        "HOME": str(home),
        "TMPDIR": str(home),
        "LANG": "C.UTF-8",
        "PYTHONUTF8": "1",
        "PYTHONSAFEPATH": "1",  # or `python -m tool` would import the tree's modules
        "GIT_CEILING_DIRECTORIES": str(folder),
        **tool.settings.environment,
    }
    limits = [str(config.memory_mib << 10), str(MAX_REPORT_BYTES // 512 + 1)]
    with open(given, "rb") as stdin, open(log, "ab") as stderr, open(log if writes_file else output, "ab") as stdout:
        process = psutil.Popen(
            ["/bin/sh", "-c", _LIMITED, "sh", *limits, program, *arguments],
            cwd=view.folder,
            env=environment,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
        )
    failure = _wait(process, tool, config)
    # A tool that could not write may have passed over files without saying so. That is no outcome of the scan.
    if shutil.disk_usage(folder).free < _LEAST_FREE_BYTES:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    return Execution(view, output, log, failure, unread)


def read_output(tool: Tool, execution: Execution, reading: ToolResult) -> None:
    """Keeps what even a failed tool found. Its log is never passed on: it quotes the files."""
    reading.view = execution.view
    reading.gaps += execution.unread

    def begin(_name: str, version: str | None) -> ToolResult:
        reading.version = reading.version or version
        return reading

    failure = execution.failure
    try:
        tool.read(execution.output, begin)
    except FileNotFoundError:
        failure = failure or "wrote no report"
    except Refused as refusal:
        if refusal.code == "too_large":
            raise Refused(f"{tool.name}: {refusal.detail}", code=refusal.code) from None
        failure = failure or f"wrote a report that cannot be read: {refusal.detail}"
    if tool.finish:
        tool.finish(execution.log.read_text(errors="replace"), reading)
    if failure:
        reading.outcome = "failed"
        reading.add_gap(failure)


def installed_version(tool: Tool) -> str | None:
    with suppress(importlib.metadata.PackageNotFoundError):
        return importlib.metadata.version(tool.package) if tool.package else None
    return None


def count_marks(tool: Tool, files: list[Path]) -> int:
    if not tool.settings.inline_mark:
        return 0
    mark = re.compile(tool.settings.inline_mark.encode())
    return sum(len(mark.findall(file.read_bytes())) for file in files)


def _write_input(tool: Tool, files: dict[str, Path], target: Path) -> list[Gap]:
    unread = []
    with open(target, "w", encoding="utf-8") as joined:
        if tool.as_input:
            for name, file in files.items():
                try:
                    joined.write(f"{tool.as_input(file)}\n\n")
                except ValueError as error:
                    unread.append(Gap(str(error), storable(name)))
    return unread


def _search_path() -> str:
    # A relative entry would find programs in the tree.
    folders = [sysconfig.get_path("scripts"), *os.environ.get("PATH", os.defpath).split(os.pathsep)]
    return os.pathsep.join(filter(os.path.isabs, folders))


def _wait(process: psutil.Popen, tool: Tool, config: Config) -> str | None:
    try:
        status = process.wait(config.timeout_seconds)
    except psutil.TimeoutExpired:
        for each in [*process.children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                each.kill()
        process.wait()
        return f"was stopped at its time limit of {config.timeout_seconds} s"
    if status in tool.settings.exit_codes:
        return None
    if status and status < 0:
        return f"crashed: {signal.strsignal(-status)} (its memory limit is {config.memory_mib} MiB)"
    return f"failed with exit code {status}"
