"""Policy, baseline, carried triage, history, and who may ask for them."""

import pytest

from sirius_tasks.core.errors import Conflict, Forbidden, Refused
from tests.support.evidence import Project, result, sarif

SAME = {"code": "run(command)"}


def gate(scan):
    return scan["gate"]["status"]


@pytest.mark.parametrize(
    ("finding", "reasons"),
    [
        (result(severity="critical"), ["1 critical finding; the policy allows none."]),
        (result(severity="high"), ["1 high finding; the policy allows none."]),
        (result(severity="low", secret=True), ["1 secret; the policy allows none."]),
        (result(severity="medium"), []),
    ],
)
def test_the_default_gate_allows_no_critical_no_high_and_no_secret(project, finding, reasons):
    scan = project.scan(finding)
    assert (gate(scan), scan["gate"]["reasons"]) == ("failed" if reasons else "passed", reasons)


def test_gates_follow_the_policy_in_both_directions(project):
    scan = project.scan(result(line=1), result(line=2), result("S", "low", secret=True))
    project.policy(limits={"high": 2}, block_secrets=False)
    assert project.gate(scan) == "passed"
    project.policy(limits={"high": 1}, block_secrets=False)
    assert project.show(scan)["gate"]["reasons"] == ["2 high findings; the policy allows 1."]
    project.policy(limits={"high": None, "low": 0}, block_secrets=False)
    assert project.show(scan)["gate"]["reasons"] == ["1 low finding; the policy allows none."]
    with pytest.raises(Conflict, match="revision 3, not 2"):
        project.api.request("PUT", f"/v1/projects/{project.name}/policy", json={"policy": {}, "revision": 2})


def test_a_required_tool_that_is_lacking_makes_old_and_new_gates_incomplete(project):
    old = project.scan()
    project.policy(required_tools=["lint", "Semgrep"])
    assert (gate(old), project.gate(old), project.scan()["status"]) == ("passed", "incomplete", "incomplete")
    assert gate(project.publish(sarif(), sarif(tool="semgrep"))) == "passed"


def test_exclusions_take_findings_out_of_the_gate_until_they_are_withdrawn(project):
    exclusions = [
        {"paths": ["tests/"], "reason": "Fixtures"},
        {"rule": "Noisy", "reason": "Always wrong"},
        {"rule": "R1", "paths": ["docs/*.py"], "reason": "Examples"},
    ]
    project.policy(exclusions=exclusions)
    covered = [result(path="tests/a.py"), result(path="tests/b/c.py"), result("Noisy"), result(path="docs/a.py")]
    scan = project.scan(*covered)
    assert (gate(scan), scan["findings"], scan["excluded"]) == ("passed", 4, 4)
    assert [each["findings"] for each in scan["exclusions"]] == [2, 1, 1]

    others = [
        result("R2", path="docs/a.py"),
        result(path="tests2/a.py"),
        result(path="tests/../a.py"),
        result(path=None),
    ]
    assert project.scan(*covered, *others)["counting"]["high"] == 4

    project.policy(exclusions=exclusions[1:])
    assert project.gate(scan) == "incomplete"


@pytest.mark.parametrize(
    "exclusion",
    [{"reason": "Everything"}, {"rule": "R1", "reason": " "}, {"paths": ["lib/", "!lib/ours"], "reason": "x"}],
)
def test_an_exclusion_that_would_hide_more_than_it_says_is_refused(project, exclusion):
    with pytest.raises(Refused, match="exclusions"):
        project.policy(exclusions=[exclusion])


def test_a_baseline_gates_on_new_findings_alone(project):
    old = result("Old", **SAME)
    assert gate(project.scan(old, ref="feature", baseline="main")) == "failed"
    main = project.scan(old, result("Mild", "medium"), ref="main")
    project.publish(sarif(old, result("New"), ok=False), ref="main")

    moved = project.scan(result("Old", line=90, **SAME), ref="feature", baseline="main")
    assert (gate(moved), moved["new"], moved["baseline"]) == ("passed", 0, main["id"])
    assert gate(project.scan(old, baseline=str(main["number"]))) == "passed"
    for worse in (result("New"), result("Mild", "high"), result("Old", line=2, **SAME)):
        scan = project.scan(old, worse, baseline="main")
        assert scan["gate"]["reasons"] == ["1 new high finding; the policy allows none."]


def test_no_ref_takes_the_place_of_the_scan_that_a_policy_names_as_baseline(project, scan_site):
    approved = project.scan(ref="main")
    assert project.policy(baseline=str(approved["number"]))["policy"]["baseline"] == approved["id"]
    pipeline = Project(scan_site, scan_site.token("scan"), project.name)
    for ref in (str(approved["number"]), approved["id"]):
        pipeline.scan(result(), ref=ref)
    scan = pipeline.scan(result(), ref="feature")
    assert (gate(scan), scan["baseline"]) == ("failed", approved["id"])


