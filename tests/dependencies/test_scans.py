"""Dependencies in scans, and across projects."""

import json

import pytest

from sirius_tasks.core.errors import Forbidden
from sirius_tasks.web.console.formatting import commands
from tests.support.advisories import record
from tests.support.evidence import Project, sarif
from tests.support.waiting import wait_until

FLAW = record("TEST-1", "left-pad", "introduced 0", "fixed 2.0", aliases=["CVE-2030-0001"])
SKIP = [{"name": "dependencies", "reason": "No advisories here"}]


def sync(site, osv, *records):
    osv.export(*records)
    with site.client() as api:
        assert api.submit("advisories.sync").wait(120).state == "completed"


def submit(project, files, tools=("advisories",), **payload):
    payload = {"project": project.name, "sources": ["app"], "tools": list(tools), **payload}
    tree = {f"app/{name}": text.encode() for name, text in files.items()}
    return project.api.submit("evidence.publish", payload, input=tree)


def scan(project, files, **options):
    files = {"requirements.txt": files} if isinstance(files, str) else files
    job = submit(project, files, **options).wait(120)
    assert job.state == "completed", job
    return project.show(job.run_id)


def sbom(*purls, **more):
    components = [{"type": "library", "name": purl, "purl": purl, "bom-ref": purl} for purl in purls]
    return json.dumps({"bomFormat": "CycloneDX", "specVersion": "1.6", "components": components, **more}).encode()


def test_a_match_is_a_finding_with_its_place_package_and_ids(site, osv, tmp_path):
    sync(site, osv, FLAW)
    (tmp_path / "requirements.txt").write_text("-e .\n-r deps/base.txt\n-e ../lib\n")
    (tmp_path / "deps").mkdir()
    (tmp_path / "deps/base.txt").write_text("safe==1.0\nLeft_Pad==1.5\n")
    done = site.cli("scan", tmp_path, "--tool", "advisories", "--json")
    assert (done.returncode, done.json["status"]) == (1, "complete")
    [finding] = site.cli("findings", "list", done.json["id"], "--json").json
    assert [finding[key] for key in ("tool", "rule", "severity", "path", "line", "aliases", "cve")] == [
        *("advisories", "TEST-1", "high", "deps/base.txt", 2, ["CVE-2030-0001"], ["CVE-2030-0001"])
    ]
    assert finding["package"] == {"purl": "pkg:pypi/left-pad@1.5", "name": "Left_Pad", "version": "1.5", "fixed": "2.0"}
    assert any("1 dependency is unchecked" in note for note in done.json["gate"]["notes"])
    listed = site.client().get(f"/v1/scans/{done.json['id']}/coverage")["items"]
    [unchecked] = (each for each in listed if each["tool"] == "advisories")
    assert (unchecked["path"], unchecked["reason"]) == ("requirements.txt", "../lib comes from a path")
    components = site.client().get(f"/v1/scans/{done.json['id']}/sbom")["components"]
    assert [each["purl"] for each in components] == ["pkg:pypi/left-pad@1.5", "pkg:pypi/safe@1.0"]


def test_a_package_at_the_baselines_version_in_the_same_lock_file_is_not_new(site, osv):
    sync(site, osv, record("TEST-0", "other", "introduced 0", "fixed 1.0"))
    project = Project(site)
    project.policy(baseline="main")
    assert scan(project, "six==1.15\nleft-pad==1.0", ref="main")["gate"]["status"] == "passed"
    sync(site, osv, FLAW)
    bumped = "six==1.16\nleft-pad==1.0"
    assert scan(project, bumped, ref="pr/1")["gate"]["status"] == "passed"
    more = scan(project, {"requirements.txt": f"{bumped}\nleft-pad==1.1", "api/requirements.txt": bumped}, ref="pr/2")
    counting = {(each["path"], each["package"]["version"]) for each in project.findings(more, counting=True)}
    assert counting == {("requirements.txt", "1.1"), ("api/requirements.txt", "1.0")}
    assert scan(project, bumped, ref="main")["gate"]["status"] == "failed"


