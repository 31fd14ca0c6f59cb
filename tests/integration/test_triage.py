"""States, revisions, pages, deletion and advice."""

import random
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from itertools import permutations
from threading import Barrier

import pytest

from sirius_tasks.core.errors import Conflict, NotFound, Refused
from sirius_tasks.schemas.evidence_enums import Severity, TriageState
from tests.support.evidence import Project, result, sarif

STATES = [state.value for state in TriageState]
SEVERITIES = [severity.value for severity in Severity]
TABLE = {  # counts for the gate, suppressed, needs a reason
    "open": (True, False, False),
    "needs_review": (True, False, False),
    "gate_exempt": (False, False, True),
    "accepted_risk": (False, False, True),
    "ignore": (False, True, True),
    "false_positive": (False, True, True),
    "fixed": (False, True, True),
}


def refusal(error, call, *arguments, **options):
    with pytest.raises(error) as raised:
        call(*arguments, **options)
    return raised.value.code


@pytest.mark.parametrize("state", STATES)
def test_each_state_acts_on_summary_and_gate_as_the_table_says(project, state):
    counts, suppressed, needs_reason = TABLE[state]
    scan = project.scan(result())
    [finding] = project.findings(scan)
    assert (finding["state"], finding["revision"], scan["gate"]["status"]) == ("open", 1, "failed")

    for blank in (None, "", " \n\u200b") * needs_reason:
        assert refusal(Refused, project.set, finding, state, blank) == "reason_required"
    changed = project.set(finding, state, "Why" if needs_reason else None)

    after = project.show(scan)
    assert (changed["revision"], changed["counting"], changed["suppressed"]) == (2, counts, suppressed)
    assert after["gate"]["status"] == ("failed" if counts else "passed")
    assert (after["findings"], after["counts"]["high"], after["states"][state]) == (1, 1, 1)
    assert (after["counting"]["high"], after["suppressed"], after["unsuppressed"]["high"]) == (
        counts,
        suppressed,
        not suppressed,
    )
    assert after["revision"] == scan["revision"] + 1


def test_any_state_follows_any_other_and_each_change_is_recorded(project):
    [finding] = project.findings(project.scan(result()))
    steps = [state for pair in permutations(STATES, 2) for state in pair]
    for revision, state in enumerate(steps, 1):
        finding = project.set(finding, state, f"Step {revision}", revision)

    record = [(each["old_state"], each["state"], each["actor"], each["reason"]) for each in finding["changes"]]
    assert record == [
        (*pair, "admin", f"Step {n}") for n, pair in enumerate(zip(["open", *steps], steps, strict=False), 1)
    ]
    assert [each["at"] for each in finding["changes"]] == sorted(each["at"] for each in finding["changes"])


def test_of_racing_changes_one_wins(project):
    scan = project.scan(result(line=1), result(line=2))
    finding = project.findings(scan)[0]
    barrier = Barrier(6)

    def race(state):
        barrier.wait()
        try:
            return project.set(finding, state, revision=1)["state"]
        except Conflict as error:
            return error.code

    with ThreadPoolExecutor(6) as pool:
        outcomes = list(pool.map(race, STATES[1:]))

    [winner] = [outcome for outcome in outcomes if outcome != "revision_conflict"]
    assert project.states(scan) == [winner, "open"]
    assert {state: count for state, count in project.show(scan)["states"].items() if count} == {winner: 1, "open": 1}


def test_the_api_requires_a_revision(project, scan_site):
    [finding] = project.findings(scan := project.scan(result()))
    with scan_site.http() as http:
        answers = [
            http.patch(f"/v1/findings/{finding['id']}", json={"state": "needs_review"}),
            http.post(f"/v1/scans/{scan['id']}/triage", json={"state": "needs_review", "filter": {}}),
            http.delete(f"/v1/findings/{finding['id']}"),
        ]
    assert [(each.status_code, "revision" in each.json()["detail"]) for each in answers] == [(422, True)] * 3


