"""Runs one tool in its work folder, with limits on time and memory, and reads its output."""

import errno
import importlib.metadata
import os
import re
import shutil
import signal
import subprocess
import sysconfig
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from sirius_tasks.core.errors import Refused
from sirius_tasks.core.text import storable
from sirius_tasks.core.trees import MAX_REPORT_BYTES
from sirius_tasks.scanner.config import Config
from sirius_tasks.scanner.scan.results import ToolResult
from sirius_tasks.scanner.scan.trees import Tree
from sirius_tasks.scanner.tools.tool import Tool
from sirius_tasks.scanner.tools.tool_workdir import ToolWorkdir
from sirius_tasks.schemas.languages import GLUE

# The limits are set by a shell, because Python cannot run code between fork and exec beside other threads.
_LIMITED = 'ulimit -c 0; ulimit -d "$1"; ulimit -f "$2"; shift 2; exec "$@"'
_LEAST_FREE_BYTES = 64 << 10


@dataclass(frozen=True)
class Execution:
    workdir: ToolWorkdir
    output: Path
    log: Path
    failure: str | None


def find_program(tool: Tool) -> str | None:
    return shutil.which(tool.settings.command[0], path=_search_path(tool))


def assign_files(tool: Tool, tree: Tree, aliases: dict[str, str], result: ToolResult) -> None:
    """Records in `result` which files the tool gets, and which of them it covers."""
    result.given_files = [name for name in dict.fromkeys(aliases.values()) if name in tree.files]
    result.files, result.analysed_files, result.code_files = len(result.given_files), [], set()
    for name in () if tool.settings.secrets else result.given_files:
        language = tree.languages.get(name)
        if language and language in tool.settings.languages and tool.reads(name, language):
            result.analysed_files.append(name)
            if language not in GLUE:
                result.code_files.add(storable(name))


def execute(tool: Tool, program: str, tree: Tree, aliases: dict[str, str], folder: Path, config: Config) -> Execution:
    workdir = ToolWorkdir(folder / "tree", tree.files, aliases)
    for alias, name in aliases.items() if tool.convert else ():
        content = tree.files[name].read_bytes()
        if tool.convert and (converted := tool.convert(alias, name, content)) != content:
            (workdir.folder / alias).unlink()  # it is a hard link to the tree's file
            (workdir.folder / alias).write_bytes(converted)
    given = {alias: workdir.folder / alias for alias in aliases}
    for name, text in {**tool.own_files, **tool.narrow(given)}.items():
        (workdir.folder / name).parent.mkdir(exist_ok=True)
        (workdir.folder / name).write_text(text)
    output, log, home = folder / "output", folder / "log", folder / "home"
    home.mkdir()
    cache = os.path.join(config.cache, tool.name)
    arguments = [part.replace("{output}", str(output)).replace("{cache}", cache) for part in tool.settings.command[1:]]
    writes_file = any("{output}" in part for part in tool.settings.command)
    environment = {
        "PATH": _search_path(tool),
        "HOME": str(home),
        "TMPDIR": str(home),
        "LANG": "C.UTF-8",
        "PYTHONUTF8": "1",
        "PYTHONSAFEPATH": "1",  # keeps `python -m tool` from importing the tree's modules
        "GIT_CEILING_DIRECTORIES": str(folder),
        **tool.settings.environment,
    }
    limits = [str(config.memory_mib << 10), str(MAX_REPORT_BYTES // 512 + 1)]
    with (
        open(log, "ab") as stderr,
        open(log if writes_file else output, "ab") as stdout,
    ):
        process = psutil.Popen(
            ["/bin/sh", "-c", _LIMITED, "sh", *limits, program, *arguments],
            cwd=workdir.folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
        )
    failure = _wait(process, tool, config)
    # On a full disk a tool may silently skip files. Raise, so that the scan is run again when there is room.
    if shutil.disk_usage(folder).free < _LEAST_FREE_BYTES:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    return Execution(workdir, output, log, failure)


def read_output(tool: Tool, execution: Execution, result: ToolResult) -> None:
    """Reads the tool's output into `result`, even if it failed. Its log is never passed on: it may quote secrets."""
    result.workdir = execution.workdir

    def begin(_name: str, version: str | None) -> ToolResult:
        result.version = result.version or version
        return result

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
        tool.finish(execution.log.read_text(errors="replace"), result)
    if failure:
        result.outcome = "failed"
        too_slow = "Raise timeout_seconds in the scanner's configuration" if "time limit" in failure else None
        result.add_gap(failure, fix=too_slow)


def installed_version(tool: Tool) -> str | None:
    with suppress(importlib.metadata.PackageNotFoundError):
        return importlib.metadata.version(tool.package) if tool.package else tool.version
    return None


def count_marks(tool: Tool, file: Path) -> int:
    return len(re.findall(tool.settings.inline_mark.encode(), file.read_bytes())) if tool.settings.inline_mark else 0


def _search_path(tool: Tool) -> str:
    # Leave out relative entries of PATH: they would find programs in the scanned tree.
    folders = [
        str(tool.programs or sysconfig.get_path("scripts")),
        *os.environ.get("PATH", os.defpath).split(os.pathsep),
    ]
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