def test_a_manifest_without_a_lock_file_is_checked_and_a_gap_until_the_policy_skips_it(site, osv):
    sync(site, osv, FLAW)
    project = Project(site)

    def pinned(version):
        return scan(project, {"api/pyproject.toml": f'[project]\ndependencies = ["left-pad=={version}"]'})

    first = pinned("1.0")
    assert (first["gate"]["status"], first["findings"]) == ("incomplete", 1)
    assert "`uv lock`" in first["gaps"][0]
    assert "--skip dependencies:api/pyproject.toml --reason" in first["gaps"][0]
    project.policy(skips=[{"name": "dependencies:api/", "reason": "A library"}])
    fixed = pinned("2.0")
    assert (fixed["gate"]["status"], project.diff(first, fixed)) == ("passed", {"gone": 1})


def test_each_gap_of_a_file_has_its_own_fix_and_each_command_its_own_line(site, osv):
    sync(site, osv, FLAW)
    project = Project(site)
    package = "<groupId>a</groupId><artifactId>b</artifactId><version>1.0</version>"
    done = scan(
        project, {"pom.xml": f"<project><dependencies><dependency>{package}</dependency></dependencies></project>"}
    )

    uncovered, unlocked = (gap.splitlines() for gap in done["gaps"])
    waiver = f"To accept the gap: sirius-tasks policy set {project.name} --skip dependencies:pom.xml --reason WHY"
    assert uncovered[1:] == ["Run: sirius-tasks advisories sync", waiver]
    assert (unlocked[1].endswith(": sirius-tasks scan . target/bom.json"), unlocked[2:]) == (True, [waiver])
    assert f"\n    {waiver}\n" in site.cli("gate", done["number"]).stdout
    assert "\n  - Run: sirius-tasks advisories sync\n" in project.export(done, "markdown").decode()
    assert '<code class="command">sirius-tasks advisories sync</code>' in commands(done["gaps"][0])


def test_an_sbom_past_the_limit_is_split_and_refuses_nothing(site, osv):
    sync(site, osv, FLAW)
    project, folder = Project(site), "/".join(["f" * 200] * 4)
    pins = "".join(f"p{number}==1\n" for number in range(2000)) + "left-pad==1.0"
    done = scan(project, {f"{folder}/{number}/requirements.txt": pins for number in range(11)})
    assert (done["status"], done["findings"], len(done["artifacts"])) == ("complete", 11, 2)
    [used] = project.api.get("/v1/components", project=project.name, name="left-pad")["items"]
    assert len(used["paths"]) == 11


