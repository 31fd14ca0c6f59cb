"""policy show and set."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from sirius_tasks.cli.commands import add_group
from sirius_tasks.cli.connection import connect
from sirius_tasks.cli.output import note

Project = Annotated[str | None, typer.Argument(metavar="[PROJECT]")]
Default = Annotated[bool, typer.Option("--default", help="Instead of a project: the policy that all start from.")]

_INHERITED = " An entry of the default policy is dropped with --default."


def register(app: typer.Typer) -> None:
    add_group(app, "policy", "What a project's gate lets through.", show=show, set=set_policy)


def show(project: Project = None, default: Default = False) -> None:
    """Show a project's policy, and where each setting comes from."""
    from sirius_tasks.cli.policy_views import emit_policy

    emit_policy(connect().get(_path(project, default)))


def set_policy(
    project: Project = None,
    default: Default = False,
    file: Annotated[Path | None, typer.Option(help="Replace the policy with this YAML or JSON file.")] = None,
    reset: Annotated[bool, typer.Option("--reset", help="Start with nothing set.")] = False,
    limit: Annotated[
        list[str] | None, typer.Option(metavar="SEVERITY=N", help="Allow N findings, or with 'unlimited' any number.")
    ] = None,
    block_secrets: Annotated[
        bool | None, typer.Option("--block-secrets/--allow-secrets", help="Whether one secret fails the gate.")
    ] = None,
    require_tool: Annotated[list[str] | None, typer.Option(help="A scan without this tool is incomplete.")] = None,
    drop_tool: Annotated[list[str] | None, typer.Option(help="No longer require this tool.")] = None,
    exclude_path: Annotated[list[str] | None, typer.Option(help="Exclude these paths, as in .gitignore.")] = None,
    exclude_rule: Annotated[str | None, typer.Option(help="Exclude this rule, in those paths or everywhere.")] = None,
    skip: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Waive a gap: a language, or the name that the gate gives for it."),
    ] = None,
    drop_skip: Annotated[list[str] | None, typer.Option(metavar="NAME", help="No longer waive this gap.")] = None,
    severity: Annotated[
        list[str] | None, typer.Option(metavar="TOOL[:RULE]=SEVERITY", help="Rate these findings yourself.")
    ] = None,
    drop_severity: Annotated[
        list[str] | None, typer.Option(metavar="TOOL[:RULE]", help="Take the tool's rating again.")
    ] = None,
    reason: Annotated[str | None, typer.Option(help="Why they are excluded, skipped or rated so.")] = None,
    inline_marks: Annotated[
        str | None, typer.Option(metavar="review_new|honour|ignore", help="What to make of marks such as # nosec.")
    ] = None,
    drop_exclusion: Annotated[list[int] | None, typer.Option(metavar="N", help="As numbered by policy show.")] = None,
    carry_triage: Annotated[
        bool | None, typer.Option("--carry-triage/--no-carry-triage", help="Copy decisions onto every new scan.")
    ] = None,
    advisor: Annotated[
        bool | None, typer.Option("--advisor/--no-advisor", help="Whether `findings ask` may send code to a model.")
    ] = None,
    baseline: Annotated[str | None, typer.Option(metavar="SCAN-or-REF", help="Gate on new findings alone.")] = None,
    no_baseline: Annotated[bool, typer.Option("--no-baseline", help="Gate on all findings again.")] = False,
    default_branch: Annotated[
        str | None, typer.Option(metavar="BRANCH", help="The project's main ref, unless it has a baseline.")
    ] = None,
    max_acceptance: Annotated[
        str | None, typer.Option(metavar="DURATION|off", help="The longest that a decision may hold, such as 90d.")
    ] = None,
    keep_scans: Annotated[
        str | None, typer.Option(metavar="DURATION|off", help="Delete scans of other refs than the main one after it.")
    ] = None,
    revision: Annotated[int | None, typer.Option(help="The policy's revision that you expect.")] = None,
) -> None:
    """Change a project's policy, or the default one. What you don't name stays as it is."""
    from sirius_tasks.cli.policy_files import read_policy
    from sirius_tasks.cli.policy_views import emit_policy
    from sirius_tasks.schemas.policies import Policy, PolicySchema

    if default and default_branch is not None:
        raise typer.BadParameter("--default-branch is for one project.")
    path = _path(project, default)
    current = connect().get(path)
    policy = read_policy(file) if file else PolicySchema().dump(Policy()) if reset else current["policy"]
    policy["required_tools"] = _tools(policy["required_tools"], require_tool or [], drop_tool or [])
    policy["exclusions"] = _without(policy["exclusions"], drop_exclusion or [])
    policy["skips"] = _skips(policy["skips"], skip or [], drop_skip or [], reason)
    policy["severities"] = _severities(policy["severities"], severity or [], drop_severity or [], reason)
    if exclude_path or exclude_rule is not None or (reason is not None and not skip and not severity):
        if reason is None:
            raise typer.BadParameter("An exclusion needs a --reason.")
        if (exclusion := {"paths": exclude_path or [], "rule": exclude_rule, "reason": reason}) not in policy[
            "exclusions"
        ]:
            policy["exclusions"].append(exclusion)
    switches = {"block_secrets": block_secrets, "carry_triage": carry_triage, "baseline": baseline}
    switches["advisor"] = advisor
    switches["inline_marks"] = inline_marks and inline_marks.lower().replace("-", "_")
    named: dict[str, Any] = {name: value for name, value in switches.items() if value is not None}
    for name, given in {"max_acceptance": max_acceptance, "keep_scans": keep_scans}.items():
        if given is not None:
            named[name] = None if given.lower() == "off" else given
    if no_baseline:
        named["baseline"] = None
    named["limits"] = dict(map(_limit, limit or []))
    policy |= named | {"limits": policy["limits"] | named["limits"]}
    body = {"policy": policy, "revision": current["revision"] if revision is None else revision}
    if default_branch is not None:
        body["default_branch"] = default_branch
    answer = connect().request("PUT", path, json=body)
    emit_policy(answer)
    _note_overruled(named, answer.get("inherited", {}))


