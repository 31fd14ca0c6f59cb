"""One scan: reads the reports, runs the tools on the trees, and judges the coverage."""

import base64
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sirius_tasks.core.errors import Refused
from sirius_tasks.core.text import storable
from sirius_tasks.core.trees import path_matcher
from sirius_tasks.scanner.config import Config
from sirius_tasks.scanner.formats import read_report
from sirius_tasks.scanner.formats.dialects import dialect_of
from sirius_tasks.scanner.identity.fingerprints import Fingerprinter
from sirius_tasks.scanner.identity.traits import identify
from sirius_tasks.scanner.scan.coverage import CoverageRecord
from sirius_tasks.scanner.scan.data import generation_of, parts_of
from sirius_tasks.scanner.scan.gap_texts import policy_command
from sirius_tasks.scanner.scan.history import History
from sirius_tasks.scanner.scan.results import Collection, ToolResult
from sirius_tasks.scanner.scan.reuse import Reuse
from sirius_tasks.scanner.scan.severities import apply_severities
from sirius_tasks.scanner.scan.tool_runs import ToolRuns
from sirius_tasks.scanner.scan.trees import Tree, gather
from sirius_tasks.scanner.scan.unparsed import judge_unparsed
from sirius_tasks.scanner.scan.waivers import Waivers
from sirius_tasks.scanner.tools.dependencies import (
    ADVISORIES_TOOL,
    SBOM_TOOL,
    AdvisoryCheck,
    lists_only_components,
    make_sbom,
    read_dependencies,
)
from sirius_tasks.scanner.tools.registry import Toolbox
from sirius_tasks.scanner.tools.tool import Tool
from sirius_tasks.schemas.history import HISTORY_FOLDER, SearchedHistory
from sirius_tasks.schemas.scanner_request import DataKind, Request
from sirius_tasks.schemas.traits import Outline

MAX_TOOL_RESULTS = 2000


@dataclass(frozen=True)
class Examined:
    collection: Collection
    results: list[ToolResult]
    coverage: CoverageRecord
    files: int
    excluded_files: dict[str, int]
    lowered: list[int]
    outline: Outline
    history: SearchedHistory | None
    reuse: Reuse


