"""A pull request's scan takes over its baseline's results, and must come out exactly as a full scan does."""

import base64
import json
import random
import sys
import zlib
from dataclasses import replace

import msgspec
import pytest

from sirius_tasks.analysers.rule_files import select_rules
from sirius_tasks.core.data_files import DataFiles
from sirius_tasks.scanner.config import Config
from sirius_tasks.scanner.tools import bandit, registry, semgrep
from sirius_tasks.schemas.evidence_enums import Severity
from sirius_tasks.schemas.scanner_fields import sha256
from sirius_tasks.schemas.scanner_request import DataGeneration, DataKind, DataPart, SeverityOverride
from sirius_tasks.schemas.traits import decode_outline
from tests.support.analysers import installed_tools
from tests.support.scanner import github_token, read_reports
from tests.support.semgrep_rules import GOOD, LIMITED_TO_PATHS, rule, rule_file
from tests.support.tracking import Repository, write_files

QUICK_TOOLS = ["bandit", "kingfisher", "zizmor", "flawfinder"]
PASSWORD = "walrus" + "Tango4711"
SHELL = "subprocess.call(text, shell=True)"
WORKFLOW = "on: pull_request_target\njobs:\n  a:\n    runs-on: ubuntu-latest\n    steps:\n      - run: make\n"
# For each sort of file: how it starts, and the lines that edits add. A secret in one file is quoted in others.
SORTS = {
    "{}.py": ("import subprocess\n", [SHELL, f"{SHELL}  # nosec", "assert a", f"eval('{PASSWORD}')", "b = 1"]),
    "tests/{}.py": ("", ["assert a", "eval(a)", "def f():\n    eval(a)", f"password = '{PASSWORD}'  # nosec"]),
    "old/{}.py": ("", ["print 'a'", f"eval('{github_token(1)}')", f"password = '{PASSWORD}'", "eval(a)"]),
    "{}.c": ("", ["void f() { gets(b); }", "void g() { gets(c); } // Flawfinder: ignore", "/* open", "/* */"]),
    ".github/workflows/{}.yml": (
        WORKFLOW,
        [
            "      - uses: actions/checkout@v4",
            "      - uses: someone/thing@main # zizmor: ignore[unpinned-uses]",
            "      - run: echo ${{ github.event.pull_request.title }}",
        ],
    ),
    "{}.md": ("", ["Some words.", f"token: {github_token(2)}", f"the door opens to {PASSWORD}"]),
}
SORTS_FOR_SEMGREP = {
    "{}.go": ("package a\n", ["var a = exec.Command(b)", "var b = exec.Command(c) // nosemgrep", "func ((("]),
    "routes/{}.ts": ("let a = 1;\n", ["new Function(a);", "document.write(a);", "const r = /-->$/;", "let b = 2;"]),
    "{}.js": ("", ["app.get('/', function (req, res) { eval(req.query.a); });", "var a = 1;"]),
    "{}.vue": ("", ['<template><p v-html="a"/></template>', "<script>document.write(a)</script>"]),
    "{}.ejs": ("", ["<%- name %>", "<p>"]),
    "{}-compose.yml": ("", ["privileged: true", "a: [", "b: 1"]),
    "{}.h": ("", ["int a = atoi(b);", "int c;"]),
    "{}.cpp": ("", ["int a = atoi(b);"]),
}
RULES = GOOD | LIMITED_TO_PATHS
RULES |= {"c.yaml": rule_file(rule("in-c", "c", "atoi(...)"), rule("in-cpp", "cpp", "atoi(...)"))}
RULES |= {"python.yaml": rule_file(rule("quotes", "python", "eval($X)", message="Runs $X"))}


