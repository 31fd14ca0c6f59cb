"""Which scan is the baseline, in real repositories, and who may scan which ref."""

import os

import pytest

from sirius_tasks.core.errors import Forbidden, Refused
from tests.support.advisories import record, zipped
from tests.support.evidence import Project, result, sarif
from tests.support.git import git
from tests.support.scanner import github_token
from tests.support.tracking import Repository

RED = {"app.py": "import os\n\n\ndef run(cmd):\n    os.system(cmd)\n"}
FIXED = {"app.py": "def run(cmd):\n    print(cmd)\n"}
A, B, C, D = (letter * 40 for letter in "abcd")


@pytest.fixture
def repository(project, tmp_path):
    project.policy(baseline="main")
    return Repository(project, tmp_path / "shop")


def gate(scan):
    return scan["gate"]["status"]


def newest(project, ref="main"):
    return next(each for each in project.api.get(f"/v1/projects/{project.name}/refs") if each["ref"] == ref)["commit"]


def test_a_red_commit_stays_red_under_any_other_name(repository, scan_site):
    repository.commit(RED)
    repository.git("tag", "v1")
    assert gate(repository.scan()) == "failed"
    spelt = repository.scan("origin/main")
    assert (spelt["ref"], gate(spelt)) == ("main", "failed")
    (repository.folder / "build.log").write_text("built")
    assert "a commit that was scanned on main" in repository.scan("release")["gate"]["notes"][-1]

    repository.git("checkout", "--quiet", "v1")
    done = scan_site.cli("scan", repository.folder, "--project", repository.project.name, "--tool", "bandit", "--json")
    assert (done.returncode, done.json["ref"]) == (1, "v1")
    assert "does not apply to a tag" in done.json["gate"]["notes"][-1]


def test_a_narrower_scan_of_main_does_not_replace_the_wider_one_as_baseline(repository):
    commit = repository.commit(RED)
    wide = repository.scan(tools=["bandit", "kingfisher"])
    narrow = repository.scan(tools=["kingfisher"], commit="HEAD")
    assert (gate(wide), gate(narrow), narrow["commit"]) == ("failed", "passed", commit)
    repository.branch("housekeeping")
    repository.commit({"README": "text"})
    assert gate(repository.scan(tools=["bandit", "kingfisher"])) == "passed"
    assert gate(repository.scan(tools=["kingfisher"])) == "incomplete"


@pytest.mark.parametrize("ref", ["refs/heads/main", "refs/remotes/up/main", "refs/tags/v1", "HEAD", None])
def test_a_policys_baseline_applies_to_no_spelling_of_its_ref_no_tag_and_no_scan_without_a_ref(project, ref):
    project.policy(baseline="origin/main")
    project.scan(result(), ref="main")
    assert gate(project.scan(result(), ref=ref)) == "failed"


def test_a_scan_that_the_policy_names_spares_its_own_ref_and_changes_but_no_other_name_of_a_commit(project):
    project.policy(baseline=project.scan(result(), ref="main", commit=A)["id"])
    scans = [("main", B), ("main", B), ("pr/1", C), ("release", B), ("refs/tags/v1", D), (None, D)]
    gates = [gate(project.scan(result(), ref=ref, commit=commit)) for ref, commit in scans]
    assert gates == ["passed"] * 3 + ["failed"] * 3


@pytest.mark.parametrize("ref", [None, "refs/tags/v1"])
def test_a_baseline_that_spares_nothing_still_asks_for_its_tools_and_reviews_new_marks(project, ref):
    project.policy(baseline="main")
    old, new = (result(rule) | {"suppressions": [{"kind": "inSource"}]} for rule in ("R1", "R2"))
    project.scan(old, ref="main")
    assert gate(project.scan(old, ref=ref)) == "passed"
    marked = project.scan(old, new, ref=ref)
    assert (gate(marked), [(each["rule"], each["new"]) for each in project.findings(marked)]) == (
        "failed",
        [("R2", None)],
    )
    assert gate(project.publish(sarif(tool="other"), ref=ref)) == "incomplete"