class Examination:
    def __init__(self, request: Request, config: Config, folder: Path, note: Callable[[str], None]) -> None:
        self._request = request
        self._config = config
        self._folder = folder
        self._note = note
        self._toolbox = Toolbox(config)
        self._tools = self._toolbox.tools
        self._waivers = Waivers(request.excluded_paths, request.skips)
        self._excluded = self._waivers.excluded
        self._collection = Collection(Fingerprinter(request.salt))
        self._results: dict[tuple[str, str | None], ToolResult] = {}

    def run(self) -> Examined:
        uploaded = self._folder / "sources" / HISTORY_FOLDER
        sources = sorted(source for source in uploaded.parent.iterdir() if source != uploaded)
        reports = [source for source in sources if source.is_file()]
        folders = [source for source in sources if source.is_dir()]
        # Reports come first, so that an unreadable one is refused before any tool has run.
        for report in reports:
            self._read(report)
        tree = gather(folders)
        history = History(uploaded, folders, self._request, self._waivers)
        self._toolbox.load_rules(self._request, tree)
        tools = self._chosen_tools(tree)
        reuse = Reuse(self._request.earlier_results, tree, self._collection.fingerprinter)
        runs = ToolRuns(self._config, self._folder, tree, history, reuse, self._excluded, self._note)
        runs.run([tool for tool in tools if not tool.in_process], self._begin)
        self._check_dependencies(tools, tree)
        results, entries = [*self._results.values()], self._request.baseline_entries
        baseline = None if entries is None else Outline(base64.b64decode(entries))
        unparsed = judge_unparsed(self._collection.fingerprinter, results, tree, baseline, self._excluded)
        coverage = self._check_coverage(sources, folders, tree, tools)
        coverage.notes += unparsed.notes
        excluded = {it: sum(map(path_matcher([it]), tree.files)) for it in self._request.excluded_paths}
        lowered = apply_severities(self._collection.findings, self._request.severities)
        outline = identify(self._collection, tree, results).including(unparsed.entries)
        files = len(tree.files)
        return Examined(self._collection, results, coverage, files, excluded, lowered, outline, history.searched, reuse)

    def _check_coverage(self, sources: list[Path], folders: list[Path], tree: Tree, ran: list[Tool]) -> CoverageRecord:
        coverage, results = CoverageRecord(self._request, tree, self._waivers), [*self._results.values()]
        coverage.gaps += self._source_gaps(sources, tree)
        coverage.check_tools(results)
        coverage.check_required_tools(lambda name: self._toolbox.fix_for_tool(name) or "Run it, or add its report")
        coverage.check_languages(results, partial(self._toolbox.fix_for_files, request=self._request))
        coverage.check_absent_content(folders)
        if self._request.tools:
            others = {tool.name: list(tool.select(tree).values()) for tool in self._tools.values() if tool not in ran}
            if ADVISORIES_TOOL.name in others:
                others[ADVISORIES_TOOL.name] += [it.source for it in results if it.source and lists_only_components(it)]
            coverage.check_choice({name: files for name, files in others.items() if files})
        else:
            coverage.check_report_folders(folders, {source.name for source in sources if source not in folders})
        return coverage

    def _begin(self, name: str, version: str | None = None, source: str | None = None) -> ToolResult:
        """The result for this tool and report, created on first use. All runs of a tool in one report share it."""
        if (name.casefold(), source) in self._results:
            return self._results[name.casefold(), source]
        if len(self._results) >= MAX_TOOL_RESULTS:
            raise Refused(
                f"a scan may have at most {MAX_TOOL_RESULTS:,} reports and tools. Split it.", code="too_large"
            )
        tool = self._tools.get(name.casefold())
        finds_secrets = bool((tool and tool.settings.secrets) or dialect_of(name).secrets)
        result = ToolResult(self._collection, tool.name if tool else name, finds_secrets, version, source)
        self._results[name.casefold(), source] = result
        return result

    def _read(self, report: Path) -> None:
        source = storable(report.name)
        self._note(f"Reading {source}")
        try:
            read_report(report, lambda name, version: self._begin(name, version, source))
        except Refused as refusal:
            raise Refused(f"{source}: {refusal.detail}", code=refusal.code) from None
        report.unlink()

    def _chosen_tools(self, tree: Tree) -> list[Tool]:
        chosen = {name.casefold(): name for name in self._request.tools}
        reported = {result.tool.casefold() for result in self._results.values()}
        has_sbom = any(result.sbom for result in self._results.values())
        usable = {
            key: tool for key, tool in self._tools.items() if tree.files or (has_sbom and tool is ADVISORIES_TOOL)
        }
        for key, name in chosen.items():
            if key not in reported and key not in usable:
                known = f"this scanner has no such tool, only {', '.join(self._tools)}"
                fix = self._toolbox.fix_for_tool(name) or "Correct --tool"
                result = self._begin(name)
                result.outcome = "missing"
                reason = "was chosen, but has no files to run on" if key in self._tools else known
                result.add_gap(reason, fix="Give a folder to scan" if key in self._tools else fix)
        if ADVISORIES_TOOL.name in chosen:
            chosen[SBOM_TOOL.name] = SBOM_TOOL.name  # what it checks goes into the SBOM
        return [tool for key, tool in usable.items() if not chosen or key in chosen]

    def _check_dependencies(self, tools: list[Tool], tree: Tree) -> None:
        if not any(tool.in_process for tool in tools):
            return
        self._note("Checking dependencies")
        advisories = parts_of(self._request, self._config, DataKind.ADVISORIES) if ADVISORIES_TOOL in tools else []
        declared = read_dependencies(tree, self._results.values(), has_advisories=bool(advisories))
        if SBOM_TOOL in tools:
            make_sbom(self._begin(SBOM_TOOL.name), declared)
        asked_for = ADVISORIES_TOOL.name in map(str.casefold, (*self._request.required_tools, *self._request.tools))
        if ADVISORIES_TOOL in tools and (tree.files or declared.to_check or asked_for):
            generation = generation_of(self._request, DataKind.ADVISORIES)
            result = self._begin(ADVISORIES_TOOL.name, f"generation {generation.number}" if generation else None)
            check = AdvisoryCheck(result, advisories, self._excluded)
            check.run(declared, unreadable_is_reported=SBOM_TOOL in tools)

    def _source_gaps(self, sources: list[Path], tree: Tree) -> list[str]:
        named, present = self._request.sources, {storable(source.name) for source in sources}
        if self._request.tree:
            named = [] if tree.files else [self._request.tree]
        gaps = [f"{name} is empty: there was nothing to scan. Check the path." for name in named if name not in present]
        if not sources and not gaps:
            gaps.append("The input is empty: there was nothing to scan. Check the path.")
        elif tree.files and all(map(self._excluded, tree.files)):
            drop = policy_command(self._request.project, "--drop-exclusion N")
            gaps.append(f"The policy excludes every file: there was nothing to scan. Drop an exclusion: {drop}")
        elif tree.files and not any(result.files or result.source or result.gaps for result in self._results.values()):
            gaps.append("None of the tools applies to these files: nothing was examined. Scan without --tool.")
        return gaps