class Scans:
    """Runs the real tools in this process."""

    def __init__(self, folder, tools):
        self.folder, self.tools = folder, tools
        self.config = Config(tools_folder=str(installed_tools()))
        self.data = []

    def sync(self, sources):
        for name, text in sources.items():
            write_files(self.folder, {name: text})
        rules = json.dumps({"rules": select_rules({name: self.folder / name for name in sources}).rules})
        digest = sha256(rules.encode())
        DataFiles(self.config.cache).add(digest, [rules.encode()])
        part = DataPart(name="semgrep", digest=digest, covers=[], age_days=1)
        self.data = [DataGeneration(kind=DataKind.RULES, number=1, parts=[part])]

    def full(self, files, **request):
        tree = {f"tree/{name}": text for name, text in files.items()}
        return read_reports(tree, self.config, tools=self.tools, data=self.data, **request)

    def compared(self, files, baseline, **request):
        """Scans with the baseline's results and without. Returns the first, after checking that both agree."""
        entries = decode_outline(base64.b64decode(baseline.manifest.outline)).entries
        request["baseline_entries"] = base64.b64encode(entries).decode()
        quick = self.full(files, earlier_results=baseline.manifest.reusable, **request)
        full = self.full(files, **request)
        assert quick.results == full.results
        assert outcome(quick.manifest) == outcome(full.manifest)
        return quick


def outcome(manifest):
    fields = msgspec.to_builtins(manifest)
    del fields["summary"]["spared_files"]
    return {name: fields[name] for name in fields.keys() - {"run_id", "request_digest", "result_digest", "reusable"}}


def anew(scan):
    return scan.manifest.summary.files - scan.manifest.summary.spared_files


def stored(scan):
    return zlib.decompress(base64.b64decode(scan.manifest.reusable))


def random_file(chance, sorts, sort):
    start, lines = sorts[sort]
    return start + "".join(f"{line}\n" for line in chance.choices(lines, k=chance.randint(1, 3)))


def changed(chance, sorts, tree):
    """`tree` is by sort and name. One to four edits, renames, deletions or new files."""
    tree = dict(tree)
    for number in range(chance.randint(1, 4)):
        sort, name = key = chance.choice(sorted(tree))
        match chance.choice(["edit", "edit", "rename", "delete", "add"]):
            case "edit":
                tree[key] += chance.choice(sorts[sort][1]) + "\n"
            case "rename":
                tree[chance.choice([it for it in sorts if it[-3:] == sort[-3:]]), f"a{name}"] = tree.pop(key)
            case "delete":
                del tree[key]
            case "add":
                tree[sort, f"b{number}"] = random_file(chance, sorts, sort)
    return tree


def named(tree):
    return {sort.format(name): text for (sort, name), text in tree.items()}


@pytest.mark.parametrize(
    ("seed", "tools", "rounds"),
    [
        (1, QUICK_TOOLS, 1),
        *(pytest.param(seed, QUICK_TOOLS, 10, marks=pytest.mark.more) for seed in range(2, 6)),
        *(pytest.param(seed, [*QUICK_TOOLS, "semgrep", "njsscan"], 3, marks=pytest.mark.more) for seed in range(6, 9)),
    ],
)
def test_after_random_changes_a_scan_that_takes_results_over_equals_a_full_one(tmp_path, seed, tools, rounds):
    chance, scans = random.Random(seed), Scans(tmp_path, tools)
    sorts = SORTS | (SORTS_FOR_SEMGREP if "semgrep" in tools else {})
    scans.sync(RULES)
    tree = {(sort, f"f{number}"): random_file(chance, sorts, sort) for sort in sorts for number in range(4)}
    rating = SeverityOverride(tool="bandit", severity=Severity.LOW, reason="Only on main")
    baseline = scans.full(named(tree), severities=[rating])
    assert {finding.tool for finding in baseline.results} == set(tools)
    assert not any(secret.encode() in stored(baseline) for secret in (github_token(1), github_token(2)))
    for _ in range(rounds):
        policy = chance.choice([{}, {"excluded_paths": ["old/"]}, {"skips": ["bandit:*", "semgrep:*"]}])
        quick = scans.compared(named(changed(chance, sorts, tree)), baseline, **policy)
        assert anew(quick) < quick.manifest.summary.files * 0.7


@pytest.fixture
def scans(tmp_path):
    return Scans(tmp_path, ["bandit"])


