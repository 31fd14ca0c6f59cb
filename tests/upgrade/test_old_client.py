"""Pipelines keep the command line of release 0.2.0 while their server is upgraded."""

import json
import subprocess
import sys

import pytest

from tests.support.catalog import template
from tests.support.site import ROOT
from tests.upgrade.releases import FIRST, SECOND, migrate, open_upgraded

COMMIT = "55fdc87"
SCANS, JOBS = SECOND.recorded["scans"], SECOND.jobs
# One process runs all the commands, since starting Python takes longer than any of them.
RUN_EACH = """
import gc, json, os, sys, tempfile
import httpcore, pydantic.fields, rich.table, sirius_tasks.cli.main, sirius_tasks.client
assert sirius_tasks.client.__file__.startswith(os.environ["PYTHONPATH"])
gc.freeze()
for line in sys.stdin.readlines():
    with tempfile.TemporaryFile("w+") as output:
        if not os.fork():
            os.dup2(output.fileno(), 1), os.dup2(output.fileno(), 2)
            sys.argv[1:] = json.loads(line)
            try:
                sirius_tasks.cli.main.main()
            except SystemExit as ending:
                os._exit(ending.code)
        code = os.waitstatus_to_exitcode(os.wait()[1])
        output.seek(0)
        print(json.dumps([code, output.read()]), flush=True)
"""
# Each command, with its exit code and a part of what it prints.
COMMANDS = [
    ("scan app --project fresh --ref main --tool bandit", 1, "B602"),
    ("scan lint.sarif --project lint --ref pr/3 --baseline main", 1, "lint"),
    ("scans list", 0, "hosts"),
    (f"scans show {SCANS['main']}", 0, "checkov"),
    (f"scans marks {SCANS['main']}", 0, "B307"),
    (f"scans diff {SCANS['main']} {SCANS['carried']}", 0, "remaining"),
    (f"scans export {SCANS['main']} --format sarif", 0, "suppressions"),
    (f"scans sbom {SCANS['main']}", 0, "shop-cart"),
    (f"gate {SCANS['carried']}", 0, "PASSED"),
    (f"gate {SCANS['lint']}", 1, "FAILED"),
    (f"findings groups {SCANS['main']} --by rule", 0, "B602"),
    (f"findings list {SCANS['main']} --tool semgrep", 0, "main.go"),
    ("findings show 1-1", 0, "Decided on"),
    (f"findings set --scan {SCANS['hosts']} --state accepted_risk --reason Known --until 30d", 0, "PASSED"),
    ("decisions list", 0, "Known"),
    ("policy set shop --limit medium=9 --exclude-path docs/ --reason Examples", 0, "docs/"),
    ("policy show shop", 0, "vendor/"),
    ("components list --vulnerable", 0, "shop-money"),
    ("advisories status", 0, "PyPI"),
    ("rules status", 0, "rules"),
    ("templates upload new.yaml", 0, "added"),
    ("templates list", 0, "NEW-001"),
    ("templates history", 0, "official"),
    ("nse list", 0, "hello"),
    ("sources list", 0, "official"),
    ('jobs submit shop.read {"n":10}', 0, "completed"),
    (f"jobs wait {JOBS['running']['id']}", 0, "completed"),
    (f"jobs show {JOBS['paused']['id']}", 0, "The printer is down"),
    (f"jobs cancel {JOBS['delayed']['id']}", 0, "cancel"),
    (f"jobs retry {JOBS['failed']['id']}", 0, "completed"),
    ("jobs list --state failed", 0, "shop.charge"),
    ("jobs kinds", 0, "shop.mail"),
    ("jobs resume --kind shop.invoice", 0, "shop.invoice"),
    ("tokens create on-call --scope read triage", 0, "on-call"),
    ("tokens list", 0, "pull-requests"),
    ("tokens revoke on-call", 0, "on-call"),
    ("webhooks list", 0, "chat"),
    ("webhooks deliveries ci", 0, "gate.failed"),
    ("scans show 999", 2, "999"),
]


@pytest.fixture
def old_code(tmp_path):
    archive = subprocess.run(["git", "-C", ROOT, "archive", COMMIT, "sirius_tasks", "schemas"], capture_output=True)
    if archive.returncode:
        pytest.skip("this checkout lacks the history of release 0.2.0")
    subprocess.run(["tar", "-x", "-C", tmp_path], input=archive.stdout, check=True)
    return tmp_path


def test_the_old_command_line_works_against_todays_server(old_code, tmp_path_factory, postgres):
    with open_upgraded(SECOND, migrate, tmp_path_factory.mktemp("upgraded"), postgres) as site:
        site.scanner()
        site.worker(concurrency=3)
        (site.folder / "app").symlink_to(ROOT / "examples" / "app")
        (site.folder / "lint.sarif").write_bytes((FIRST.folder / "sources" / "lint.sarif").read_bytes())
        (site.folder / "new.yaml").write_bytes(template("NEW-001"))
        done = subprocess.run(
            [sys.executable, "-P", "-c", RUN_EACH],
            input="\n".join(json.dumps(command.split()) for command, _, _ in COMMANDS),
            env=site.environment(URL=site.url, TOKEN=site.admin_token) | {"PYTHONPATH": str(old_code)},
            cwd=site.folder,
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0, done.stderr
    outcomes = zip(COMMANDS, map(json.loads, done.stdout.splitlines()), strict=True)
    wrong = [
        f"{command}: exit code {got}\n{output}"
        for (command, code, part), (got, output) in outcomes
        if got != code or part not in output or "Traceback" in output
    ]
    assert not wrong, "\n".join(wrong)
