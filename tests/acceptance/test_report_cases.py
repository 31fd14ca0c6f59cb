"""Small reports in real tools' dialects, from the upload to the gate.

The files in report_cases/ and their expected results are model-labelled. In expected.json, `exit` is the exit code of
`scan`, `baseline` is a report to scan first, and `mentions` is text that the JSON export or the refusal must hold.
"""

import json
from pathlib import Path

import pytest

CASES = Path(__file__).with_name("report_cases")
EXPECTED = json.loads((CASES / "expected.json").read_text())
EXIT_CODES = {"passed": 0, "failed": 1, "incomplete": 3}


def check(project, file, expected):
    options = {}
    if "baseline" in expected:
        options["baseline"] = project.publish((file.parent / expected["baseline"]).read_bytes())["id"]
    if expected["exit"] == 2:
        error = project.submit(file.read_bytes()).wait(120).error
        assert (error["refused"], expected["mentions"] in error["detail"]) == (True, True)
        return
    scan = project.publish(file.read_bytes(), **options)
    assert expected["exit"] in (None, EXIT_CODES[scan["gate"]["status"]])
    assert expected.get("counts", {}).items() <= scan["counts"].items()
    for name in expected.keys() & {"findings", "skipped", "new"}:
        assert scan[name] == expected[name]
    assert expected.get("mentions", "") in project.export(scan, "json").decode()


@pytest.mark.parametrize("name", EXPECTED)
def test_a_report_gives_its_expected_result(project, name):
    check(project, CASES / name, EXPECTED[name])


def test_a_real_semgrep_report_with_unparsed_files_is_incomplete(project, samples):
    expected = {"exit": 3, "findings": 77, "counts": {"critical": 34, "high": 1, "medium": 42}}
    check(project, samples / "reports/issue_10191.json", expected)