def test_a_bulk_change_is_all_or_nothing(project):
    scan = project.scan(*(result(line=line) for line in range(1, 4)))
    ids = [finding["id"] for finding in project.findings(scan)]
    [foreign] = project.findings(project.scan(result()))

    assert refusal(NotFound, project.set_all, scan, "ignore", ids=[*ids, foreign["id"]]) == "not_found"
    assert refusal(Conflict, project.set_all, scan, "ignore", ids=ids, revision=2) == "revision_conflict"
    assert refusal(Refused, project.set_all, scan, "ignore", filter={"rul": "R2"}) == "bad_input"
    assert project.states(scan) == ["open"] * 3

    outcome = project.set_all(scan, "ignore", ids=ids[:2])
    assert (outcome["changed"], outcome["scan"]["gate"]["status"]) == (2, "failed")
    assert project.states(scan) == ["ignore", "ignore", "open"]


def test_no_triage_turns_an_incomplete_scan_green(project):
    scan = project.publish(sarif(result(), ok=False))
    assert project.set_all(scan, "false_positive")["scan"]["gate"]["status"] == "incomplete"
    assert project.delete(project.findings(scan)[0])["scan"]["gate"]["status"] == "incomplete"
    project.policy(limits={"high": None})
    assert project.gate(scan) == "incomplete"


def test_pages_and_details_are_bound_to_the_collections_revision(project):
    scan = project.scan(*(result(line=line) for line in range(1, 4)))
    path = f"/v1/scans/{scan['id']}/findings"
    page = project.api.get(path, limit=1)
    other = project.scan(result())
    assert (
        refusal(Refused, project.api.get, f"/v1/scans/{other['id']}/findings", cursor=page["next_cursor"])
        == "bad_cursor"
    )

    project.set(page["items"][0], "needs_review")

    assert refusal(Conflict, project.api.get, path, cursor=page["next_cursor"]) == "revision_conflict"
    assert refusal(Conflict, project.api.get, path, revision=page["revision"]) == "revision_conflict"
    assert (
        refusal(Conflict, project.detail, page["items"][0], collection_revision=page["revision"]) == "revision_conflict"
    )


def test_deleting_a_finding_checks_its_revision_and_is_recorded(project):
    scan = project.scan(result())
    [finding] = project.findings(scan)
    assert refusal(Conflict, project.delete, finding, revision=2) == "revision_conflict"

    after = project.delete(finding, reason="Quotes a customer")["scan"]

    assert (after["findings"], after["deleted"], after["gate"]["status"]) == (0, 1, "passed")
    assert after["gate"]["notes"] == ["Not counted: 1 deleted finding."]
    [record] = project.api.get(f"/v1/scans/{scan['id']}/deletions")
    assert (record["actor"], record["reason"], record["detail"]["rule"]) == ("admin", "Quotes a customer", "R1")
    assert refusal(NotFound, project.detail, finding) == "not_found"


def test_deleting_a_scan_leaves_a_record_and_its_neighbours(project, scan_site):
    before, scan, after = (project.scan(result()) for _ in range(3))
    finding = project.set(project.findings(scan)[0], "ignore")

    project.api.request("DELETE", f"/v1/scans/{scan['id']}")

    assert refusal(NotFound, project.show, scan) == refusal(NotFound, project.detail, finding)
    assert project.states(before) == project.states(after) == ["open"]
    assert project.api.get(f"/v1/projects/{project.name}/changes")[0]["detail"]["scan"] == scan["id"]
    assert not scan_site.sql(
        "SELECT FROM sirius_tasks.findings WHERE scan_number = :n", n=int(finding["id"].split("-")[0])
    )


def test_advice_changes_no_state_revision_or_gate(project, scan_site):
    scan = project.scan(result())
    [finding] = project.findings(scan)
    advisor = scan_site.client(scan_site.token("advise", name="advisor"))
    path = f"/v1/findings/{finding['id']}/advice"

    advisor.request("PUT", path, json={"summary": "Harmless", "suggested_state": "false_positive", "confidence": 0.9})

    assert refusal(Refused, advisor.request, "PUT", path, json={"summary": "x", "state": "ignore"}) == "bad_input"
    assert (project.findings(scan), project.show(scan)) == ([finding], scan)
    advice = project.detail(finding)["advice"]
    assert (advice["advisor"], advice["suggested_state"]) == ("advisor", "false_positive")


