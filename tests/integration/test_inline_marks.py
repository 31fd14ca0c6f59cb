"""Marks such as `# nosec` are kept and listed, and a new one is reviewed."""

import csv
import io
import json

import pytest

from sirius_tasks.core.errors import Refused
from tests.support.evidence import result
from tests.support.scanner import github_token
from tests.support.tracking import Repository
from tests.support.web import sign_in

MARKED = result("Hidden") | {"suppressions": [{"kind": "inSource"}]}
WORKFLOW = """
on: issues
permissions: {}
jobs:
  greet:
    runs-on: ubuntu-latest
    steps:
      - run: echo "${{ github.event.issue.title }}" # zizmor: ignore[template-injection]
"""


def test_a_pull_request_cannot_silence_the_built_in_tools_but_main_keeps_its_marks(project, tmp_path):
    repository = Repository(project, tmp_path / "shop")
    project.policy(baseline="main", carry_triage=True)
    repository.commit({"old.py": "import os\n\n\ndef old(cmd):\n    os.system(cmd)  # nosec B605\n"})
    main = repository.scan()
    [mark] = project.marks(main)
    assert (main["gate"]["status"], main["findings"], main["skipped"], main["marks"]) == ("passed", 0, 1, 1)
    assert (mark["rule"], mark["path"], mark["line"], mark["mark"], mark["counting"]) == (
        "B605",
        "old.py",
        5,
        "honoured",
        False,
    )
    assert mark["snippet"].endswith("# nosec B605")

    repository.branch("change")
    token = github_token(1)
    repository.commit(
        {
            "new.py": "import os\n\n\ndef new(cmd):\n    os.system(cmd)  # nosecurity\n",
            "settings.txt": f"token = {token} # kingfisher:ignore\n",
            ".github/workflows/greet.yml": WORKFLOW,
        }
    )
    scan = repository.scan(tools=())
    found = [each for each in project.findings(scan, counting=True) if each["mark"] == "overruled"]
    assert {(each["tool"], each["state"]) for each in found} == {
        (tool, "open") for tool in ("bandit", "kingfisher", "zizmor")
    }
    assert (scan["gate"]["status"], scan["skipped"], [each["path"] for each in project.marks(scan)]) == (
        "failed",
        1,
        ["old.py"],
    )
    assert sum(tool["findings"] for tool in scan["tools"]) == scan["findings"]
    assert token.encode() not in project.export(scan, "json")

    project.set_all(scan, "false_positive")
    assert repository.scan()["gate"]["status"] == "passed"


def test_marked_results_are_listed_and_exported(project, scan_site):
    scan = project.scan(MARKED, result("Shown", "low"))
    assert (scan["gate"]["status"], scan["skipped_by_reason"]) == ("passed", {"suppressed": 1})
    assert "src/app.py:1" in scan_site.cli("scans", "marks", scan["number"]).stdout

    browser = sign_in(scan_site)
    assert "Inline marks" in browser.get(f"/scans/{scan['id']}").text
    assert "Something about Hidden" in browser.get(f"/scans/{scan['id']}/marks").text

    exported = json.loads(project.export(scan, "json"))
    assert [[each["rule"] for each in exported[part]] for part in ("findings", "marks")] == [["Shown"], ["Hidden"]]
    rows = csv.DictReader(io.StringIO(project.export(scan, "csv").decode("utf-8-sig")))
    assert [(row["rule"], row["mark"]) for row in rows] == [("Shown", ""), ("Hidden", "honoured")]
    again = project.publish(project.export(scan, "sarif"))
    assert (again["findings"], [each["rule"] for each in project.marks(again)]) == (1, ["Hidden"])

    project.policy(inline_marks="ignore")
    assert (project.gate(scan), project.scan(MARKED)["gate"]["status"]) == ("incomplete", "failed")


def test_deleting_a_finding_that_counts_needs_a_reason(project):
    counting, waived = project.findings(project.scan(result(line=1), result(line=2)))
    for blank in (None, " "):
        with pytest.raises(Refused, match="Give a reason"):
            project.delete(counting, reason=blank)
    assert project.delete(project.set(waived, "ignore"), reason=None)["scan"]["findings"] == 1
