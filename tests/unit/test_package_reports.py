"""How package scanners name a vulnerable package in SARIF and CycloneDX."""

import json

import pytest

from sirius_tasks.scanner.formats import read_report
from sirius_tasks.scanner.formats.dialects import dialect_of
from sirius_tasks.scanner.formats.packages import affected_package
from sirius_tasks.scanner.identity.fingerprints import Fingerprinter
from sirius_tasks.scanner.scan.languages import language_by_name
from sirius_tasks.scanner.scan.results import Collection, ToolResult
from tests.support.scanner import SALT, read_reports, result, sarif

CVE = "CVE-2030-0001"
# Tool, rule, path, message and logical location. {v} is the package's version, and {tag} the image's.
RESULTS = [
    (
        "Trivy",
        CVE,
        "app/app-{tag}.jar/lib/libx-{v}.jar",
        f"Package: libx\nInstalled Version: {{v}}\nVulnerability {CVE}\nSeverity: HIGH\nFixed Version: 2.0, 3.1",
        "",
    ),
    (
        "grype",
        f"{CVE}-libx",
        "app//lib/apk/db/installed",
        "A high vulnerability in apk package: libx, version {v} was found in image app:{tag} at: /lib/apk/db/installed",
        "app:{tag}@sha256:11:/lib/apk/db/installed",
    ),
    ("Grype", f"{CVE}-libx", "lib/libx-{v}.jar", "The path lib/libx-{v}.jar reports libx at version {v}  which", ""),
    ("osv-scanner", CVE, "yarn.lock", f"Package 'libx@{{v}}' is vulnerable to '{CVE}' (also known as 'GHSA-1').", ""),
    ("dependency-check", CVE, "repository/libx/{v}/libx-{v}.jar", "A flaw", "pkg:maven/libx@{v}"),
    ("Checkov", f"{CVE}_libx@{{v}}", "requirements.txt", "A flaw", ""),
    ("any scanner", CVE, "app:{tag} (alpine 3.20)", "Package : pkg:apk/libx@{v}?os={tag}", ""),
]


@pytest.mark.parametrize("row", RESULTS, ids=[row[0] for row in RESULTS])
def test_a_new_version_or_image_tag_changes_neither_advisory_package_nor_manifest(row):
    seen = []
    for version, tag in (("1.0.1", "7.1"), ("1.2.0", "7.2")):
        tool, rule, path, message, logical = (each.format(v=version, tag=tag) for each in row)
        item = result(rule, path, message=message)
        item["locations"][0]["logicalLocations"] = [{"fullyQualifiedName": logical}]
        [finding] = read_reports(sarif([item], name=tool)).findings
        assert (finding.extras.package.name, finding.extras.package.version) == ("libx", version)
        assert CVE in [finding.rule, *finding.extras.aliases]
        seen.append(affected_package(dialect_of(tool), rule, message, path, [logical]).manifest or path)
    assert seen[0] == seen[1]


def test_a_finding_in_code_has_no_package():
    misconfiguration = result("DS002", "Dockerfile", message="Artifact: Dockerfile\nSeverity: HIGH")
    [finding] = read_reports(sarif([misconfiguration], name="Trivy")).findings
    assert not (finding.extras and finding.extras.package)


def test_of_the_packages_that_osv_scanner_lists_only_the_installed_one_is_a_finding():
    component = {"bom-ref": "pkg:npm/libx@1.0", "purl": "pkg:npm/libx@1.0", "name": "libx"}
    affects = [{"ref": "pkg:npm/libx"}, {"ref": "pkg:npm/libx"}, {"ref": "pkg:npm/libx-es"}]
    vulnerability = {"id": "GHSA-1", "references": [{"id": CVE}], "affects": affects}
    sealed = read_reports(
        json.dumps({"bomFormat": "CycloneDX", "components": [component], "vulnerabilities": [vulnerability]})
    )
    assert [(each.extras.package.name, each.extras.aliases) for each in sealed.findings] == [("libx", [CVE])]
    assert sealed.manifest.summary.skipped == {"unaffected": 1}


@pytest.mark.parametrize(
    ("tool", "rules", "run", "covered"),
    [
        ("Semgrep OSS", [], {}, {"a.go", "a.js", "a.py", "a.tf"}),
        ("Semgrep OSS", [{"id": "python.lang.security.eval"}, {"id": "our-rule"}], {}, {"a.py"}),
        ("CodeQL", [{"id": "js/xss"}], {}, {"a.js"}),
        ("gosec", [], {}, {"a.go"}),
        ("Trivy", [{"id": "DS002", "name": "Misconfiguration"}], {}, {"a.tf"}),
        ("Trivy", [{"id": CVE, "name": "OsPackageVulnerability"}], {}, set()),
        ("Trivy", [], {"properties": {"imageName": "app"}}, set()),
    ],
)
def test_a_report_covers_the_languages_of_its_tool_or_of_its_rules(tool, rules, run, covered, tmp_path):
    file = tmp_path / "report"
    file.write_text(sarif([], rules, tool, **run))
    reading = ToolResult(Collection(Fingerprinter(SALT)), tool)
    read_report(file, lambda *_: reading)
    languages = dialect_of(tool).languages if reading.languages is None else reading.languages
    assert {name for name in ("a.go", "a.js", "a.py", "a.tf") if language_by_name(name) in languages} == covered
