import json

import pytest

from sirius_tasks.core.errors import Refused
from sirius_tasks.core.redaction import MARK, redact_structure
from sirius_tasks.schemas.scanner_fields import sha256
from sirius_tasks.schemas.scanner_manifest import MAX_ARTIFACT_BYTES
from tests.support.scanner import read_reports


def bom(vulnerabilities=(), **more):
    inner = {"bom-ref": "2", "name": "inner", "version": "2.0"}
    components = [{"bom-ref": "1", "name": "outer", "purl": "pkg:npm/outer@1.0?id=7", "components": [inner]}]
    document = {"bomFormat": "CycloneDX", "specVersion": "1.6", "components": components}
    return json.dumps(document | {"vulnerabilities": list(vulnerabilities), **more})


def test_each_vulnerability_is_a_finding_per_component_at_its_highest_rating():
    both = [{"ref": "1"}, {"ref": "urn:cdx:serial/1#2"}]
    states = ("not_affected", "resolved", "resolved_with_pedigree", "false_positive")
    sealed = read_reports(
        bom(
            [
                {
                    "id": "CVE-2020-0001",
                    "ratings": [{"severity": "low"}, {"score": 9.1}],
                    "affects": both,
                    "cwes": [79],
                },
                {"id": "GHSA-1", "ratings": [{"severity": "unknown"}], "analysis": {"state": "in_triage"}},
                *({"id": "X", "analysis": {"state": state}, "affects": both} for state in states),
            ],
            metadata={"tools": {"components": [{"name": "grype", "version": "0.9"}]}},
        )
    )
    assert [(each.tool, each.rule, each.severity, each.path, each.cwe) for each in sealed.findings] == [
        ("grype", "CVE-2020-0001", "critical", "inner@2.0", ["CWE-79"]),
        ("grype", "CVE-2020-0001", "critical", "pkg:npm/outer@1.0", ["CWE-79"]),
        ("grype", "GHSA-1", "medium", None, []),
    ]
    assert sealed.manifest.summary.skipped == dict.fromkeys(states, 2)


def test_the_artifact_is_redacted_and_bound_to_the_raw_document():
    value = "Zq81" + "vLm4Tx"
    properties = [{"name": "npm:token", "value": value}, {"name": "from", "value": f"https://u:{value}@x/\0"}]
    raw = bom(properties=properties).encode("utf-16")
    sealed = read_reports({"bom.json": raw})
    [artifact] = sealed.manifest.artifacts
    clean = sealed.artifacts[artifact.name]
    assert [each["value"] for each in json.loads(clean)["properties"]] == [MARK, f"https://u:{MARK}@x/\ufffd"]
    assert json.loads(clean)["components"] == json.loads(raw)["components"]
    assert redact_structure(json.loads(clean)) == json.loads(clean)
    assert (artifact.source, artifact.size, artifact.digest) == ("bom.json", len(clean), sha256(clean))
    assert (artifact.raw_size, artifact.raw_digest) == (len(raw), sha256(raw))


@pytest.mark.parametrize(
    ("document", "told"),
    [
        (lambda: bom([{"ratings": "high"}]), r"\$.vulnerabilities\[0\].ratings"),
        (lambda: bom(padding="x" * MAX_ARTIFACT_BYTES), "16 MiB"),
        (lambda: bom(x="@").replace('"@"', "[" * 400 + "]" * 400), r"line 1, column \d+: .*nested"),
    ],
)
def test_an_unfit_sbom_is_refused(document, told):
    with pytest.raises(Refused, match=f"^bom.json: .*{told}"):
        read_reports({"bom.json": document()})


@pytest.mark.parametrize(
    ("ratings", "severity"),
    [
        ([{"method": "CVSSv3", "vector": "AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H", "score": 0}], "critical"),
        ([{"method": "CVSSv2", "vector": "(AV:N/AC:L/Au:N/C:P/I:P/A:P)", "severity": "unknown"}], "high"),
        ([{"vector": "CVSS:4.0/AV:L/AC:H/AT:P/PR:H/UI:A/VC:L/VI:N/VA:N/SC:N/SI:N/SA:N"}], "low"),
        ([{"method": "other", "score": 9.3}, None], "critical"),
        ([{"method": "CVSSv31", "vector": "CVSS:3.1/AV:N/nonsense"}], "medium"),
        ([{"score": 0.97}, {"method": "OWASP", "score": 3}], "medium"),
        ([{"source": {"name": "EPSS"}, "severity": "low", "score": 2.5}], "medium"),
    ],
)
def test_ratings_are_read_by_their_method(ratings, severity):
    assert [each.severity for each in read_reports(bom([{"id": "X", "ratings": ratings}])).findings] == [severity]


@pytest.mark.parametrize(
    ("versions", "findings"),
    [
        ([{"version": "1.0", "status": "unaffected"}, {"version": "0.9", "status": "affected"}], 0),
        ([{"version": "1.1", "status": "unaffected"}], 1),
        ([{"range": "vers:npm/>=1.1", "status": "unaffected"}], 1),
        ([{"version": "1.0", "status": "unaffected"}, {"version": "1.0"}], 1),
    ],
)
def test_only_a_component_whose_own_version_is_unaffected_is_skipped(versions, findings):
    report = bom([{"id": "X", "affects": [{"ref": "1", "versions": versions}]}])
    summary = read_reports(report).manifest.summary
    assert (summary.findings, summary.results) == (findings, 1)


def test_an_oddity_that_decides_nothing_changes_nothing():
    odd = {"id": "X", "ratings": [{"score": 8}], "cwes": 79, "source": "NVD", "advisories": [None, "url"]}
    sealed = read_reports(bom([odd, None], metadata={"tools": "grype"}, services=[None]))
    assert [each.severity for each in sealed.findings] == ["high"]
