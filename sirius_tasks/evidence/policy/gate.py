"""The gate: a scan's coverage and tally, held against its project's policy."""

from collections.abc import Iterator
from dataclasses import dataclass

from sirius_tasks.core.text import some
from sirius_tasks.evidence.findings.counts import by_severity, tally_of, total
from sirius_tasks.evidence.models import Scan
from sirius_tasks.evidence.scan_settings import account_of, terms_of
from sirius_tasks.schemas.evidence import COUNTING_STATES, Policy


@dataclass(frozen=True)
class Gate:
    status: str
    reasons: list[str]  # why it has not passed
    notes: list[str]  # what it left out, and why


def renew_gate(scan: Scan, policy: Policy) -> None:
    """Call it with the scan locked, after any change to its status, its tally or the policy."""
    if scan.status == "pending":
        scan.gate, scan.gate_reasons = "pending", ["The scan has not finished."]
    elif scan.status == "incomplete":
        scan.gate, scan.gate_reasons = "incomplete", list(scan.gaps)
    elif outdated := list(_newly_required(scan, policy)):
        scan.gate, scan.gate_reasons = "incomplete", outdated
    else:
        breaches = list(_breaches(scan, policy))
        scan.gate, scan.gate_reasons = "failed" if breaches else "passed", breaches


def gate_of(scan: Scan) -> Gate:
    return Gate(scan.gate, scan.gate_reasons, list(_notes(scan)) if scan.published_at else [])


def _newly_required(scan: Scan, policy: Policy) -> Iterator[str]:
    """Coverage that the policy asks for today, and that only another scan can give."""
    account = account_of(scan)
    present = {tool.name.casefold() for tool in account.tools if tool.outcome == "complete"}
    present |= {name.casefold() for name in terms_of(scan).required_tools}
    for name in policy.required_tools:
        if name.casefold() not in present:
            yield f"The policy now requires {name}, which this scan lacks. Scan again."
    rules_and_paths = {(each.rule, path) for each in policy.exclusions for path in each.paths or (None,)}
    matches = zip(terms_of(scan).exclusions, account.excluded_findings, account.excluded_files, strict=True)
    for exclusion, findings, files in matches:
        kept = all((exclusion.rule, path) in rules_and_paths for path in exclusion.paths or (None,))
        if (findings or files) and not kept:
            yield f"This scan relied on the exclusion of {exclusion}, which the policy no longer has. Scan again."


def _breaches(scan: Scan, policy: Policy) -> Iterator[str]:
    tally = tally_of(scan)
    new = "new " if account_of(scan).baseline else ""
    for severity, count in by_severity(tally, lambda each: each.counting).items():
        limit = policy.limits[severity]
        if limit is not None and count > limit:
            yield f"{some(count, f'{new}{severity} finding')}; the policy allows {limit or 'none'}."
    if policy.block_secrets and (secrets := total(tally, lambda each: each.counting and each.secret)):
        yield f"{some(secrets, f'{new}secret')}; the policy allows none."


def _notes(scan: Scan) -> Iterator[str]:
    """A finding that is left out for several reasons is noted under the first, so that the figures add up."""
    tally, terms, account = tally_of(scan), terms_of(scan), account_of(scan)
    if excluded := total(tally, lambda each: each.excluded):
        yield f"Not counted: {some(excluded, 'finding')} that the policy excludes."
    if triaged := total(tally, lambda each: not each.excluded and each.state not in COUNTING_STATES):
        yield f"Not counted: {some(triaged, 'finding')} set aside by triage."
    if known := total(tally, lambda each: not each.counting) - excluded - triaged:
        yield f"Not counted: {some(known, 'finding')} already in the baseline ({terms.baseline_origin})."
    elif account.baseline:
        yield f"The baseline is {terms.baseline_origin}."
    if scan.deleted:
        yield f"Not counted: {some(scan.deleted, 'deleted finding')}."
    if terms.is_own_baseline(scan.ref):
        yield f"{scan.ref} is the policy's baseline itself, so old findings count too."
    elif terms.baseline_name and not account.baseline:
        yield f"There is no scan for the baseline {terms.baseline_name}, so old findings count too."
    if account.carried:
        yield f"Earlier decisions were carried onto {some(account.carried, 'finding')}."