def _path(project: str | None, default: bool) -> str:
    from sirius_tasks.client import segment

    if default == (project is not None):
        raise typer.BadParameter("Give either a project, or --default.")
    return "/v1/default-policy" if project is None else f"/v1/projects/{segment(project)}/policy"


def _note_overruled(named: Mapping[str, Any], inherited: Mapping[str, Any]) -> None:
    """Names the settings that were just given, and for which the default policy's value holds all the same."""
    limits = [f"limits.{severity}" for severity in named["limits"] if severity in inherited.get("limits", {})]
    for name in (*limits, *(name for name in named if name in inherited and name != "limits")):
        note(f"{name} is the built-in value, which counts as unset, so the default policy's value holds.")


def _limit(text: str) -> tuple[str, int | None]:
    severity, _, number = (part.strip() for part in text.lower().partition("="))
    if number != "unlimited" and not number.isdecimal():
        raise typer.BadParameter(f"--limit {text} should read like high=5 or high=unlimited.")
    return severity, None if number == "unlimited" else int(number)


def _tools(required: list[str], added: list[str], dropped: list[str]) -> list[str]:
    tools = {name.casefold(): name for name in (*required, *added)}
    for name in dropped:
        if tools.pop(name.casefold(), None) is None:
            raise typer.BadParameter(f"The policy does not require {name}.{_INHERITED}")
    return list(tools.values())


def _skips(skips: list[Any], added: list[str], dropped: list[str], reason: str | None) -> list[Any]:
    from sirius_tasks.schemas.coverage import skip_name

    if added and reason is None:
        raise typer.BadParameter("A skip needs a --reason.")
    reasons = {each["name"]: each["reason"] for each in skips} | dict.fromkeys(map(skip_name, added), reason)
    for name in dropped:
        if reasons.pop(skip_name(name), None) is None:
            raise typer.BadParameter(f"The policy does not skip {name}.{_INHERITED}")
    return [{"name": name, "reason": why} for name, why in reasons.items()]


def _severities(overrides: list[Any], added: list[str], dropped: list[str], reason: str | None) -> list[Any]:
    def key(tool: str, rule: str | None) -> tuple[str, str]:
        return tool.strip().casefold(), (rule or "").strip().casefold()

    if added and reason is None:
        raise typer.BadParameter("A severity needs a --reason.")
    kept = {key(each["tool"], each.get("rule")): each for each in overrides}
    for text in added:
        target, equals, severity = text.rpartition("=")
        if not equals:
            raise typer.BadParameter(f"--severity {text} should read like bandit:B608=high or checkov=medium.")
        tool, _, rule = map(str.strip, target.partition(":"))
        rating = {"severity": severity.strip().lower(), "reason": reason}
        kept[key(tool, rule)] = {"tool": tool.casefold(), "rule": rule or None, **rating}
    for target in dropped:
        if kept.pop(key(*target.partition(":")[::2]), None) is None:
            raise typer.BadParameter(f"The policy sets no severity for {target}.{_INHERITED}")
    return list(kept.values())


def _without(exclusions: list[Any], numbers: list[int]) -> list[Any]:
    for number in numbers:
        if not 1 <= number <= len(exclusions):
            raise typer.BadParameter(f"The policy has no exclusion {number}.{_INHERITED}")
    return [each for number, each in enumerate(exclusions, 1) if number not in numbers]
