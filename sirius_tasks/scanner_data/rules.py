"""Reads the source of a `rules sync`: a git repository or uploaded files."""

import json
from collections.abc import Mapping
from pathlib import Path

from sirius_tasks.analysers.environments import ANALYSERS
from sirius_tasks.analysers.rule_check import broken_rules
from sirius_tasks.analysers.rule_files import MAX_RULES, OWN_ID, RuleSelection, languages_covered, select_rules
from sirius_tasks.core import git
from sirius_tasks.core.archives import walk
from sirius_tasks.core.errors import Refused
from sirius_tasks.core.redaction import redact
from sirius_tasks.core.settings import get_settings
from sirius_tasks.core.text import some, storable
from sirius_tasks.jobs import Run
from sirius_tasks.scanner_data.generations import NewPart, Synced
from sirius_tasks.scanner_data.models import Part
from sirius_tasks.schemas.scanner_data import RuleSync

MAX_LISTED_FAULTS = 500


def read_source(run: Run, folder: Path, _in_use: list[Part]) -> Synced:
    request: RuleSync = run.payload
    if request.url is None:
        return _read(run, request.name or f"input of {run.client}", walk(run.input) if run.input else {}, folder)
    run.progress(0, note=f"cloning {request.url}")
    with git.clone(request.url, request.branch) as checkout:
        synced = _read(run, request.url, walk(checkout.folder), folder, commit=checkout.commit)
    synced.again[request.url] = {"url": request.url, "branch": request.branch}
    return synced


def _read(run: Run, source: str, files: Mapping[str, Path], folder: Path, **details: object) -> Synced:
    run.progress(0, note="reading the rules")
    selection = select_rules(files)
    if len(selection.rules) > MAX_RULES:
        raise Refused(f"{source} has more than the limit of {MAX_RULES:,} rules. Split it.", code="too_large")
    notes = [f"Left out: {some(count, what)}." for what, count in sorted(selection.left_out.items())]
    if programs := ANALYSERS["semgrep"].programs(get_settings().tools_folder):
        run.progress(0, note="checking the rules with Semgrep")
        _drop_broken(selection, programs)
    else:
        notes.append(
            "Semgrep is not installed on this worker, so a rule with an invalid pattern shows only in a scan's notes. "
            "The scanner needs it: sirius-tasks tools install semgrep"
        )
    faults = [redact(storable(fault))[:500] for fault in selection.faults]
    if not selection.rules:
        cause = f" {' '.join(faults[:5])}" if faults else " Give a folder or repository of Semgrep rules in YAML."
        raise Refused(f"{source} has no security rule that loads, so nothing has changed.{cause}", code="no_rules")
    file = folder / "rules.json"
    file.write_text(json.dumps({"rules": selection.rules}))
    details |= {"left_out": dict(selection.left_out), "not_loaded": faults[:MAX_LISTED_FAULTS]}
    part = NewPart(source, "semgrep", file, len(selection.rules), languages_covered(selection.rules), details)
    return Synced(parts=[part], notes=notes + faults)


def _drop_broken(selection: RuleSelection, programs: Path) -> None:
    broken = broken_rules(programs, selection.rules) if selection.rules else {}
    selection.faults += [
        f"{selection.files[rule['id']]}: {rule['metadata'][OWN_ID]} does not load: {broken[rule['id']]}."
        for rule in selection.rules
        if rule["id"] in broken
    ]
    selection.rules = [rule for rule in selection.rules if rule["id"] not in broken]
