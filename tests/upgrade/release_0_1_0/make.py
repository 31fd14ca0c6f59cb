"""Makes this folder's data.sql, valkey.json and recorded.json with release 0.1.0. They are not meant to change.

In a checkout of that release (commit f56ee7c), after `scripts/bootstrap --tests`:

    PYTHONPATH=. .venv/bin/python PATH/TO/make.py
"""

import json
import re
import shutil
import socket
import subprocess
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from shop_kinds import TABLES

from tests.support.catalog import script, template
from tests.support.servers import Postgres, postgres_program
from tests.support.site import ROOT, open_site
from tests.support.waiting import wait_until

HERE = Path(__file__).parent
SOURCES = HERE / "sources"
SECRET_KEY = "0" * 64


def command(site, *arguments):
    done = site.cli(*arguments, "--json")
    assert done.returncode in (0, 1, 3), done.stdout + done.stderr
    return done.json


def submit(client, kind, payload=None, *, input=None, run_at=None, **options):
    """The job, and what a test needs to repeat the submission."""
    files = input and {name: content.encode() for name, content in input.items()}
    job = client.submit(kind, payload, input=files, run_at=run_at and datetime.fromisoformat(run_at), **options)
    return job, {"id": job.id, "kind": kind, "payload": payload, "input": input, "run_at": run_at, **options}


def make_scans(site, api):
    policy = ["--limit", "medium=5", "--exclude-path", "tests/", "--reason", "Test code"]
    command(site, "policy", "set", "shop", *policy)
    scans = {}
    for name, source in {"shop": "shop", "lint": "lint.sarif", "sbom": "sbom.cdx.json", "hosts": "hosts.xml"}.items():
        scan = command(site, "scan", SOURCES / source, "--project", name, "--ref", "main", "--commit", "a" * 40)
        assert scan["status"] == "complete", scan
        findings = api.get(f"/v1/scans/{scan['id']}/findings")["items"]
        states = ["accepted_risk", "false_positive", "gate_exempt"] if len(findings) > 2 else ["accepted_risk"] * 2
        for finding, state in zip(findings, states, strict=False):
            change = {"state": state, "reason": f"Decided on {finding['id']}", "revision": finding["revision"]}
            api.request("PATCH", f"/v1/findings/{finding['id']}", json=change)
        advice = {"summary": "Reachable", "remediation": "Replace it", "suggested_state": "open", "confidence": 0.75}
        api.request("PUT", f"/v1/findings/{findings[0]['id']}/advice", json=advice)
        scans[name] = {"id": scan["id"], "source": source}
    path = "/v1/projects/shop/policy"
    now = api.get(path)
    policy = now["policy"] | {"baseline": "main", "carry_triage": True}
    api.request("PUT", path, json={"policy": policy, "revision": now["revision"]})
    command(site, "scan", SOURCES / "shop", "--project", "shop", "--ref", "feature", "--commit", "b" * 40)
    return scans


def make_catalogs(api):
    def run(kind, files, **payload):
        job = api.submit(kind, payload, input=files).wait(120)
        assert (job.state, job.result["rejected"]) == ("completed", []), job

    run("templates.sync", {"a.yaml": template("TELNET-001"), "b.yaml": template("FTP-001")}, name="official")
    run("templates.sync", {"a.yaml": template("TELNET-001", "1.1.0"), "b.yaml": template("FTP-001")}, name="official")
    # The release stores it as it is. Sirius's agents cannot read it: they need a list under `cve`.
    run("templates.upload", {"one-cve.yaml": SOURCES / "one-cve.yaml"})
    run("templates.upload", {"ftp.yaml": template("FTP-001", "2.0.0", name="Our own FTP check")})
    run("nse.ingest", {"hello.nse": script("Greets."), "bye.nse": script("Leaves.")}, name="ours")
    run("nse.ingest", {"hello.nse": script("Greets twice.")}, name="ours")


