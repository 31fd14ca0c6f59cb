"""Which ref stands for a project, and that all views of it agree."""

import json
import re

import pytest
from playwright.sync_api import expect

from sirius_tasks.core.errors import Forbidden, Refused
from sirius_tasks.evidence.policy.main_refs import main_refs, newest_on_main
from tests.follow_up.test_webhooks import GATES, add, enqueued
from tests.support.evidence import Project, result, sarif
from tests.support.git import git
from tests.support.tracking import History, Repository


def summary(project):
    return next(each for each in project.api.get("/v1/projects") if each["name"] == project.name)


def chosen(project):
    found = summary(project)
    return found["main_ref"], found["main_ref_source"]


def gate_in_metrics(project):
    with project.api.stream("GET", "/metrics") as response:
        return re.findall(rf'project_gate{{project="{project.name}",status="(\w+)"}} 1', response.read().decode())


def bound(project, *refs, scopes=("scan", "read", "triage")):
    body = {"name": f"{project.name}-{'-'.join(refs)}".replace("*", "any").replace("/", "-"), "scopes": list(scopes)}
    created = project.api.request("POST", "/v1/tokens", json=body | {"project": project.name, "refs": list(refs)})
    other = Project(project.site, created["token"], project.name)
    other.token, other.actor = created["token"], body["name"]
    return other


@pytest.mark.parametrize(
    ("refs", "stored", "expected"),
    [
        (["pr/1", "develop", "feature", "pr/7"], {}, ("develop", "guessed")),
        (["PR/1", "refs/pull/2/merge", "3/merge", "tag v1", "tag main", None, "trunk"], {}, ("trunk", "guessed")),
        (["pr/1", "tag v1"], {}, (None, "none")),
        (["develop", "master"], {}, ("master", "usual_name")),
        (["develop", "master", "main"], {}, ("main", "usual_name")),
        (["main", "develop"], {"default_branch": "develop"}, ("develop", "default_branch")),
        (["main"], {"default_branch": "main", "policy": {"baseline": "stable"}}, ("stable", "baseline")),
        (["main"], {"policy": {"baseline": "00000000-0000-0000-0000-000000000000"}}, ("main", "usual_name")),
    ],
)
def test_the_main_ref_is_chosen_in_order(session, refs, stored, expected):
    history = History(session)
    for ref in refs:
        history.scan({}, ref=ref and ref.removeprefix("tag ")).tag = str(ref).startswith("tag ")
    for name, value in stored.items():
        setattr(history.project, name, value)
    assert main_refs(session, [history.project.name]) == {history.project.name: expected}


def test_a_green_pull_request_hides_no_red_branch_anywhere(site, project, receiver, visit):
    add(site, receiver.url, *GATES, project=project.name)
    project.scan(ref="pr/6")
    assert (summary(project)["latest"], gate_in_metrics(project)) == (None, ["pending"])
    project.scan(result(), ref="develop")
    project.scan(ref="pr/7")
    project.scan(ref="feature")
    assert (summary(project)["latest"]["gate"]["status"], gate_in_metrics(project)) == ("failed", ["failed"])
    assert enqueued(site) == ["gate.failed"]

    payload = {"project": project.name, "ref": "develop"}
    project.api.submit("evidence.publish", payload, input={"a.sarif": sarif()}, run_at="2999-01-01T00:00:00Z")
    page = visit(f"/projects?after={project.name[:-1]}")
    shown = re.compile(r"pending\s+develop\s+guessed\s*until it ends: \s*failed")
    expect(page.get_by_role("row", name=project.name)).to_contain_text(shown)
    page.goto(f"/projects/{project.name}")
    expect(page.get_by_text("Main ref: develop (a guess: the first branch that was scanned)")).to_be_visible()


def test_only_the_first_scan_of_the_default_branch_records_it(site, project, receiver):
    add(site, receiver.url, *GATES, project=project.name)
    project.scan(ref="main")
    project.scan(ref="pr/1", default_branch="pr/1")
    project.scan(ref="feature", default_branch="develop")
    project.scan(ref="refs/tags/v1", default_branch="v1")
    bound(project, "feature/*").scan(ref="feature/x", default_branch="feature/x")
    assert chosen(project) == ("main", "usual_name")

    develop = bound(project, "develop")
    develop.scan(result(), ref="develop", default_branch="refs/heads/develop")
    project.scan(ref="feature", default_branch="feature")
    assert chosen(project) == ("develop", "default_branch")

    body = {"policy": {}, "revision": 0, "default_branch": "pr/1"}
    with pytest.raises(Refused, match="Must be a branch"):
        project.api.request("PUT", f"/v1/projects/{project.name}/policy", json=body)
    with pytest.raises(Forbidden):
        develop.api.request("PUT", f"/v1/projects/{project.name}/policy", json=body | {"default_branch": "main"})
    assert "main (the default branch)" in site.cli("policy", "set", project.name, "--default-branch", "main").stdout
    assert enqueued(site) == ["gate.failed", "gate.passed"]
    changes = project.api.get(f"/v1/projects/{project.name}/changes")
    named = [(each["actor"], each["detail"]["branch"]) for each in changes if each["action"] == "set_default_branch"]
    assert named == [("admin", "main"), (develop.actor, "develop")]
    assert project.policy()["main_ref_source"] == "default_branch"