def test_a_gates_notes_add_up_and_say_whose_scan_the_baseline_is(project):
    found = [result(path="vendor/a.py"), result("Seen"), result("Old")]
    main = project.scan(*found, ref="main")
    project.policy(exclusions=[{"paths": ["vendor/"], "reason": "Not ours"}])
    scan = project.scan(*found, result("New"), baseline="main")
    project.set_all(scan, "ignore", ids=[each["id"] for each in project.findings(scan, excluded=True)])
    project.set_all(scan, "ignore", filter={"rule": "Seen"})
    assert project.show(scan)["gate"]["notes"] == [
        "Not counted: 1 finding that the policy excludes.",
        "Not counted: 1 finding set aside by triage.",
        f"Not counted: 1 finding already in the baseline (scan {main['number']} of main, by {main['client']}).",
    ]


def test_a_scan_that_lacks_a_tool_of_its_baseline_is_incomplete(project):
    project.publish(sarif(), sarif(tool="Other"), ref="main")
    assert gate(project.scan(baseline="main")) == "incomplete"


def test_another_projects_scan_is_no_baseline(project, scan_site):
    foreign = Project(scan_site).scan(result())
    scan = project.scan(result(), baseline=foreign["id"])
    assert (gate(scan), scan["baseline"]) == ("failed", None)


def test_running_a_red_pipeline_again_does_not_turn_the_baselines_own_ref_green(project, scan_site):
    project.policy(baseline="main")
    pipeline = Project(scan_site, scan_site.token("scan"), project.name)
    gates = [pipeline.scan(result(), ref="main"), pipeline.scan(result(), ref="main")]
    gates += [pipeline.scan(result(), ref="main", baseline="main"), pipeline.scan(result(), ref="feature")]
    assert list(map(gate, gates)) == ["failed", "failed", "failed", "passed"]


def test_a_new_scan_starts_open_unless_triage_is_carried(project):
    states = ["needs_review", "gate_exempt", "accepted_risk", "ignore", "false_positive", "fixed"]
    results = [result(line=line) for line in range(1, 7)]
    first = project.scan(*results, ref="main")
    for finding, state in zip(project.findings(first), states, strict=True):
        project.set(finding, state, f"Because {state}")

    assert project.states(project.scan(*results, ref="main")) == ["open"] * 6
    carried = project.scan(*results, ref="feature", carry_triage=True)

    assert project.states(carried) == [*states[:5], "open"]
    assert (carried["carried"], carried["counting"]["high"]) == (5, 2)
    [change] = project.detail(project.findings(carried)[3])["changes"]
    assert (change["action"], change["reason"], change["detail"]["scan"]) == ("carry", "Because ignore", first["id"])


def test_a_decision_is_not_carried_onto_a_worse_or_changed_finding(project):
    project.set_all(project.scan(result(severity="high")), "false_positive")
    for finding, state in [
        (result(severity="critical"), "open"),
        (result(code="something_else()"), "open"),
        (result(severity="high", secret=True), "open"),
        (result(severity="high"), "false_positive"),
    ]:
        assert project.states(project.scan(finding, carry_triage=True)) == [state]


def test_the_latest_decision_is_carried_even_after_its_scan_is_deleted(project):
    first, second = project.scan(result()), project.scan(result())
    project.set_all(second, "ignore")
    project.set_all(first, "open")
    project.api.request("DELETE", f"/v1/scans/{first['id']}")
    assert gate(project.scan(result(), carry_triage=True)) == "failed"


def test_identical_findings_that_cannot_be_told_apart_inherit_only_a_decision_that_all_share(project):
    def carried(count):
        return project.states(project.scan(*(result(line=n + 1, **SAME) for n in range(count)), carry_triage=True))

    one, two = project.findings(project.scan(result(line=1, **SAME), result(line=2, **SAME)))
    project.set(one, "ignore")
    assert (carried(1), carried(2)) == (["open"], ["ignore", "open"])
    project.set(two, "accepted_risk")
    assert (carried(1), carried(2)) == (["open"], ["ignore", "accepted_risk"])
    project.set(two, "ignore")
    assert (carried(1), carried(2), carried(3)) == (["ignore"], ["ignore"] * 2, ["open"] * 3)


def test_a_diff_calls_a_finding_gone_only_if_its_tool_ran_completely(project):
    stays, goes = result("Stays", **SAME), result("Goes")
    old = project.scan(stays, goes)

    assert project.diff(None, old) == {"new": 2}
    assert project.diff(None, project.scan(goes, stays)) == {"remaining": 2}
    new = project.scan(result("Stays", line=40, **SAME), result("Comes"))
    assert project.diff(old, new) == {"new": 1, "remaining": 1, "gone": 1}
    for part, rule in {"new": "Comes", "remaining": "Stays", "gone": "Goes"}.items():
        page = project.api.get(f"/v1/scans/{new['id']}/diff/findings", old=old["id"], part=part)
        assert [each["rule"] for each in page["items"]] == [rule]
    assert project.diff(old, project.publish(sarif(stays, ok=False))) == {"remaining": 1, "unverified": 1}
    assert project.diff(old, project.publish(sarif(tool="Other"))) == {"unverified": 2}
    project.delete(project.findings(new, rule="Stays")[0])
    assert project.diff(old, new) == {"new": 1, "gone": 1, "unverified": 1}


