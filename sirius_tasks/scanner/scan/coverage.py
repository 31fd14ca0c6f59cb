"""Accounts for everything that a scan did not examine, and decides whether that makes the scan incomplete."""

import shlex
from collections.abc import Callable, Container, Iterable, Sequence
from pathlib import Path

from sirius_tasks.core.text import some, storable
from sirius_tasks.core.trees import REPORT_SUFFIXES, looks_like_a_report
from sirius_tasks.scanner.formats.dialects import dialect_of
from sirius_tasks.scanner.scan import gap_texts
from sirius_tasks.scanner.scan.gap_texts import LANGUAGE
from sirius_tasks.scanner.scan.languages import language_by_name
from sirius_tasks.scanner.scan.results import Gap, ToolResult
from sirius_tasks.scanner.scan.submodules import absent_submodules
from sirius_tasks.scanner.scan.trees import Tree
from sirius_tasks.scanner.scan.waivers import Waivers
from sirius_tasks.schemas.languages import GLUE
from sirius_tasks.schemas.scanner_manifest import Coverage, GapStatus, Unexamined, lacking_tools
from sirius_tasks.schemas.scanner_request import Request

_MINIFIED = "minified"


class CoverageRecord:
    """What a scan did not examine. Each `check_` method adds to `gaps`, `notes` and `unexamined`."""

    def __init__(self, request: Request, tree: Tree, waivers: Waivers) -> None:
        self._request = request
        self._tree = tree
        self._waivers = waivers
        self.tools: list[Coverage] = []
        self.gaps: list[str] = []  # why the scan is incomplete
        self.notes: list[str] = []  # for the gate's notes
        self._paths: dict[tuple[GapStatus, str | None, str, str | None], list[str | None]] = {}

    @property
    def unexamined(self) -> list[Unexamined]:
        """Gaps come first."""
        groups = sorted(self._paths.items(), key=lambda group: list(GapStatus).index(group[0][0]))
        return [
            Unexamined(status=status, tool=tool, reason=reason, skip=skip, paths=paths)
            for (status, tool, reason, skip), paths in groups
        ]

    def check_tools(self, results: Sequence[ToolResult]) -> None:
        """Records the tools' gaps.

        Words the gaps that have the same fix together. One in a file that several tools share is named once.
        """
        owners: dict[tuple[Gap, tuple[str, str | None] | None], dict[tuple[str, str | None], None]] = {}
        for result in results:
            owner = result.tool, result.source
            for gap in self._check_tool(result):
                owners.setdefault((gap, None if gap.path and not result.source else owner), {})[owner] = None
        shared: dict[tuple[tuple[tuple[str, str | None], ...], str | None], list[Gap]] = {}
        for (gap, _), each in owners.items():
            shared.setdefault((tuple(each), gap.fix), []).append(gap)
        for (group, fix), gaps in shared.items():
            tools, source = [tool for tool, _ in group], group[0][1]
            subject = f"{source} ({tools[0]})" if source else ", ".join(tools)
            usual = "Run the tool again, and give its new report" if source else "Run the tool by hand to see why"
            skips = [skip for tool in tools for skip in gap_texts.skips_for(tool, gaps)]
            self._add_gap(f"{subject}: {gap_texts.listed(gaps)}", fix or usual, skips)

    def _add_gap(self, what: str, fix: str, skips: Sequence[str]) -> None:
        self.gaps.append(gap_texts.in_lines(what, fix, self._request.project, skips))

    def _check_tool(self, result: ToolResult) -> list[Gap]:
        gaps = self._record(result.tool, dict.fromkeys(result.gaps))
        if result.outcome in ("failed", "missing"):
            for name in result.given_files:
                status = GapStatus.EXCLUDED if self._waivers.excluded(name) else GapStatus.GAP
                self._list(status, result.tool, Gap("the tool did not finish", name))
        detail = gap_texts.listed(gaps) if gaps else None
        self.tools.append(
            Coverage(
                name=result.tool,
                version=result.version,
                source=result.source,
                outcome=result.outcome or ("incomplete" if gaps else "complete"),
                detail=detail,
                files=result.files,
                findings=result.findings,
                skipped=result.skipped.total(),
                inline_suppressions=result.inline_suppressions,
            )
        )
        self.notes += result.notes
        return gaps

    def check_required_tools(self, fix_for_tool: Callable[[str], str]) -> None:
        for name in lacking_tools(self._request.required_tools, self.tools):
            drop = gap_texts.policy_command(self._request.project, f"--drop-tool {shlex.quote(name)}")
            self.gaps.append(
                f"{name} is required by the policy or the baseline, and this scan lacks it. {fix_for_tool(name)}. "
                f"If the policy should no longer require it: {drop}"
            )

    def check_languages(self, results: Sequence[ToolResult], fix_for_files: Callable[[str, list[str]], str]) -> None:
        """Finds the source files that no tool analysed. `fix_for_files` says how to get a tool for some of them."""
        tree, chosen = self._tree, bool(self._request.tools)
        analysed = {name for result in results for name in result.analysed_files}
        reported = {language for result in results if result.source for language in _report_languages(result, tree)}
        by_kind: dict[str, list[str]] = {}
        for name, language in tree.languages.items():
            if name not in analysed and language not in reported:
                by_kind.setdefault(_MINIFIED if name in tree.minified else language, []).append(name)
        noted, by_fix = [], dict[str, dict[str, list[str]]]()
        for kind, names in sorted(by_kind.items(), key=lambda item: -len(item[1])):
            blocking = not chosen and kind != _MINIFIED and kind not in GLUE
            reason = f"no {'chosen ' if chosen else ''}tool examines {kind}{' files' if kind == _MINIFIED else ''}"
            gaps = self._record(None, (Gap(reason, name, skip=kind, blocking=blocking) for name in names))
            if left := [gap.path for gap in gaps if gap.path]:
                by_fix.setdefault(fix_for_files(kind, left), {})[kind] = left
            elif not blocking and (left := [name for name in names if not self._waivers.excluded(name)]):
                noted.append(gap_texts.files(left, kind))
        for fix, kinds in by_fix.items():
            files = "; ".join(gap_texts.files(names, kind) for kind, names in kinds.items())
            self._add_gap(f"No tool examines {files}.", fix.replace(LANGUAGE, ", ".join(kinds)), list(kinds))
        if noted:
            self.notes.append(f"Not examined by a code analyser: {'; '.join(noted)}.")

    def check_absent_content(self, folders: Sequence[Path]) -> None:
        """Records what the tree only points at: submodules, links and files in Git LFS."""
        roots = [f"{folder.name}/" for folder in folders] if len(folders) > 1 else [""]
        absent = [*absent_submodules(self._tree, roots), *self._tree.absent]
        by_fix: dict[str, list[Gap]] = {}
        for gap in self._record(None, absent):
            by_fix.setdefault(gap.fix or "", []).append(gap)
        for fix, gaps in by_fix.items():
            self._add_gap(gap_texts.listed(gaps), fix, gap_texts.skips_for(None, gaps))
        if noted := [gap for gap in absent if not gap.blocking and not self._waivers.excluded(gap.path or "")]:
            self.notes.append(f"Not examined: {gap_texts.listed(noted)}")

    def check_choice(self, left_out: dict[str, list[str]]) -> None:
        """Records what --tool left out. `left_out` has the files of each tool that applies, but was not chosen."""
        if left_out:
            tools = ", ".join(f"{tool} ({some(len(names), 'file')})" for tool, names in left_out.items())
            self.notes.append(f"Left out, because --tool chose other tools: {tools}.")
        for tool, names in left_out.items():
            self._record(tool, (Gap("--tool chose other tools", name, blocking=False) for name in names))

    def check_report_folders(self, folders: Sequence[Path], given: Container[str]) -> None:
        """Finds folders that hold reports and no source files. They would otherwise pass as trees without findings."""
        for folder in folders:
            prefix = f"{folder.name}/" if len(folders) > 1 else ""
            files = {name: file for name, file in self._tree.files.items() if name.startswith(prefix)}
            if any(self._tree.languages.get(name, "shell") not in GLUE for name in files):
                continue
            reports = [name for name, file in files.items() if file.name not in given and _is_report(name, file)]
            if gaps := self._record(None, (Gap("reports in a folder are not read", name) for name in reports)):
                names = [storable(gap.path or "") for gap in gaps]
                exclude = gap_texts.policy_command(self._request.project, f"--exclude-path {shlex.quote(names[0])}")
                self.gaps.append(
                    f"{names[0]} is a report in a folder without source files, and reports in a folder are not read. "
                    f"Give the report files themselves. To leave it out: {exclude} --reason WHY"
                )

    def _record(self, tool: str | None, gaps: Iterable[Gap]) -> list[Gap]:
        """Lists the gaps, and returns those that make the scan incomplete."""
        open_gaps = []
        for gap in gaps:
            status, skip = self._waivers.judge(tool, gap)
            if status is GapStatus.GAP:
                open_gaps.append(gap)
                skip = next(iter(gap_texts.skips_for(tool, [gap])), None)
            self._list(status, tool, gap, skip)
        return open_gaps

    def _list(self, status: GapStatus, tool: str | None, gap: Gap, skip: str | None = None) -> None:
        self._paths.setdefault((status, tool, gap.reason, skip), []).append(gap.path and storable(gap.path))


def _report_languages(result: ToolResult, tree: Tree) -> set[str]:
    """The languages that a report's tool is known to analyse, and those of the files that the report names."""
    dialect = dialect_of(result.tool)
    if result.finds_secrets or result.sbom or not dialect.analyses_code:
        return set()
    known = dialect.languages if result.languages is None else result.languages
    return {*known, *filter(None, (_language_of_path(path, tree) for path in result.named_files))}


def _language_of_path(path: str, tree: Tree) -> str | None:
    """The language of a report's path.

    It may start with the folders above the tree, so each of its endings is tried.
    """
    parts = path.split("/")
    endings = ("/".join(parts[start:]) for start in range(max(0, len(parts) - 32), len(parts)))
    return next(filter(None, map(tree.languages.get, endings)), None) or language_by_name(path)


def _is_report(name: str, file: Path) -> bool:
    if not name.lower().endswith(REPORT_SUFFIXES):
        return False
    with open(file, "rb") as content:
        return looks_like_a_report(name, content)
