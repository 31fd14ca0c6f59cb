"""Secrets that commits added: the gate, reruns, shallow checkouts, git URLs, and the list of leaks."""

import base64
import gzip
import io
import json
import random
import zipfile
from contextlib import closing

import pytest
from sqlalchemy import text

from sirius_tasks.cli.github_job import annotations
from sirius_tasks.core.errors import Forbidden
from sirius_tasks.core.tokens import create_token
from tests.support.checkouts import Checkout
from tests.support.evidence import Project
from tests.support.git import git
from tests.support.made_up_secrets import with_secrets
from tests.support.scanner import github_token
from tests.support.web import field, sign_in

PADDING = "# a line that holds nothing\n" * 60


def env(seed, mark=""):
    return f"GITHUB_TOKEN={github_token(seed)}{mark}\n"


def private_key(size):
    body = base64.encodebytes(random.Random(size).randbytes(size)).decode()
    return f"-----BEGIN RSA PRIVATE KEY-----\n{body}-----END RSA PRIVATE KEY-----\n"


def zipped(name, content):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr(name, content, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def exported_places(project, scan, format):
    """By the path that a secret was found at: its file and line in the export, and the message."""
    paths, places = {each["fingerprint"]: each["path"] for each in project.findings(scan)}, {}
    for each in json.loads(project.export(scan, format))["runs"][0]["results"]:
        place = each["locations"][0]["physicalLocation"] if "locations" in each else {}
        file, line = place.get("artifactLocation", {}).get("uri"), place.get("region", {}).get("startLine")
        places[paths[each["partialFingerprints"]["siriusTasks/v1"]]] = file, line, each["message"]["text"]
    return places


@pytest.fixture(scope="module")
def site(module_site, git_server):
    module_site.set(VALKEY_URL=None, NOTIFY_URL=None, GIT_SOURCES=git_server.url)
    module_site.scanner()
    worker = module_site.worker(wait=False)
    module_site.web()
    worker.wait_ready()
    return module_site


@pytest.fixture
def project(site):
    project = Project(site)
    with project.api:
        yield project


@pytest.fixture
def checkout(git_server, project):
    return Checkout(git_server.root / project.name)


def scan(project, source, *options, exit):
    done = project.site.cli("scan", source, "--project", project.name, "--tool", "kingfisher", "--json", *options)
    assert done.returncode == exit, done
    return done.json


def counting(project, scan):
    return {each["path"]: each["commit"] for each in project.findings(scan, counting=True)}


def listed(project):
    return {each["path"]: each for each in project.api.get("/v1/secrets", project=project.name)["items"]}


def test_a_secret_that_a_pull_request_added_and_removed_fails_its_gate(site, project, checkout):
    everyday = {f"forms/{name}": file for name, file in with_secrets(7).items() if name != "alone.txt"}
    checkout.commit({"before.env": env("before")})
    existing = {"old.env": env("old"), "key.pem": private_key(0), **dict.fromkeys(everyday, PADDING)}
    checkout.commit({"before.env": None, **existing})
    exclusions = [{"paths": ["fixtures/"]}, {"paths": ["samples/"], "rule": "betterleaks.github-pat"}]
    project.policy(baseline="main", exclusions=[each | {"reason": "Made up"} for each in exclusions])
    main = scan(project, checkout.folder, exit=1)
    assert counting(project, main) == {"old.env": None}
    assert any("first scan" in note for note in main["gate"]["notes"])

    git(checkout.folder, "switch", "--quiet", "--create", "pr/1")
    files = {"a.env": PADDING + env("a"), "b.gz": gzip.compress(env("b").encode()), "fixtures/c.env": env("c")}
    files |= {"wide.env": env("wide").encode("utf-16"), **{name: PADDING + it for name, (it, _) in everyday.items()}}
    files |= {"key.pem": private_key(1200)}
    staying = {"kept.env": env("kept"), "samples/copy.env": env("wide")}
    packed = {"x.zip": zipped("in.env", PADDING + env("x")), "y.gz": gzip.compress((PADDING + env("y")).encode())}
    staying |= packed | {"no.zip!plain.env": "A=1\n" + env("z")}
    adding = checkout.commit(files | staying | {"old.env": env("old") + "A=1\n"}, env("message"))
    checkout.commit({**dict.fromkeys(files), "old.env": None, "kept.env": "A=1\n" + env("kept")})
    change = scan(project, checkout.folder, exit=1)
    in_tree = {"kept.env", "x.zip!in.env", "y.gz", "no.zip!plain.env"}
    leaked = {"a.env", "b.gz", "wide.env", "key.pem", "(commit message)", *in_tree, *everyday}
    assert counting(project, change) == dict.fromkeys(leaked, adding)
    findings = {each["path"]: each for each in project.findings(change)}
    assert (change["findings"], findings["a.env"]["line"], findings["kept.env"]["line"]) == (len(findings), 61, 2)
    assert adding[:12] in findings["a.env"]["message"]
    groups = {it["name"]: it for it in project.api.get(f"/v1/scans/{change['id']}/groups", by="fix", counting=True)}
    kept, removed, member = annotations(change, [groups[it] for it in ("kept.env:2", "a.env:61", "x.zip!in.env:61")])
    assert kept.startswith("::error file=kept.env,line=2,")
    assert ("file=" in removed, "::a.env:61: " in removed, "not in the tree" in removed) == (False, True, True)
    assert (member.startswith("::error file=x.zip,title="), "::x.zip!in.env:61: " in member) == (True, True)
    for format, no_file, no_line in (("sarif", None, None), ("github", "no-file", 1)):
        places = exported_places(project, change, format)
        assert [places[it][:2] for it in ("a.env", "x.zip!in.env", "y.gz", "no.zip!plain.env")] == [
            (no_file, no_line),
            ("x.zip", no_line),
            ("y.gz", no_line),
            ("no.zip%21plain.env", 2),
        ]
        assert places["a.env"][2].endswith("not in the tree. It was at a.env:61.")
        assert places["x.zip!in.env"][2].endswith("it is at x.zip!in.env:61.")

    values = [*map(github_token, ("a", "b", "c", "wide", "kept", "message")), files["key.pem"].splitlines()[2]]
    values += [value for _, value in everyday.values()]
    with site.transaction() as session:
        tables = session.scalars(text("SELECT tablename FROM pg_tables WHERE schemaname = 'sirius_tasks'")).all()
        rows = [row for it in tables for row in session.scalars(text(f"SELECT t::text FROM sirius_tasks.{it} t"))]
        narrow = create_token(session, f"{project.name}-pr", ["triage"], project.name, ["pr/*"])
    written = "".join([*rows, *(process.log_file.read_text() for process in site.processes)])
    assert [value for value in values if value[-12:] in written] == []

    # Someone who may triage only pull requests clears that gate, and not the list.
    assert listed(project).keys() == {"old.env", *counting(project, change)}
    author = Project(site, narrow, project.name)
    with author.api:
        author.set_all(change, "fixed", "Revoked")
        with pytest.raises(Forbidden):
            author.api.request(
                "PATCH", f"/v1/secrets/{findings['a.env']['id']}", json={"state": "fixed", "reason": "x"}
            )
    project.set(findings["a.env"], "false_positive")
    assert listed(project).keys() == {"old.env", *leaked} - {"a.env"}
    assert counting(project, scan(project, checkout.folder, exit=1)) == dict.fromkeys(in_tree, adding)

    whole = scan(project, checkout.folder, "--history", exit=1)
    assert counting(project, whole).keys() == {*in_tree, "before.env"}


def test_a_leak_counts_while_its_ref_has_the_commit_and_is_listed_until_decided(site, project, checkout):
    clean = checkout.commit({"README": "hello"})
    scan(project, checkout.folder, exit=0)
    adding = checkout.commit({"a.env": env("a"), "marked.env": env("marked", " # kingfisher:ignore")})
    first = scan(project, checkout.folder, "--key", project.name, exit=1)
    assert scan(project, checkout.folder, "--key", project.name, exit=1)["id"] == first["id"]
    checkout.commit({"a.env": None})
    second = scan(project, checkout.folder, exit=1)
    assert counting(project, first) == counting(project, second) == {"a.env": adding}
    assert project.findings(first)[0]["tracked"] == project.findings(second)[0]["tracked"]
    project.policy(baseline="main")
    release = scan(project, checkout.folder, "--ref", "refs/tags/v1", exit=1)
    assert counting(project, release) == {"a.env": adding}

    git(checkout.folder, "reset", "--quiet", "--hard", clean)
    scan(project, checkout.folder, "--ref", "refs/tags/v0", exit=0)
    scan(project, checkout.folder, exit=0)
    for each in (first, second, release):
        project.api.request("DELETE", f"/v1/scans/{each['id']}")
    [leak] = site.cli("secrets", "list", "--project", project.name, "--json").json
    assert (leak["project"], leak["path"], leak["commit"], leak["finding"]) == (project.name, "a.env", adding, None)
    assert site.cli("secrets", "set", leak["id"], "--state", "fixed", "--reason", "Revoked").returncode == 0
    assert listed(project) == {}
    assert [each["reason"] for each in project.api.get("/v1/decisions", project=project.name)["items"]] == ["Revoked"]
    project.api.request("PATCH", f"/v1/secrets/{leak['id']}", json={"state": "open"})
    with closing(sign_in(site)) as browser:
        page = browser.get("/secrets", params={"project": project.name})
        assert adding[:12] in page.text
        form = {"csrf_token": field(page, "csrf_token"), "state": "false_positive", "reason": "Made up"}
        assert [browser.post(f"/secrets/{leak['id']}", data=form).status_code for _ in range(2)] == [303, 409]
    assert listed(project) == {}


def test_commits_that_a_checkout_lacks_are_a_gap_and_a_url_is_fetched_deep_enough(
    project, checkout, git_server, tmp_path
):
    checkout.commit({"README": "hello"})
    url = git_server.url + project.name
    scan(project, url, exit=0)
    adding = checkout.commit({"a.env": env("a")})
    checkout.commit({"a.env": None})
    shallow = checkout.clone(tmp_path / "shallow", "--depth=1")
    [gap] = scan(project, shallow, exit=3)["gaps"]
    assert "fetch-depth: 0" in gap
    assert "--skip history" in gap
    project.policy(skips=[{"name": "history", "reason": "A nightly scan has all commits"}])
    scan(project, shallow, exit=0)
    assert counting(project, scan(project, url, exit=1)) == {"a.env": adding}
    git(checkout.folder, "branch", "feature")
    whole = scan(project, url, "--history", "--project", f"{project.name}-new", "--ref", "feature", exit=1)
    assert counting(project, whole) == {"a.env": adding}
    # The first scan of main must not rely on that search: it would miss the merged secret.
    assert project.api.get("/v1/search-plan", project=f"{project.name}-new", ref="main")["bases"] == [[]]
