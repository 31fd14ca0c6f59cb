"""Which rules a sync takes from a repository, before Semgrep has seen them."""

import pytest

from sirius_tasks.analysers.rule_files import OWN_ID, languages_covered, select_rules
from tests.support.semgrep_rules import GOOD, OTHER, rule, rule_file


@pytest.fixture
def select(tmp_path):
    def select(files):
        for number, content in enumerate(files.values()):
            (tmp_path / str(number)).write_bytes(content if isinstance(content, bytes) else content.encode())
        return select_rules({name: tmp_path / str(number) for number, name in enumerate(files)})

    return select


def own_ids(selection):
    return sorted(each["metadata"][OWN_ID] for each in selection.rules)


def test_tests_lint_rules_and_other_yaml_are_left_out_and_counted(select):
    others = {
        "rbac.yaml": "apiVersion: v1\nkind: Role\nrules:\n  - verbs: [get]\n",
        ".yamllint.yml": "rules: {}\n",
        "lint.yml": "rules:\n  line-length: disable\n",
        "meta/id.test.yaml": rule_file(rule("a-test-of-a-rule-for-rules")),
        "go/best-practice/a.yaml": rule_file(rule("untidy"), rule("overflow", metadata={"cwe": "CWE-190"})),
        "template.yaml": rule_file(rule("an-example")),
        "go/a.yaml": rule_file(rule("listing", severity="INVENTORY")),
    }
    selection = select(GOOD | OTHER | others)
    assert own_ids(selection) == ["bash-eval", "door-code", "dynamic-code", "overflow", "privileged", "shell-command"]
    assert selection.left_out == {"lint rule": 3, "test or other YAML file": 5}
    assert selection.faults == ["go/cut-off.yaml does not load: it is not valid YAML, at line 3."]


@pytest.mark.parametrize(
    ("broken", "told"),
    [
        (rule(None), "rule 2 does not load: it has no id"),
        ("text", "rule 2 does not load"),
        (rule("good"), "another rule in the file has its id"),
        (rule("a", "cobol"), "Semgrep has no language cobol"),
        (rule("a", "apex"), "paid edition"),
        (rule("a", pattern=None, patterns=[{"patterns": [{"metavariable-name": {"module": "m"}}]}]), "paid edition"),
        (rule("a", languages="go"), "no list of languages"),
        (rule("a", pattern=None), "no pattern"),
        (rule("a", message=None), "no message"),
        (rule("a", severity=["ERROR"]), "its severity is not one of"),
        (rule("a", paths=["x"]), "no mapping"),
        (rule("a", mode="join"), "mode join"),
        (rule("a", validators=[{"http": {}}]), "would send the secrets"),
    ],
)
def test_a_broken_rule_is_named_and_its_neighbour_is_kept(select, broken, told):
    selection = select({"a.yaml": rule_file(rule("good"), broken)})
    assert own_ids(selection) == ["good"]
    assert [told in fault and fault.startswith("a.yaml: ") for fault in selection.faults] == [True]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
def test_a_file_gives_the_same_rules_however_it_was_saved(select, encoding):
    text = rule_file(rule("a", message="Café")) + "  fix: on\n"
    [plain] = select({"a.yaml": text}).rules
    assert select({"a.YAML": text.replace("\n", "\r\n").encode(encoding)}).rules == [plain]
    assert plain["fix"] == "on"


def test_rules_with_one_id_in_two_files_are_both_kept(select):
    selection = select(
        {"go/sql.yaml": rule_file(rule("sql")), "java/sql injection.yml": rule_file(rule("sql", "java"))}
    )
    assert [each["id"] for each in selection.rules] == ["go.sql.sql", "java.sql_injection.sql"]


def test_aliases_that_expand_without_bounds_are_refused(select):
    levels = "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(12))
    text = f"a0: &a0 {'x' * 999}\n{levels}rules:\n- {{id: a, languages: [go], message: *a12}}\n"
    assert select({"a.yaml": text}).faults == ["a.yaml does not load: its aliases make it too large."]


def test_only_a_rule_for_all_files_of_a_language_covers_it():
    rules = [rule("a", "js"), rule("b", "golang", paths={"include": ["cmd/"]}), rule("c", "generic"), rule("d", "C#")]
    assert languages_covered(rules) == ["c#", "javascript", "typescript"]