def make_jobs(site, billing, worker):
    jobs, live = {}, {}

    def add(name, kind, payload=None, **options):
        live[name], jobs[name] = submit(billing, kind, payload, key=name, **options)
        return live[name]

    add("completed", "shop.read", {"note": "größe 🛒", "price": 1.10, "project": "shop"}, priority=3).wait(120)
    add("completed-with-input", "shop.read", input={"a.txt": "first"}).wait(120)
    add("failed", "shop.charge", input={"receipt.txt": "paid"}).wait(120)
    add("retried", "shop.charge", input={"receipt.txt": "paid"}).wait(120).retry().wait(120)
    in_ten_days = (datetime.now(UTC) + timedelta(days=10)).isoformat()
    add("cancelled", "shop.read", run_at=in_ten_days).cancel().wait(120)
    add("delayed", "shop.read", run_at=in_ten_days, concurrency_key="stock")
    add("deferred", "shop.later")
    add("running", "shop.render", {"id": 7, "pages": 4})
    add("blocked", "shop.render", {"id": 7, "pages": 1})
    wait_until(lambda: (billing.job(live["running"].id).progress or {}).get("done") == 2)
    wait_until(lambda: billing.job(live["deferred"].id).error)
    wait_until(lambda: not [job for job in site.client().get("/v1/jobs", state="queued") if "shop." not in job["kind"]])
    worker.kill()
    add("waiting", "shop.read", input={"a.txt": "first", "größe.txt": "second"}, concurrency_key="files")
    add("waiting-behind", "shop.read", {"n": 2}, concurrency_key="files")
    # Submitted by a service that has not imported the kind, so the worker owes it its on_submit.
    site.set(IMPORTS=None)
    job = site.enqueue("shop.read", {"n": 3}, client="billing", key="hook-due")
    jobs["hook-due"] = {"id": str(job.id), "kind": "shop.read", "payload": {"n": 3}, "key": "hook-due"}
    return jobs


def record_answers(api):
    """What the release's API says about everything that it stored."""
    paths = ["/v1/tokens", "/v1/templates", "/v1/nse", "/v1/catalog/sources"]
    for job in api.get("/v1/jobs", limit=200):
        paths += [f"/v1/jobs/{job['id']}", f"/v1/jobs/{job['id']}/attempts"]
    for scan in api.get("/v1/scans"):
        paths += [f"/v1/scans/{scan['id']}", f"/v1/scans/{scan['id']}/findings"]
        paths += [f"/v1/scans/{scan['id']}/sbom"] * bool(scan["artifacts"])
        paths += [f"/v1/projects/{scan['project']}/{part}" for part in ("policy", "changes")]
        paths += [f"/v1/findings/{each['id']}" for each in api.get(f"/v1/scans/{scan['id']}/findings")["items"]]
    for catalog in ("templates", "nse"):
        paths.append(f"/v1/catalog/{catalog}/generations")
        paths += [f"/v1/{catalog}/{entry['id']}" for entry in api.get(f"/v1/{catalog}")["entries"]]
    return {path: api.get(path) for path in paths}


def save(site, name, content):
    content = re.sub(rf"(?<=[\"@ ]){re.escape(socket.gethostname())}\b", "old-host", content)
    for private in (site.folder, HERE, ROOT, Path.home()):
        assert str(private) not in content, f"{name} names {private}"
    (HERE / name).write_text(content)


def main(site):
    shutil.copy(HERE / "shop_kinds.py", site.folder)
    site.set(IMPORTS="shop_kinds", SECRET_KEY=SECRET_KEY)
    site.sql(TABLES)
    site.scanner()
    worker = site.worker(concurrency=3)
    api = site.client()
    tokens = {
        "admin": site.admin_token,
        "billing": site.token("jobs", name="billing"),
        "shop-ci": site.token("scan", "read", name="shop-ci", project="shop"),
        "revoked": site.token("read", name="revoked"),
    }
    command(site, "tokens", "revoke", "revoked")
    make_catalogs(api)
    recorded = {"tokens": tokens, "secret_key": SECRET_KEY, "scans": make_scans(site, api)}
    recorded["jobs"] = make_jobs(site, site.client(tokens["billing"]), worker)
    recorded |= {"answers": record_answers(api), "made_at": datetime.now(UTC).isoformat()}
    save(site, "recorded.json", json.dumps(recorded, indent=1) + "\n")
    valkey = site.redis.client(decode_responses=True)
    save(site, "valkey.json", json.dumps({key: valkey.get(key) for key in sorted(valkey.keys())}, indent=1) + "\n")
    dump = [postgres_program("pg_dump"), "--no-owner", "--rows-per-insert=100", site.settings["DATABASE_URL"]]
    sql = subprocess.check_output(dump, text=True)
    save(site, "data.sql", re.sub(r"\n{3,}", "\n\n", re.sub(r"^(--.*|\\(un)?restrict .*)\n", "", sql, flags=re.M)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Postgres() as postgres, open_site(Path(folder), postgres) as old_site:
        main(old_site)
