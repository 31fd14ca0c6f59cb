"""Runs a scan's tools side by side, each on the files that it must examine, and reads their output in turn."""

import os
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sirius_tasks.scanner.config import Config
from sirius_tasks.scanner.scan.history import History
from sirius_tasks.scanner.scan.marks import add_marked_results
from sirius_tasks.scanner.scan.results import ToolResult
from sirius_tasks.scanner.scan.reuse import Reuse
from sirius_tasks.scanner.scan.trees import Tree
from sirius_tasks.scanner.scan.unpacking import name_archives, unpack
from sirius_tasks.scanner.tools import running
from sirius_tasks.scanner.tools.tool import Tool


@dataclass
class _Run:
    tool: Tool
    program: str
    result: ToolResult
    seen: Tree  # for the secret scanner, with archives' members and what commits added
    aliases: dict[str, str]  # all of the tool's files
    fresh: dict[str, str]  # those of them whose results are not taken over
    left_out_excluded: bool = False  # it failed, and ran again without the files that the policy excludes


@dataclass(frozen=True)
class ToolRuns:
    config: Config
    folder: Path
    tree: Tree
    history: History
    reuse: Reuse
    excluded: Callable[[str], bool]
    note: Callable[[str], None]

    def run(self, tools: list[Tool], begin: Callable[[str], ToolResult]) -> None:
        with ThreadPoolExecutor(max(2, os.cpu_count() or 2)) as pool:
            runs = filter(None, (self._prepare(tool, begin(tool.name)) for tool in tools))
            started = [(run, pool.submit(self._execute_fresh, run)) for run in runs]
            for number, (run, execution) in enumerate(started):
                self.note(f"Running {', '.join(each.tool.name for each, _ in started[number:])}")
                marks = {name: running.count_marks(run.tool, run.seen.files[name]) for name in run.aliases.values()}
                run.result.inline_suppressions = sum(n for name, n in marks.items() if not self.history.holds(name))
                if (done := execution.result()) or not run.fresh:
                    self._collect(run, done, has_marks=any(map(marks.get, run.fresh.values())))
                else:
                    run.result.outcome, run.result.files = "not_applicable", 0
                    run.result.analysed_files = []
                if run.tool.searches_everything:
                    self.history.merge(run.result)
                    name_archives(run.result, self.tree, run.seen)

    def _prepare(self, tool: Tool, result: ToolResult) -> _Run | None:
        """Chooses the tool's files. None if it has none, or is missing."""
        program, seen = running.find_program(tool), self.tree
        if tool.searches_everything and program:
            seen, result.gaps = unpack(self.history.added_to(self.tree), self.folder / "unpacked", self.excluded)
        aliases = tool.select(seen)
        running.assign_files(tool, self.tree, aliases, result)
        result.version = running.installed_version(tool)
        if not aliases:
            result.outcome = "not_applicable"
        elif program is None:
            result.outcome = "missing"
            reason = f"the program {tool.settings.command[0]} is not installed where the scanner runs"
            result.add_gap(reason, fix="Install it there")
        else:
            return _Run(tool, program, result, seen, aliases, self.reuse.still_to_examine(tool, aliases))
        return None

    def _collect(self, run: _Run, execution: running.Execution | None, *, has_marks: bool) -> None:
        tool, result = run.tool, run.result
        if execution:
            # Assign only the examined files while reading: an assigned file that the output lacks would be a gap.
            running.assign_files(tool, self.tree, run.fresh, result)
            running.read_output(tool, execution, result)
            running.assign_files(tool, self.tree, run.aliases, result)
            shutil.rmtree(execution.output.parent)
        elif tool.finish:
            tool.finish("", result)
        if has_marks and result.outcome != "failed":
            self.note(f"Running {tool.name} without the inline marks")
            add_marked_results(tool, result, run.seen, run.fresh, self.folder / "unmarked", partial(self._execute, run))
        self.reuse.take_over(tool, run.aliases, run.fresh, result)
        if not run.left_out_excluded:
            self.reuse.keep(tool, run.aliases, result)

    def _execute_fresh(self, run: _Run) -> running.Execution | None:
        """Runs the tool on the changed files.

        If that fails, nothing is taken over, and it runs on all files as in a full scan.
        """
        if not run.fresh:
            return None
        if run.fresh != run.aliases:
            execution = running.execute(run.tool, run.program, run.seen, run.fresh, self._folder_of(run), self.config)
            if not execution.failure:
                return execution
            shutil.rmtree(self._folder_of(run))
            run.fresh = run.aliases
        return self._execute(run, run.seen, run.aliases)

    def _execute(self, run: _Run, tree: Tree, aliases: dict[str, str]) -> running.Execution | None:
        """Runs the tool. Returns None if it failed and the policy excludes all of its files."""
        folder = self._folder_of(run)
        execution = running.execute(run.tool, run.program, tree, aliases, folder, self.config)
        # Excluded files are examined too, to show what an exclusion hides. If the tool fails, run it again without
        # them, so that excluding a file gets a user past a crash on that file.
        needed = {alias: name for alias, name in aliases.items() if not self.excluded(tree.origin(name))}
        if execution.failure and len(needed) < len(aliases):
            shutil.rmtree(folder)
            run.left_out_excluded = True
            return running.execute(run.tool, run.program, tree, needed, folder, self.config) if needed else None
        return execution

    def _folder_of(self, run: _Run) -> Path:
        return self.folder / "tools" / run.tool.name
