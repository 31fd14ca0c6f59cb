"""What users stored with release 0.1.0 opens whole, and goes on working."""

import base64
import json
from contextlib import suppress
from datetime import datetime

import pytest

from sirius_tasks import Refused
from tests.support.waiting import wait_until
from tests.upgrade.conftest import RECORDED, RELEASE, reads_valkey

JOBS = RECORDED["jobs"]
# Fields that may differ from the old release's answer. Any other must be the same, and new ones may be added.
MAY_DIFFER = {
    "notes",  # a gate's wording
    "reasons",
}


def differences(old, new, age, where):
    if isinstance(old, dict) and isinstance(new, dict):
        # An occurrence without advice of its own now shows that of its tracked finding.
        for name in old.keys() - MAY_DIFFER - ({"advice"} if old.get("advice", ...) is None else set()):
            yield from differences(old[name], new.get(name, "(missing)"), age, f"{where} {name}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for number, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, age, f"{where} {number}")
    elif old != new and not is_same_time(old, new, age):
        yield f"{where}: was {old!r}, is {new!r}"


def is_same_time(old, new, age):
    with suppress(TypeError, ValueError):
        return datetime.fromisoformat(old) + age == datetime.fromisoformat(new)


@pytest.fixture
def api(upgraded):
    with upgraded.client() as client:
        yield client


@pytest.fixture
def billing(upgraded):
    with upgraded.client(RECORDED["tokens"]["billing"]) as client:
        yield client


def finished(client, name):
    job = client.job(JOBS[name]["id"]).wait(120)
    assert job.state == "completed", job
    return job


def shop_log(site, name):
    return [what for (what,) in site.sql("SELECT what FROM shop_log WHERE job = :id ORDER BY n", id=JOBS[name]["id"])]


def findings_of(api, scan):
    return api.get(f"/v1/scans/{scan['id']}/findings")["items"]


def wait_for_catalogs(api):
    wait_until(lambda: api.get("/v1/templates")["entries"] and api.get("/v1/nse")["entries"], 120)


def test_jobs_scans_triage_advice_policies_and_history_read_as_they_did(upgraded):
    assert len(upgraded.answers) > 90
    old = RECORDED["answers"]
    found = [each for path, new in upgraded.answers.items() for each in differences(old[path], new, upgraded.age, path)]
    assert not found, "\n".join(found)


def test_tokens_keep_their_rights(upgraded):
    with upgraded.client(RECORDED["tokens"]["shop-ci"]) as bound:
        assert {scan["project"] for scan in bound.get("/v1/scans")} == {"shop"}
        assert JOBS["completed"]["id"] in {job["id"] for job in bound.get("/v1/jobs")}
        assert {job["payload"]["project"] for job in bound.get("/v1/jobs")} == {"shop"}
    for name, status in {"revoked": 401, "billing": 403}.items():
        with upgraded.http(RECORDED["tokens"][name]) as http:
            assert http.get("/v1/templates").status_code == status


def test_keys_still_give_their_jobs(billing):
    for made in JOBS.values():
        options = {name: value for name, value in made.items() if name != "id" and value is not None}
        if "input" in options:
            options["input"] = {name: content.encode() for name, content in options["input"].items()}
        if "run_at" in options:
            options["run_at"] = datetime.fromisoformat(options["run_at"])
        assert billing.submit(**options).id == made["id"], made
    with pytest.raises(Refused) as refusal:
        billing.submit("shop.read", {"another": "payload"}, key="completed")
    assert refusal.value.code == "idempotency_conflict"


def test_running_job_carries_on_from_its_checkpoint_and_keeps_its_concurrency_key(upgraded, billing):
    running, blocked = finished(billing, "running"), finished(billing, "blocked")
    assert (running.attempt, shop_log(upgraded, "running")) == (2, ["page 1", "page 2", "page 3", "page 4"])
    assert running.ended_at <= blocked.started_at


def test_waiting_jobs_run_in_order_with_their_inputs_and_hooks(upgraded, billing):
    first, second = finished(billing, "waiting"), finished(billing, "waiting-behind")
    assert first.result == JOBS["waiting"]["input"]
    assert first.ended_at <= second.started_at
    finished(billing, "hook-due")
    assert shop_log(upgraded, "waiting") == shop_log(upgraded, "hook-due") == ["submitted", "completed"]
    assert [billing.job(JOBS[name]["id"]).state for name in ("delayed", "deferred")] == ["queued", "queued"]


def test_failed_job_is_retried_with_its_input_and_only_once(billing):
    assert billing.job(JOBS["failed"]["id"]).retry().wait(120).result == {"receipt": "paid"}
    assert f"/v1/jobs/{billing.job(JOBS['retried']['id']).retry().id}" in RECORDED["answers"]


def test_schedule_does_not_repeat_its_slot_and_fires_in_the_next(upgraded, api):
    finished(api, "waiting")
    assert len(api.get("/v1/jobs", kind="shop.tidy")) == 1
    upgraded.sql("UPDATE sirius_tasks.job_schedules SET next_at = now() WHERE kind = 'shop.tidy'")
    wait_until(lambda: len(api.get("/v1/jobs", kind="shop.tidy", state="completed")) == 2, 120)


@pytest.mark.parametrize("project", RECORDED["scans"])
def test_decisions_and_baseline_apply_to_a_rescan(api, project):
    old = RECORDED["scans"][project]
    payload = {"project": project, "ref": "next", "sources": [old["source"]]}
    # The policy of "shop" sets both options itself.
    payload |= {} if project == "shop" else {"baseline": "main", "carry_triage": True}
    source = RELEASE / "sources" / old["source"]
    files = {str(file.relative_to(source.parent)): file for file in source.glob("**/*.py")} or {source.name: source}
    job = api.submit("evidence.publish", payload, input=files).wait(240)
    assert job.state == "completed", job
    new = api.get(f"/v1/scans/{job.run_id}")

    def decisions(findings):
        return sorted((each["state"], each["reason"], each["rule"]) for each in findings if each["state"] != "open")

    before, after = RECORDED["answers"][f"/v1/scans/{old['id']}/findings"]["items"], findings_of(api, new)
    assert len(decisions(before)) >= 2
    assert decisions(after) == decisions(before)
    assert sum(not each["new"] for each in after) == len(before)
    assert (new["status"], new["baseline"], new["gate"]["status"]) == ("complete", old["id"], "passed"), new["gate"]
    difference = api.get(f"/v1/scans/{new['id']}/diff", old=old["id"])
    assert (difference["remaining"], difference["gone"], difference["unverified"]) == (len(before), 0, 0)


def test_old_scans_export_and_take_new_decisions(upgraded, api):
    for scan in RECORDED["scans"].values():
        findings = findings_of(api, scan)
        sarif = api.get(f"/v1/scans/{scan['id']}/export", format="sarif")
        assert sum(len(run["results"]) for run in sarif["runs"]) == len(findings)
    scan = RECORDED["scans"]["sbom"]
    finding = findings_of(api, scan)[0]
    for step, (state, gate) in enumerate({"open": "failed", finding["state"]: "passed"}.items()):
        change = {"state": state, "reason": finding["reason"], "revision": finding["revision"] + step}
        api.request("PATCH", f"/v1/findings/{finding['id']}", json=change)
        assert api.get(f"/v1/scans/{scan['id']}/gate")["status"] == gate


def test_a_template_that_agents_could_not_read_is_corrected_and_they_are_told(upgraded, api):
    wait_for_catalogs(api)
    assert "cve: CVE-2020-1234" in RECORDED["answers"]["/v1/templates/V-cve"]["content"]
    wait_until(lambda: "cve: [CVE-2020-1234]" in api.get("/v1/templates/V-cve")["content"], 120)
    api.submit("templates.audit").wait(120)
    newest = api.get("/v1/catalog/templates/generations")[0]
    assert newest["author"] == "the audit"
    (told,) = [
        job for job in api.get("/v1/jobs", kind="templates.notify") if job["payload"] == {"generation": newest["id"]}
    ]
    assert api.job(told["id"]).wait(120).result["action"] == "notify_agents"
    assert not any(each["edited"] or each["unusable"] for each in api.get("/v1/templates")["entries"])


def test_catalogs_hold_their_entries_and_roll_back_through_the_old_history(upgraded, api):
    wait_for_catalogs(api)
    for path, old in RECORDED["answers"].items():
        # Agents cannot read the template V-cve as the old release stored it, so its form may be corrected.
        if reads_valkey(path) and path not in ("/v1/templates", "/v1/templates/V-cve"):
            assert not list(differences(old, api.get(path), upgraded.age, path))
    assert [entry["id"] for entry in api.get("/v1/templates")["entries"]] == ["FTP-001", "TELNET-001", "V-cve"]
    assert api.get("/v1/templates/V-cve")["vulnerability_ids"] == ["CVE-2020-1234"]

    for catalog in ("templates", "nse"):
        job = api.submit(f"{catalog}.rollback", {"generation": 1}).wait(120)
        assert job.state == "completed", job
    with upgraded.redis.client() as valkey:
        telnet = json.loads(valkey.get("template:standard:TELNET-001"))
        assert b"version: 1.0.0" in base64.b64decode(telnet["content"])
        assert not valkey.keys("template:custom:*")
    assert {each["id"]: each["description"] for each in api.get("/v1/nse")["entries"]} == {
        "bye": "Leaves.",
        "hello": "Greets.",
    }