def test_a_secret_that_comes_or_goes_in_one_file_is_redacted_in_the_results_of_another(scans):
    plain = {"quotes.py": f"eval('{PASSWORD}')\n", "other.py": "eval(a)\n"}
    with_secret = plain | {"settings.py": f"password = '{PASSWORD}'  # nosec\n"}
    before = scans.full(plain)
    comes = scans.compared(with_secret, before)
    assert (PASSWORD in before.text, PASSWORD in comes.text, anew(comes)) == (True, False, 1)

    before = scans.full(with_secret)
    assert PASSWORD.encode() not in stored(before)
    stays, goes = scans.compared(with_secret, before), scans.compared(plain, before)
    assert (PASSWORD in stays.text, anew(stays), PASSWORD in goes.text, anew(goes)) == (False, 1, True, 0)


def test_only_files_with_the_same_path_and_content_and_no_gap_are_spared(scans):
    files = {"tests/a.py": "assert a\n", "b.py": "eval(b)\n", "old.py": "print 'a'\n", "README": "a"}
    baseline = scans.full(files)
    assert anew(baseline) == 4
    assert anew(scans.compared(files | {"README": "b"}, baseline)) == 2
    moved = scans.compared({"a.py": files["tests/a.py"], "b.py": files["b.py"]}, baseline)
    assert (anew(moved), sorted(it.rule for it in moved.findings), moved.manifest.reusable) == (
        1,
        ["B101", "B307"],
        None,
    )


def test_checkov_is_spared_only_while_none_of_its_files_changes(tmp_path):
    scans, secret = Scans(tmp_path, ["checkov"]), f"RUN curl -k https://example.com/{PASSWORD}"
    files = {
        "Dockerfile": f"# checkov:skip=CKV_DOCKER_2\nFROM python:3.13\n{secret}\n",
        "main.tf": 'resource "aws_db_instance" "shop" {\n  publicly_accessible = var.public\n}\n',
        "vars.tf": 'variable "public" {\n  default = true\n}\n',
        "terraform.tfvars": "public = false\n",
        "README.md": "Words",
    }
    baseline = scans.full(files)
    assert {"CKV2_DOCKER_2", "CKV_DOCKER_2"} <= {each.rule for each in baseline.results}
    assert PASSWORD.encode() not in stored(baseline)
    quick = scans.full(files | {"README.md": "Other words"}, earlier_results=baseline.manifest.reusable)
    assert (anew(quick), quick.results, quick.tools) == (1, baseline.results, baseline.tools)

    # No file that remains has changed.
    opened = scans.full(
        {name: files[name] for name in ("main.tf", "vars.tf")}, earlier_results=baseline.manifest.reusable
    )
    assert ["CKV_AWS_17" in {each.rule for each in scan.findings} for scan in (baseline, opened)] == [False, True]


def change_bandit(monkeypatch, *command):
    tool = replace(bandit.TOOL, settings=msgspec.structs.replace(bandit.TOOL.settings, command=list(command)))
    monkeypatch.setattr(registry, "BUILT_IN", (tool,))


def test_nothing_is_taken_over_from_another_project_version_or_setting_or_from_damaged_results(scans, monkeypatch):
    files = {"a.py": "eval(a)\n"}
    baseline = scans.full(files)

    def examined(results=baseline.manifest.reusable, **request):
        return anew(scans.full(files, earlier_results=results, **request))

    assert (examined(), examined(salt="another-" * 3), examined(baseline.manifest.reusable[:40])) == (0, 1, 1)
    with monkeypatch.context() as patch:
        patch.setattr("importlib.metadata.version", lambda _: "99")
        assert examined() == 1
    change_bandit(monkeypatch, *bandit.TOOL.settings.command, "--skip=B101")
    assert examined() == 1


