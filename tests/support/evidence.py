"""Small SARIF reports, and a site that publishes them."""

import json
import secrets

import pytest


def result(rule="R1", severity="high", path="src/app.py", line=1, code=None, message=None, secret=False):
    region = {"startLine": line, "snippet": {"text": code or f"call_{rule}_{line}()"}}
    place = {"physicalLocation": {"artifactLocation": {"uri": path}, "region": region}}
    return {
        "ruleId": rule,
        "message": {"text": message or f"Something about {rule}"},
        "locations": [place] if path else [],
        "properties": {"severity": severity, "tags": ["secret"] * secret},
    }


def sarif(*results, tool="Lint", ok=True):
    tagged = sorted({each["ruleId"] for each in results if each.get("properties", {}).get("tags")})
    driver = {
        "name": tool,
        "version": "1.0",
        "rules": [{"id": rule, "properties": {"tags": ["secret"]}} for rule in tagged],
    }
    run = {"tool": {"driver": driver}, "invocations": [{"executionSuccessful": ok}], "results": results}
    return json.dumps({"version": "2.1.0", "runs": [run]}).encode()


def cyclonedx(**properties):
    component = {"type": "library", "name": "left-pad", "version": "1.0.0", "bom-ref": "left-pad"}
    component["properties"] = [{"name": name, "value": value} for name, value in properties.items()]
    return json.dumps(
        {"bomFormat": "CycloneDX", "specVersion": "1.5", "version": 1, "components": [component]}
    ).encode()


class Project:
    """A project of its own on a shared site, driven through the API."""

    def __init__(self, site, token=None, name=None):
        self.site = site
        self.name = name or f"project-{secrets.token_hex(4)}"
        self.api = site.client(token)

    def submit(self, *reports, **payload):
        files = {f"report{number}.json": report for number, report in enumerate(reports)}
        return self.api.submit(
            "evidence.publish", {"project": self.name, "sources": list(files), **payload}, input=files
        )

    def publish(self, *reports, **payload):
        job = self.submit(*reports, **payload).wait(120)
        assert job.state == "completed", job
        return self.show(job.run_id)

    def scan(self, *results, **payload):
        return self.publish(sarif(*results), **payload)

    def show(self, scan):
        return self.api.get(f"/v1/scans/{scan['id'] if isinstance(scan, dict) else scan}")

    def gate(self, scan):
        return self.show(scan)["gate"]["status"]

    def findings(self, scan, limit=1000, **where):
        found, cursor = [], None
        while True:
            page = self.api.request(
                "GET", f"/v1/scans/{scan['id']}/findings", params={"cursor": cursor, "limit": limit, **where}
            )
            found += page["items"]
            if not (cursor := page["next_cursor"]):
                return found

    def states(self, scan):
        return [finding["state"] for finding in self.findings(scan)]

    def detail(self, finding, **query):
        return self.api.get(f"/v1/findings/{finding['id']}", **query)

    def set(self, finding, state, reason="Looked at it", revision=None):
        body = {"state": state, "reason": reason, "revision": revision or self.detail(finding)["revision"]}
        return self.api.request("PATCH", f"/v1/findings/{finding['id']}", json=body)

    def set_all(self, scan, state, reason="Looked at them", **choice):
        body = {"state": state, "reason": reason, "revision": self.show(scan)["revision"]}
        choice = choice if {"ids", "filter"} & choice.keys() else {"filter": {}, **choice}
        return self.api.request("POST", f"/v1/scans/{scan['id']}/triage", json=body | choice)

    def delete(self, finding, **query):
        query = {"revision": finding["revision"], "reason": "Not wanted", **query}
        return self.api.request("DELETE", f"/v1/findings/{finding['id']}", params=query)

    def policy(self, **policy):
        path = f"/v1/projects/{self.name}/policy"
        return self.api.request("PUT", path, json={"policy": policy, "revision": self.api.get(path)["revision"]})

    def diff(self, old, new):
        counts = self.api.get(f"/v1/scans/{new['id']}/diff", old=old and old["id"])
        return {part: counts[part] for part in ("new", "remaining", "gone", "unverified") if counts[part]}

    def marks(self, scan):
        return self.api.get(f"/v1/scans/{scan['id']}/marks")["items"]

    def export(self, scan, format):
        with self.api.stream("GET", f"/v1/scans/{scan['id']}/export", params={"format": format}) as response:
            return response.read()


@pytest.fixture(scope="module")
def scan_site(module_site):
    module_site.set(VALKEY_URL=None, NOTIFY_URL=None)
    module_site.scanner()
    worker = module_site.worker(wait=False)
    module_site.web()
    worker.wait_ready()
    return module_site


@pytest.fixture
def project(scan_site):
    project = Project(scan_site)
    with project.api:
        yield project
