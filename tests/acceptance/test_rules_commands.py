"""`rules` and `tools` as a user types them, on a host without Semgrep."""

import json

import pytest

from tests.support.semgrep_rules import GOOD, OTHER, rule, rule_file


@pytest.fixture(scope="module")
def module_site(module_site, git_server):
    module_site.set(GIT_SOURCES=git_server.url)
    return module_site


@pytest.fixture
def site(scan_site):
    return scan_site


def test_rules_change_in_generations_and_a_bad_source_changes_nothing(site, git_server, tmp_path):
    def status():
        answer = json.loads(site.cli("rules", "status", "--json").stdout)
        return answer["generation"], {part["source"]: part["covers"] for part in answer["parts"]}

    url = git_server.publish("public", GOOD | OTHER)
    synced = site.cli("rules", "sync", url, "--every", "1d")
    assert all(text in synced.stderr for text in ("1 lint rule", "go/cut-off.yaml", "tools install semgrep"))
    assert "nothing has changed" in site.cli("rules", "sync", url).stdout

    (tmp_path / "ours.yml").write_text(rule_file(rule("a", "java", "f()")))
    assert site.cli("rules", "sync", str(tmp_path)).returncode == 0
    both = status()
    assert both == (2, {str(tmp_path): ["java"], url: ["go", "shell", "typescript"]})

    (tmp_path / "ours.yml").write_text("rules:\n  - id: [")
    refused = site.cli("rules", "sync", str(tmp_path))
    assert (refused.returncode, "ours.yml does not load" in refused.stderr, status()) == (2, True, both)

    assert site.cli("rules", "rollback").returncode == 0
    assert status() == (1, {url: ["go", "shell", "typescript"]})


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (["rules", "sync", "."], "has no .yaml or .yml file"),
        (["rules", "sync", ".", "--every", "1d"], "need a git URL"),
        (["rules", "sync", "https://forge.invalid/rules"], "not among the allowed git sources"),
        (["tools", "install", "flawfinder", "trivy"], "semgrep, njsscan, checkov, flawfinder"),
    ],
)
def test_a_bad_argument_is_refused_before_anything_happens(site, tmp_path, arguments, told):
    refused = site.cli(*arguments, cwd=tmp_path)
    assert (refused.returncode, told in refused.stderr, "Installing" in refused.stderr) == (2, True, False)