def test_a_tool_that_crashes_on_one_file_leaves_what_it_does_in_a_full_scan(scans, monkeypatch):
    crashing = 'grep -q crash *.py && exit 9; exec "$0" -m bandit "$@"'
    change_bandit(monkeypatch, "sh", "-c", crashing, sys.executable, *bandit.TOOL.settings.command[1:])
    files = {"a.py": "eval(a)\n", "vendor/b.py": "eval(b)\n"}
    broken, excluded = files | {"vendor/c.py": "crash\n"}, {"excluded_paths": ["vendor/"]}
    baseline = scans.full(files)
    assert scans.compared(broken, baseline).tools["bandit"].outcome == "failed"
    assert [it.path for it in scans.compared(broken, baseline, **excluded).findings] == ["a.py"]
    # This baseline is complete, although it has not examined the excluded files.
    assert len(scans.compared(files, scans.full(broken, **excluded)).findings) == 2


def test_a_message_with_a_secret_is_not_kept_and_new_rules_reach_unchanged_files(tmp_path):
    scans = Scans(tmp_path, ["semgrep"])
    files = {"a.py": "eval(plain)\nexec(a)\n", "b.py": f"eval('{github_token(1)}')\n"}
    scans.sync({"a.yaml": rule_file(rule("a", "python", "eval($X)", message="Runs $X"))})
    baseline = scans.full(files)
    assert (b"Runs plain" in stored(baseline), github_token(1).encode() in stored(baseline)) == (True, False)
    scans.sync({"a.yaml": rule_file(rule("a", "python", "exec(...)"))})
    assert [it.line for it in scans.full(files, earlier_results=baseline.manifest.reusable).findings] == [2]


@pytest.mark.more
def test_semgrep_finds_with_the_rules_for_a_file_what_it_finds_with_all(tmp_path, monkeypatch):
    scans, sorts = Scans(tmp_path, ["semgrep"]), SORTS | SORTS_FOR_SEMGREP
    scans.sync(RULES)
    files = {sort.format("a"): start + "\n".join(lines) for sort, (start, lines) in sorts.items()}
    baseline = scans.full(files)
    narrowed = {}
    for name in files:
        edited = files | {name: files[name] + "\n"}
        narrowed[name] = scans.full(edited, earlier_results=baseline.manifest.reusable).results
    monkeypatch.setattr(semgrep, "rules_for", lambda rules, *_: rules)
    expected = [(it.fingerprint, it.line) for it in scans.full(files).results]
    assert {name: [(it.fingerprint, it.line) for it in found] for name, found in narrowed.items()} == dict.fromkeys(
        files, expected
    )


def test_only_a_pull_request_takes_results_over_and_only_from_the_policys_baseline(project, tmp_path):
    repository = Repository(project, tmp_path / "shop")
    repository.commit({"a.py": "eval(alpha)\n", "b.py": "eval(beta)\n", "c.py": "eval(gamma)\n", "README": "a"})
    main = repository.scan()
    repository.branch("change")
    repository.commit({"d.py": f"import subprocess\n{SHELL}\n"})
    assert repository.scan("pr/1", baseline="main")["examined_anew"] == 5

    project.policy(baseline="main")
    quick = repository.scan("pr/1")
    shown = project.site.cli("scans", "show", quick["number"]).stdout
    assert "1 file examined anew" in shown
    assert b"1 of 5 files examined anew" in project.export(quick, "markdown")
    options = ("--project", project.name, "--ref=pr/1", "--tool=bandit", "--json")
    full = project.site.cli("scan", repository.folder, *options, "--full").json
    assert (main["examined_anew"], quick["examined_anew"], full["examined_anew"]) == (4, 1, 5)
    for field in ("counts", "counting", "new", "tools", "status"):
        assert quick[field] == full[field]
    assert (quick["new"], quick["gate"]["status"], quick["gate"]["reasons"]) == (2, "failed", full["gate"]["reasons"])
    assert repository.scan("pr/2", baseline="pr/1")["examined_anew"] == 5

    project.delete(project.findings(main)[0])
    [[kept]] = project.site.sql("SELECT reusable FROM sirius_tasks.scans WHERE id = :id", id=main["id"])
    assert (b"a.py" in zlib.decompress(kept), b"b.py" in zlib.decompress(kept)) == (False, True)
    after = repository.scan("pr/1")
    assert (after["examined_anew"], after["findings"]) == (2, quick["findings"])
    assert repository.scan("main")["examined_anew"] == 5