def test_the_baseline_is_the_nearest_ancestor_whatever_ran_last(repository, tmp_path):
    red = repository.commit(RED)
    first = repository.scan()
    fix = repository.commit(FIXED)
    fixed = repository.scan()
    repository.git("checkout", "--quiet", red)
    rerun = repository.scan("main")
    assert newest(repository.project) == fix

    repository.branch("brings-it-back", fix)
    repository.commit(RED)
    git(tmp_path, "clone", "--quiet", "--depth=1", repository.folder.as_uri(), "shallow")
    back = repository.scan(folder=tmp_path / "shallow")
    assert (gate(back), back["baseline"]) == ("failed", fixed["id"])

    repository.branch("older-than-the-fix", red)
    for number in range(2):
        repository.commit({"notes.txt": str(number)})
    older = repository.scan()
    assert (gate(older), older["baseline"], rerun["commit"]) == ("passed", rerun["id"], first["commit"])


def test_a_modified_checkout_is_no_baseline_unless_its_ref_was_given(repository):
    repository.commit(FIXED)
    (repository.folder / "scan.json").touch()
    clean = repository.scan()
    (repository.folder / "new.py").write_text(RED["app.py"])
    repository.scan()
    (repository.folder / "app.py").write_text(RED["app.py"])
    assert repository.scan()["ref"] == "main"
    change = repository.scan("pr/1")
    assert (gate(change), change["baseline"]) == ("failed", clean["id"])
    named = repository.scan("main")
    assert repository.project.scan(ref="pr/2")["baseline"] == named["id"]


def test_a_clone_finds_its_baseline_by_its_parents(site, git_server):
    site.set(GIT_SOURCES=git_server.url, VALKEY_URL=None, NOTIFY_URL=None)
    site.scanner()
    site.worker(wait=False)
    project = Project(site)
    project.policy(baseline="main")
    url = git_server.publish("shop", RED)
    red = git_server.commit("shop")
    git(git_server.root / "shop", "branch", "change")
    git_server.publish("shop", RED | {"notes.txt": ""}, "change")
    old = project.publish(sarif(tool="bandit"), ref="main", commit=red)
    project.publish(sarif(tool="bandit"), ref="main", commit=A, ancestors=[red])

    job = project.api.submit(
        "evidence.publish", {"project": project.name, "url": url, "ref": "change", "tools": ["bandit"]}
    )
    assert project.show(job.wait(240).run_id)["baseline"] == old["id"]


def test_a_refs_newest_scan_goes_by_ancestry_then_commit_time_then_submission(project):
    def scan(commit, year, *ancestors):
        project.submit(sarif(), ref="main", commit=commit, ancestors=ancestors, committed_at=f"{year}-01-01T00:00:00Z")
        return newest(project)

    assert scan(C, 2020, B, A) == C
    assert (scan(A, 2022), scan(B, 2021, A)) == (C, C)
    assert scan(D, 2010, C[:7]) == D
    assert (scan("e" * 40, 2019), scan("f" * 40, 2023), scan("0" * 40, 2023)) == (D, "f" * 40, "0" * 40)


def test_a_shallow_clone_learns_its_ancestors_from_the_earlier_scans_of_its_ref(project):
    project.policy(baseline="main")
    fork = project.scan(ref="main", commit=A)
    project.scan(ref="main", commit=B, ancestors=[A])
    project.scan(ref="pr/1", commit=C, ancestors=[A])
    assert project.scan(ref="pr/1", commit=D, ancestors=[C])["baseline"] == fork["id"]


