"""Small or plain reports that must not cost far more memory than their size."""

import json
import tracemalloc

import pytest

from sirius_tasks.core.errors import Refused
from tests.support.scanner import read_reports, result, sarif

WORDS = "word " * 200_000


def bom(components, vulnerabilities):
    return json.dumps({"bomFormat": "CycloneDX", "components": components, "vulnerabilities": vulnerabilities})


def nmap(script):
    port = f'<port protocol="tcp" portid="1"><state state="open"/>{script}</port>'
    return f'<nmaprun><host><address addr="192.0.2.1"/><ports>{port}</ports></host></nmaprun>'


REFS = [str(number) for number in range(300)]
ENTRIES = "".join(f'<table><elem key="id">A{ref}</elem><elem key="cvss">5.0</elem></table>' for ref in REFS)
REPORTS = {
    "shared description": lambda: bom(
        [{"bom-ref": ref, "name": ref} for ref in REFS],
        [{"id": "X", "description": WORDS, "affects": [{"ref": ref} for ref in REFS]}],
    ),
    "shared component": lambda: bom(
        [{"bom-ref": "1", "name": WORDS}], [{"id": ref, "affects": [{"ref": "1"}]} for ref in REFS]
    ),
    "long message": lambda: sarif([result(message="app.py password=x " * 200_000)]),
    "long secret": lambda: sarif([result(snippet='x = "a1b2c3d4e5" ' * 200_000)], name="gitleaks"),
    "repeated argument": lambda: sarif([{"message": {"text": "{0}" * 300, "arguments": [WORDS]}}]),
    "shared summary": lambda: sarif(
        [{"ruleId": f"R/{ref}"} for ref in REFS], [{"id": "R", "shortDescription": {"text": WORDS}}]
    ),
    "shared software": lambda: nmap(f'<script id="vulners" output=""><table key="{WORDS}">{ENTRIES}</table></script>'),
}


@pytest.mark.parametrize("name", REPORTS)
def test_a_long_text_is_cut_before_it_is_copied_or_redacted(name):
    report = REPORTS[name]().encode()
    tracemalloc.start()
    try:
        assert read_reports(report).findings
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 40 << 20


def test_a_report_that_expands_a_template_without_end_is_refused():
    results = [{"ruleId": "R", "message": {"id": "m", "arguments": [number]}} for number in range(10_000)]
    with pytest.raises(Refused, match="expand to more than"):
        read_reports(sarif(results, [{"id": "R", "messageStrings": {"m": {"text": "{0} " + WORDS}}}]))