def test_only_fresh_and_complete_advisories_cover_an_ecosystem(site, osv):
    project = Project(site)
    [gap] = scan(project, "left-pad==1.0")["gaps"]
    assert "no advisories cover its PyPI packages.\nRun: sirius-tasks advisories sync\n" in gap
    assert "--skip dependencies" in gap

    assert project.api.submit("advisories.sync", input={"a.json": json.dumps(FLAW).encode()}).wait(120).result
    partial = scan(project, "left-pad==1.0")
    assert (partial["status"], partial["findings"]) == ("incomplete", 1)

    sync(site, osv, FLAW)
    assert scan(project, "left-pad==2.0")["gate"]["status"] == "passed"
    [gap] = scan(project, {"requirements.txt": "left-pad==2.0", "go.mod": "require example.org/m v1.0.0"})["gaps"]
    assert gap.startswith("advisories: go.mod: no advisories cover its Go packages.")

    for hours, status in ((30 * 24 - 1, "complete"), (30 * 24 + 1, "incomplete")):
        aged = "part || jsonb_build_object('synced_at', now() - make_interval(hours => :hours))"
        parts = f"SELECT jsonb_agg({aged}) FROM jsonb_array_elements(parts) part"
        site.sql(f"UPDATE sirius_tasks.data_generations SET parts = ({parts})", hours=hours)
        old = scan(project, "left-pad==2.0")
        assert (old["status"], old["data"][0]["age_seconds"] // 3600) == (status, hours)
    assert "last synced more than 30 days ago" in old["gaps"][0]

    project.policy(skips=SKIP)
    assert [scan(project, f"left-pad=={each}")["gate"]["status"] for each in ("2.0", "1.0")] == ["passed", "failed"]


def test_an_sbom_is_checked_apart_from_what_it_says_itself(site, osv):
    sync(site, osv, FLAW)
    project = Project(site)
    checked = project.publish(sbom("pkg:pypi/left-pad@1.0", "pkg:generic/thing@1"))
    assert (checked["status"], [each["rule"] for each in project.findings(checked)]) == ("complete", ["TEST-1"])
    for purl in ("pkg:maven/org.example/lib@1.0", "pkg:deb/debian/lib@1.0"):
        assert project.publish(sbom(purl))["status"] == "incomplete"

    harmless, other = "pkg:pypi/left-pad@1.0", "pkg:pypi/left-pad@1.5"
    uncovered = ("pkg:deb/debian/lib@1.0", "pkg:maven/org.example/lib@1.0", "pkg:pypi/unversioned")
    for own, rating, rules in (
        ("OWN-1", "low", ["OWN-1", "TEST-1"]),
        ("CVE-2030-0001", "low", ["CVE-2030-0001"]),
        ("CVE-2030-0001", "unknown", ["CVE-2030-0001", "TEST-1"]),
    ):
        entry = {"id": own, "ratings": [{"severity": rating}], "affects": [{"ref": harmless}]}
        matched = project.publish(sbom(harmless, *uncovered, vulnerabilities=[entry]))
        assert (matched["status"], sorted(each["rule"] for each in project.findings(matched))) == ("complete", rules)

    for statement in (
        {"analysis": {"state": "not_affected"}, "affects": [{"ref": harmless}]},
        {"affects": [{"ref": harmless, "versions": [{"version": "1.0", "status": "unaffected"}]}]},
    ):
        scanned = project.publish(sbom(harmless, other, vulnerabilities=[{"id": "CVE-2030-0001", **statement}]))
        assert [(each["rule"], each["package"]["purl"]) for each in project.findings(scanned)] == [("TEST-1", other)]


def test_what_an_sbom_rules_out_holds_for_that_sbom_alone(site, osv):
    def cleared(purl):
        statement = {"id": "CVE-2030-0001", "analysis": {"state": "not_affected"}, "affects": [{"ref": purl}]}
        return sbom(purl, vulnerabilities=[statement])

    sync(site, osv, FLAW)
    project, flawed, uncovered = Project(site), "pkg:pypi/left-pad@1.0", "pkg:maven/org.example/lib@1.0"
    for reports in ([cleared(flawed), sbom(flawed), sbom(flawed)], [sbom(flawed), cleared(flawed)]):
        assert [each["rule"] for each in project.findings(project.publish(*reports))] == ["TEST-1"]
    assert project.publish(cleared(uncovered))["status"] == "complete"
    assert project.publish(cleared(uncovered), sbom(uncovered))["status"] == "incomplete"


def test_a_bump_keeps_a_finding_and_its_decision_until_it_passes_the_fix(site, osv):
    sync(site, osv, FLAW)
    project = Project(site)
    project.policy(carry_triage=True)
    first = scan(project, "left-pad==1.0\n-e ../lib")
    project.set(project.findings(first)[0], "accepted_risk")
    bumped = scan(project, "-e ../lib\nother==1\nleft-pad==1.5")
    assert (project.states(bumped), project.diff(first, bumped)) == (["accepted_risk"], {"remaining": 1})
    assert project.diff(bumped, scan(project, "-e ../lib\nleft-pad==2.0")) == {"gone": 1}


def test_a_package_that_can_no_longer_be_checked_is_not_gone(site, osv):
    sync(site, osv, FLAW)
    project = Project(site)
    project.policy(skips=SKIP)
    first = scan(project, "left-pad==1.0")
    manifest = {"pyproject.toml": '[project]\ndependencies = ["other"]'}
    trees = {
        "unverified": ["left-pad>=1", manifest],
        "gone": ["flask", {"requirements.txt": "left-pad==2.0", **manifest}, {"README": ""}],
    }
    for part, files in ((part, files) for part, each in trees.items() for files in each):
        assert (files, project.diff(first, scan(project, files))) == (files, {part: 1})


def test_scans_during_a_sync_each_use_one_generation(site, osv):
    def generation(number):
        osv.export(record(f"GO-{number}", "example.org/m", ecosystem="Go"), ecosystem="Go")
        osv.export(record(f"PY-{number}", "left-pad"))
        return project.api.submit("advisories.sync")

    project, files = Project(site), {"requirements.txt": "left-pad==1.0", "go.mod": "require example.org/m v1.0.0"}
    generation(1).wait(120)
    osv.finishing.clear()
    syncing = generation(2)
    wait_until(lambda: len(osv.downloads) > 2)
    jobs = [submit(project, files).wait(120), *(submit(project, files) for _ in range(3))]
    osv.finishing.set()
    syncing.wait(120)
    used = []
    for job in (*jobs, submit(project, files)):
        summary = project.show(job.wait(120).run_id)
        used.append(summary["data"][0]["generation"])
        assert sorted(each["rule"] for each in project.findings(summary)) == [f"GO-{used[-1]}", f"PY-{used[-1]}"]
    assert (used[0], used[-1]) == (1, 2)


def test_a_new_advisory_names_the_projects_that_use_the_package_without_a_new_scan(site, osv):
    sync(site, osv, FLAW)
    shop, blog, lab, draft = (Project(site, name=f"uses-{name}") for name in ("shop", "blog", "lab", "draft"))
    published = scan(shop, "Right_Pad==1.0", ref="main")
    scan(shop, "right-pad==3.0", ref="pr/1")
    scan(shop, {"requirements.txt": "right-pad==3.0\n<<<<<<<"}, ref="main")
    blog.publish(sbom("pkg:pypi/right-pad@3.0"))
    lab.policy(baseline="develop")
    scan(lab, "right-pad==1.1", ref="develop")
    scan(lab, "right-pad==3.0", ref="main")
    scan(draft, {"Cargo.lock": "broken"})

    def users(token=None, **query):
        items = site.client(token).get("/v1/components", **query)["items"]
        return [(each["project"], each["version"]) for each in items if each["project"].startswith("uses-")]

    assert users(name="right.pad") == [("uses-blog", "3.0"), ("uses-lab", "1.1"), ("uses-shop", "1.0")]
    assert users(vulnerable=True) == []
    sync(site, osv, FLAW, record("TEST-2", "right-pad", "introduced 0", "fixed 2.0", aliases=["CVE-2030-0002"]))
    assert users(vulnerable=True) == users(advisory="cve-2030-0002") == [("uses-lab", "1.1"), ("uses-shop", "1.0")]
    assert users(advisory="TEST-1") == []
    assert shop.show(published) == published

    done = site.cli("components", "list", "--advisory", "TEST-2", "--json")
    assert [(each["project"], each["advisories"][0]["fixed"]) for each in done.json][-1] == ("uses-shop", "2.0")
    assert "uses-draft has unchecked dependencies (Cargo.lock: is not a valid" in done.stderr

    bound = site.token("read", project=shop.name)
    assert users(bound) == [("uses-shop", "1.0")]
    assert "uses-draft" not in str(site.client(bound).get("/v1/components"))
    with pytest.raises(Forbidden):
        users(bound, project=lab.name)


def test_components_follow_the_newest_scan_that_read_the_lock_files(site, osv):
    sync(site, osv, FLAW)
    project = Project(site)

    def listed(**query):
        page = project.api.get("/v1/components", project=project.name, **query)
        return [(each["name"], each["version"], each["scan"]) for each in page["items"]], " ".join(page["notes"])

    project.publish(sarif(), ref="main")
    assert listed() == ([], f"{project.name} is left out: no scan of its main ref has read its dependencies.")
    scan(project, "left-pad==1.0", ref="main")
    newest = scan(project, {"requirements.txt": "left-pad==2.0", "mix.lock": "x"}, ref="main")
    project.publish(sarif(), ref="main")
    given = project.publish(sbom("pkg:pypi/other@1"), ref="main")
    assert newest["status"] == "incomplete"
    assert listed()[0] == [("left-pad", "2.0", newest["id"]), ("other", "1", given["id"])]
    found, notes = listed(name="plug")
    assert (found, f"{project.name} has unchecked dependencies (mix.lock" in notes) == ([], True)
    assert "No advisory has the id CVE-2030-000." in listed(advisory="CVE-2030-000")[1]
    assert "No advisory has" not in listed(advisory="cve-2030-0001")[1]
    project.publish(sbom("pkg:deb/debian/lib@1"), ref="main")
    assert "no advisories cover its deb packages" in listed(vulnerable=True)[1]


def test_an_advisory_that_is_newer_than_the_scan_is_pointed_to(site, osv):
    sync(site, osv, FLAW)
    project = Project(site)
    passed = scan(project, "new-pad==1.0", ref="main")
    assert passed["gate"]["status"] == "passed"
    flaws = [
        record("NEW-1", "new-pad", "introduced 0", "fixed 1.5", "introduced 2.0", "fixed 2.1", aliases=["CVE-2030-7"]),
        record("NEW-2", "new-pad", "introduced 0", "fixed 2.0"),
    ]
    sync(site, osv, *flaws)
    [used] = project.api.get("/v1/components", advisory="CVE-2030-7")["items"]
    assert ([(each["cve"], each["fixed"]) for each in used["advisories"]], used["fixed"]) == (
        [("CVE-2030-7", "1.5")],
        "2.1",
    )
    shown = site.cli("components", "list", "--advisory", "cve-2030-7").stdout
    assert "CVE-2030-7" in shown
    assert used["scanned_at"][:10] in shown
    findings = project.api.get("/v1/findings", search="CVE-2030-7")
    assert findings["items"] == []
    assert f"CVE-2030-7 affects {project.name} (new-pad 1.0)" in findings["notes"][0]
    assert findings["notes"][0] in site.cli("findings", "list", passed["id"], "--search", "CVE-2030-7").stderr

    def unreported():
        return next(it for it in project.api.get("/v1/projects") if it["name"] == project.name)["unreported_components"]

    assert unreported() == 1
    scan(project, "new-pad==1.0", ref="main")
    assert unreported() == 0


def test_a_search_has_its_hit_on_the_first_page_however_many_projects_come_before(site, osv):
    last = Project(site, name="zz-paged")
    last.publish(sbom("pkg:pypi/rare@1"))
    site.sql(
        "INSERT INTO sirius_tasks.projects (name, salt, policy, policy_revision) SELECT 'paged-' || number, salt, "
        "policy, 0 FROM sirius_tasks.projects, generate_series(1, 120) number WHERE name = 'zz-paged'"
    )
    page = last.api.get("/v1/components", name="rare")
    assert ([each["project"] for each in page["items"]], page["next_cursor"]) == (["zz-paged"], None)


def test_a_modified_checkout_stands_for_its_project_only_until_the_ref_itself_is_scanned(site, osv):
    sync(site, osv, FLAW)
    project, modified = Project(site), {"modified": True, "provisional": True}
    for version, how, listed in (("1.0", modified, "1.0"), ("1.1", {}, "1.1"), ("1.2", modified, "1.1")):
        scan(project, f"left-pad=={version}", ref="main", **how)
        assert [each["version"] for each in project.api.get("/v1/components", project=project.name)["items"]] == [
            listed
        ]