def test_history_is_per_ref(project):
    scans = [
        project.scan(*found, ref=ref)
        for ref, found in [("main", []), ("main", [result()]), ("x", [result()]), ("main", [result()]), ("main", [])]
    ]
    ids = [scan["id"] for scan in scans]

    detail = project.detail(project.findings(scans[3])[0])

    assert (detail["first_seen"]["scan"], detail["last_seen"]["scan"], detail["times_seen"]) == (ids[1], ids[3], 2)
    base = f"/v1/projects/{project.name}"
    assert [scan["findings"] for scan in project.api.get(f"{base}/trend", ref="main")] == [0, 1, 1, 0]
    assert [scan["id"] for scan in project.api.get(f"{base}/refs")] == [ids[4], ids[2]]
    assert [scan["id"] for scan in project.api.get(f"{base}/refs", limit=1)] == [ids[4]]
    assert [scan["id"] for scan in project.api.get("/v1/scans", project=project.name, before=ids[2])] == ids[1::-1]


def test_a_scan_token_reads_its_own_scans_and_can_turn_nothing_green(project, scan_site):
    pipeline = Project(scan_site, scan_site.token("scan"), project.name)
    own, other = pipeline.scan(result()), project.scan(result())
    [finding] = pipeline.findings(own)

    assert [scan["id"] for scan in pipeline.api.get("/v1/scans")] == [own["id"]]
    for attempt in (
        lambda: pipeline.show(other),
        lambda: pipeline.findings(other),
        lambda: pipeline.diff(other, own),
        lambda: pipeline.set(finding, "ignore"),
        lambda: pipeline.delete(finding),
        lambda: pipeline.policy(limits={"high": 9}),
        lambda: pipeline.submit(sarif(), carry_triage=True),
        lambda: pipeline.submit(sarif(), baseline=other["id"]),
        lambda: pipeline.api.submit("evidence.cleanup", {"scan": own["id"]}),
    ):
        with pytest.raises(Forbidden):
            attempt()

    project.policy(carry_triage=True)
    project.set_all(other, "accepted_risk")
    assert gate(pipeline.scan(result(), carry_triage=True)) == gate(pipeline.scan(result())) == "passed"


def test_a_bound_token_stays_inside_its_project_on_every_route(project, scan_site):
    scan = project.scan(result())
    [finding] = project.findings(scan)
    token = scan_site.token("admin", project="team/elsewhere")
    bound = Project(scan_site, token, "team/elsewhere")
    own = bound.scan(result())
    bound.policy(carry_triage=True)
    change = {"state": "ignore", "reason": "x", "revision": 1}
    bodies = {
        "triage": change | {"filter": {}},
        "{finding}": change,
        "advice": {"summary": "x"},
        "policy": {"policy": {}, "revision": 0},
    }
    queries = {
        ("get", "/v1/scans/{scan}/diff/findings"): {"part": "new"},
        ("delete", "/v1/findings/{finding}"): {"revision": 1},
    }
    names = {"scan": scan["id"], "finding": finding["id"], "project": project.name}

    with scan_site.http(token) as http:
        routes = [
            (method, path)
            for path, item in http.get("/openapi.json").json()["paths"].items()
            for method in item.keys() - {"parameters"}
            if path.startswith(("/v1/scans/", "/v1/findings/", "/v1/projects/"))
        ]
        for method, path in routes:
            body = bodies.get(path.rpartition("/")[2]) if method in ("put", "post", "patch") else None
            answer = http.request(method, path.format(**names), json=body, params=queries.get((method, path)))
            assert (answer.status_code, project.name in answer.text and "projects" not in path) == (403, False), path
    assert len(routes) >= 20
    assert [each["id"] for each in bound.api.get("/v1/scans")] == [own["id"]]
    assert [each["name"] for each in bound.api.get("/v1/projects")] == ["team/elsewhere"]
    with pytest.raises(Forbidden):
        Project(scan_site, token, project.name).submit(sarif())


@pytest.mark.parametrize(
    ("payload", "complaint"),
    [
        ({}, "project"),
        ({"project": "p"}, "nothing to scan"),
        ({"project": "a/../b", "url": "x"}, "project"),
        ({"project": "p", "url": "/srv/code"}, "can't be cloned"),
    ],
)
def test_a_bad_request_is_refused_before_a_job_or_scan_exists(project, payload, complaint):
    with pytest.raises(Refused, match=complaint):
        project.api.submit("evidence.publish", payload)
    assert project.api.get("/v1/scans", project="p") == []