def test_a_clone_knows_its_default_branch(project, tmp_path):
    upstream = Repository(project, tmp_path / "upstream")
    upstream.git("checkout", "--quiet", "-b", "trunk")
    upstream.commit({"notes.json": json.dumps({})})
    git(tmp_path, "clone", "--quiet", "upstream", "clone")
    project.scan(ref="master")
    upstream.scan(folder=tmp_path / "clone", tools=["secrets"])
    assert chosen(project) == ("trunk", "default_branch")


def test_a_token_for_pull_requests_is_told_that_it_may_not_see_main(project, visit):
    project.scan(result(), ref="main")
    author = bound(project, "pr/*")
    page = visit("/projects", token=author.token)
    expect(page.get_by_role("row", name=project.name)).to_contain_text("You may not see its main ref, main")
    page.goto("/across")
    expect(page.get_by_text("leaves out 1 project whose main ref you may not see")).to_be_visible()
    author.scan(ref="pr/1")
    page.goto(f"/projects/{project.name}")
    expect(page.get_by_text("You may not see its main ref, main")).to_be_visible()
    expect(page.get_by_text("has not been scanned")).to_have_count(0)


def test_a_narrower_scan_of_the_same_commit_does_not_turn_the_project_green(project):
    def scan(*reports, folder=None, commit="a" * 40, **payload):
        files = {f"{number}.sarif": report for number, report in enumerate(reports)}
        payload |= {"project": project.name, "ref": "main", "commit": commit, "sources": list(files)}
        if folder is not None:
            files["app/README"], payload["tools"] = b"text", ["advisories"]
            payload["sources"].append("app")
            payload["roots"] = {"": folder} if folder else {}
        project.api.submit("evidence.publish", payload, input=files).wait(120)
        [gate] = gate_in_metrics(project)
        assert summary(project)["latest"]["gate"]["status"] == gate
        announced = project.site.sql("SELECT passed FROM sirius_tasks.main_gates WHERE project = :it", it=project.name)
        assert announced == [(gate == "passed",)]
        return gate, len(project.api.get("/v1/findings", project=project.name)["items"])

    red, green, other = sarif(result(), tool="wide"), sarif(tool="wide"), sarif(tool="narrow")
    assert scan(red, other) == ("failed", 1)
    assert scan(other, commit="AAAAAAA") == ("failed", 1)
    assert scan(green, other, modified=True, provisional=True) == ("failed", 1)
    assert scan(green, other, modified=True) == ("failed", 1)
    assert scan(sarif(tool="narrow", ok=False)) == ("failed", 1)
    assert scan(green, other, folder="backend/") == ("passed", 0)
    assert scan(sarif(tool="wide", ok=False), folder="") == ("incomplete", 0)
    assert scan(green, folder="frontend/") == ("incomplete", 0)
    assert scan(green, folder="", commit="a" * 12) == ("passed", 0)
    assert scan(red, folder="backend/") == ("failed", 1)
    assert scan(green, folder="frontend/") == ("failed", 1)
    assert scan(green, folder="backend/") == ("passed", 0)
    assert scan(red) == ("failed", 1)
    assert scan(other, commit="b" * 40) == ("passed", 0)
    assert scan(red, commit="c" * 40, modified=True) == ("failed", 1)  # a pipeline that always edits its checkout
    assert scan(green, commit="c" * 40, modified=True) == ("passed", 0)


@pytest.mark.parametrize(
    ("red", "later", "stands"),
    [
        ({"outcome": "complete"}, {"outcome": "not_applicable"}, "passed"),
        ({"outcome": "complete"}, {"outcome": "missing"}, "failed"),
        ({"outcome": "complete", "source": "a.sarif"}, {"outcome": "not_applicable"}, "failed"),
        ({"outcome": "complete", "source": "a.sarif"}, {"outcome": "complete", "source": None}, "passed"),
    ],
)
def test_a_tool_that_did_not_run_repeats_a_scan_only_where_it_had_the_same_tree(session, red, later, stands):
    history = History(session)
    scans = [history.scan({"a.py": "run(x)\n"}) for _ in range(2)]
    for scan, tool, gate in zip(scans, (red, later), ("failed", "passed"), strict=True):
        scan.commit, scan.history_at, scan.gate = "a" * 40, scans[0].history_at, gate
        scan.report = scan.report | {"files": 1, "tools": [{"name": "bandit", **tool}]}
    session.flush()
    [(_, _, number)] = session.execute(newest_on_main(None))
    assert [scan.gate for scan in scans if scan.number == number] == [stands]