PATHS = [
    "a.py",
    "src/a.py",
    "src/a.py.bak",
    "src/lib/b_c.py",
    "src/lib/bXc.py",
    "src-old/a.py",
    "src2/ü.py",
    "tests/t.py",
    None,
]
CHOICES = {
    "severity": [["high"], ["critical", "low"], ["info"]],
    "state": [["open"], ["ignore", "needs_review"], ["fixed"]],
    "tool": ["lint", "Other", "Nobody"],
    "rule": ["R0", "S"],
    "path": ["src", "./src/", "src/a.py", "src/lib/b_c.py", "src*", "*.bak", "src/*/b*", "src2/ü.py", "zzz", "%"],
    "search": ["ABOUT r1", "call_R2", "%"],
    **dict.fromkeys(("secret", "new", "excluded", "counting"), (True, False)),
}


def matches(finding, name, wanted):
    if name == "path":
        pattern = wanted.removeprefix("./").rstrip("/")
        return finding["path"] is not None and any(fnmatchcase(finding["path"], pattern + tail) for tail in ("", "/*"))
    if name == "search":
        return any(wanted.lower() in (finding[field] or "").lower() for field in ("message", "snippet", "rule", "path"))
    if name == "tool":
        return finding["tool"].lower() == wanted.lower()
    if name == "excluded":
        return bool(finding[name]) == wanted
    return finding[name] in wanted if isinstance(wanted, list) else finding[name] == wanted


def test_pages_bulk_changes_and_summary_agree_with_a_plain_reading_of_any_filter(scan_site):
    project, dice = Project(scan_site), random.Random(5)
    rules = [dice.choice(["R0", "R1", "R2", "S"]) for _ in range(240)]
    results = [
        result(rule, dice.choice(SEVERITIES[:4]), dice.choice(PATHS), n + 1, secret=rule == "S")
        for n, rule in enumerate(rules)
    ]
    project.policy(exclusions=[{"paths": ["tests/"], "reason": "Fixtures"}])
    baseline = project.publish(sarif(*results[:60]), sarif(tool="Other"))
    scan = project.publish(sarif(*results[:180]), sarif(*results[180:], tool="Other"), baseline=baseline["id"])
    for finding in dice.sample(project.findings(scan), 12):
        project.delete(finding)
    everything, hits = project.findings(scan), 0

    for round_ in range(120):
        where = {name: dice.choice(CHOICES[name]) for name in dice.sample(sorted(CHOICES), dice.randint(1, 3))}
        expected = [each for each in everything if all(matches(each, *condition) for condition in where.items())]
        assert project.findings(scan, limit=dice.choice([17, 1000]), **where) == expected, where
        hits += bool(expected)
        if round_ % 6 == 0:
            outcome = project.set_all(scan, dice.choice(STATES), filter=where)
            everything = project.findings(scan)
            assert outcome["changed"] == len(expected), where
            assert outcome["scan"]["states"] == {
                state: sum(each["state"] == state for each in everything) for state in STATES
            }
            assert sum(outcome["scan"]["counting"].values()) == sum(each["counting"] for each in everything)
    assert hits > 50


def test_the_path_of_the_tree_itself_selects_every_file(project):
    scan = project.scan(result(path="a.py"), result(path="src/b.py"), result(path=None))
    for path in (".", "./"):
        assert [each["path"] for each in project.findings(scan, path=path)] == ["a.py", "src/b.py"]


def test_groups_come_worst_first_and_say_what_still_counts(project):
    low = (result("Many", "low", line=line) for line in range(1, 6))
    scan = project.scan(*low, result("One"), result("Two", line=1), result("Two", "low", line=2))
    project.set_all(scan, "ignore", filter={"rule": "Many"})

    groups = project.api.get(f"/v1/scans/{scan['id']}/groups")

    figures = [(each["name"], each["severity"], each["findings"], each["counting"]) for each in groups]
    assert figures == [("Two", "high", 2, 2), ("One", "high", 1, 1), ("Many", "low", 5, 0)]