def test_newer_advisories_fail_main_and_a_change_of_the_lock_file_but_no_other_change(repository):
    def sync(*records):
        files = {"PyPI/all.zip": zipped(record("OLD-1", "other"), *records)}
        assert repository.project.api.submit("advisories.sync", input=files).wait(120).state == "completed"

    sync()
    repository.commit({"requirements.txt": "left-pad==1.0\n"})
    assert gate(repository.scan(tools=["advisories"])) == "passed"
    sync(record("NEW-1", "left-pad"))
    repository.branch("change")
    repository.commit({"notes.txt": ""})
    unrelated = repository.scan(tools=["advisories"])
    repository.commit({"requirements.txt": "left-pad==1.1\n"})
    assert (unrelated["findings"], gate(unrelated), gate(repository.scan(tools=["advisories"]))) == (
        1,
        "passed",
        "failed",
    )
    repository.git("checkout", "--quiet", "main")
    assert gate(repository.scan(tools=["advisories"])) == "failed"


def test_a_diff_is_with_the_last_complete_scan_and_names_it(project, scan_site):
    complete = project.scan(result(), ref="main")
    project.publish(sarif(ok=False), ref="main")
    new = project.scan(result(), ref="main")
    done = scan_site.cli("scans", "diff", new["number"])
    assert done.stdout.splitlines() == ["0 new, 1 remaining, 0 gone", f"Compared with scan {complete['number']}."]


def test_the_api_says_that_a_reason_was_redacted(project):
    scan = project.scan(result("R1"), result("R2"))
    first, second = (f"/v1/findings/{each['id']}" for each in project.findings(scan))
    change, request = {"state": "ignore", "reason": f"Revoked {github_token(1)}"}, project.api.request
    answers = [
        request("POST", f"/v1/scans/{scan['id']}/triage", json=change | {"revision": scan["revision"], "filter": {}}),
        request("PATCH", first, json=change | {"revision": 2}),
        request("DELETE", second, params={"reason": change["reason"], "revision": 2}),
    ]
    assert all(each["notice"].endswith("stored as: Revoked [REDACTED]") for each in answers)
    assert request("PATCH", first, json=change | {"reason": "Test code", "revision": 3})["notice"] is None


def test_a_token_that_is_bound_to_refs_stays_inside_them(project, scan_site):
    main = project.scan(result(), ref="main")
    arguments = ("tokens", "create", f"pr-{os.urandom(4).hex()}", "--scope", "scan,triage", "--ref", "pr/*", "--json")
    token = scan_site.cli(*arguments).json
    pipeline = Project(scan_site, token["token"], project.name)
    own = pipeline.scan(result(), ref="refs/heads/pr/1")

    assert (token["refs"], [each["id"] for each in pipeline.api.get("/v1/scans", project=project.name)]) == (
        ["pr/*"],
        [own["id"]],
    )
    for ref in ("main", "origin/main", "xpr/1", None):
        with pytest.raises(Forbidden, match=r"bound to the refs pr/\*"):
            pipeline.submit(sarif(), ref=ref)
    with pytest.raises(Forbidden):
        pipeline.api.request(
            "POST", f"/v1/scans/{main['id']}/triage", json={"state": "open", "revision": 1, "filter": {}}
        )
    with pytest.raises(Refused, match="admin reaches beyond"):
        project.api.request("POST", "/v1/tokens", json={"name": "x", "scopes": ["admin"], "refs": ["pr/*"]})


def test_a_policy_sets_severities_and_a_scan_that_relied_on_one_is_not_green_without_it(project, scan_site):
    options = ("--severity", "LINT=medium", "--severity", "lint:R2=critical", "--reason", "It rates all alike")
    assert "lint:R2 is critical" in scan_site.cli("policy", "set", project.name, *options).stdout
    scan = project.scan(result("R1"), result("R2", "low"))
    rated = [(each["rule"], each["severity"], each["severity_source"]) for each in project.findings(scan)]
    assert rated == [("R2", "critical", "policy: It rates all alike"), ("R1", "medium", "policy: It rates all alike")]
    scan_site.cli("policy", "set", project.name, "--drop-severity", "lint")
    assert project.show(scan)["gate"]["reasons"] == [
        "This scan relied on lint being medium, which it no longer is. Scan again."
    ]
