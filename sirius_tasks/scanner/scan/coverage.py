"""Whether the tools examined everything, and if not, what to tell the user."""

from collections import Counter
from collections.abc import Callable, Container, Iterator, Sequence
from pathlib import Path

from sirius_tasks.core.trees import REPORT_SUFFIXES, looks_like_a_report
from sirius_tasks.scanner.scan.results import Gap, ToolResult
from sirius_tasks.scanner.scan.trees import Tree
from sirius_tasks.scanner.tools.tool import Tool
from sirius_tasks.schemas.scanner import Coverage

Excluded = Callable[[str], bool]

GAPS_SHOWN = 5
_HOW_TO_EXCLUDE = "exclude the files in the project's policy (sirius-tasks policy set)"


def describe(result: ToolResult, excluded: Excluded) -> Coverage:
    gaps = list(dict.fromkeys(gap for gap in result.gaps if not (gap.path and excluded(gap.path))))
    texts = [_gap_text(gap) for gap in gaps[:GAPS_SHOWN]]
    if len(gaps) > GAPS_SHOWN:
        texts.append(f"and {len(gaps) - GAPS_SHOWN:,} more")
    advice = f" Mend or {_HOW_TO_EXCLUDE}." if result.workdir and any(gap.path for gap in gaps) else ""
    return Coverage(
        name=result.tool,
        version=result.version,
        source=result.source,
        outcome=result.outcome or ("incomplete" if gaps else "complete"),
        detail=f"{'; '.join(texts)}.{advice}" if gaps else None,
        files=result.files,
        findings=result.findings,
        skipped=result.skipped.total(),
        inline_suppressions=result.inline_suppressions,
    )


def tool_gaps(tools: Sequence[Coverage], required: Sequence[str]) -> Iterator[str]:
    for tool in tools:
        if tool.outcome not in ("complete", "not_applicable"):
            yield f"{tool.source} ({tool.name}): {tool.detail}" if tool.source else f"{tool.name}: {tool.detail}"
    present = {tool.name.casefold() for tool in tools if tool.outcome != "not_applicable"}
    for name in {name.casefold(): name for name in required}.values():
        if name.casefold() not in present:
            yield f"{name} is required by the policy or the baseline, and this scan lacks it. Run it or add its report."


def language_gaps(tree: Tree, tools: Sequence[Tool], excluded: Excluded) -> Iterator[str]:
    """Unexamined languages that make up at least a tenth of the source. Secret scanners read no language."""
    examined = {language for tool in tools if not tool.settings.secrets for language in tool.settings.languages}
    sources = {name: language for name, language in tree.languages.items() if not excluded(name)}
    for language, count in Counter(sources.values()).most_common():
        if language not in examined and count * 10 >= len(sources):
            example = next(name for name in sources if sources[name] == language)
            yield (
                f"No tool examines {language}, which has {count:,} of the {len(sources):,} source files, such as "
                f"{example}. Add a tool to the scanner's configuration (SIRIUS_TASKS_SCANNER_CONFIG), give a tool's "
                f"report, choose the tools with --tool, or {_HOW_TO_EXCLUDE}."
            )


def report_gaps(tree: Tree, folders: Sequence[Path], given: Container[str], excluded: Excluded) -> Iterator[str]:
    """Finds folders that hold reports and no source files. They would otherwise pass as trees without findings."""
    for folder in folders:
        prefix = f"{folder.name}/" if len(folders) > 1 else ""
        files = {name: file for name, file in tree.files.items() if name.startswith(prefix)}
        if not files.keys().isdisjoint(tree.languages):
            continue
        for name, file in files.items():
            if name.lower().endswith(REPORT_SUFFIXES) and file.name not in given and not excluded(name):
                with open(file, "rb") as content:
                    if looks_like_a_report(name, content):
                        yield (
                            f"{name} is a report in a folder without source files, and reports in a folder are not "
                            f"read. Give the report files themselves, or {_HOW_TO_EXCLUDE}."
                        )
                        break


def _gap_text(gap: Gap) -> str:
    reason = gap.reason.rstrip(".")
    return f"{gap.path}: {reason}" if gap.path else reason
