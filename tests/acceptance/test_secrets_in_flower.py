"""Flower shows what a job returned or raised, so it is one more place where a scan could quote a secret."""

from tests.acceptance.test_flower import PASSWORD, shown, start_flower
from tests.support.scanner import github_token, result, sarif
from tests.support.waiting import wait_until


def test_flower_shows_scans_and_none_of_their_secrets(site):
    token, opaque = github_token("flower"), "zq81" + "Lm0vXy77Kp3w"
    note = {"level": "error", "message": {"text": f"Stopped at {opaque}"}}
    leak = result(snippet=opaque, message=f"Found {opaque} and {token}", properties={"secret": opaque})
    report = sarif([leak], name="gitleaks", invocations=[{"toolExecutionNotifications": [note]}])
    site.set(VALKEY_URL=None, NOTIFY_URL=None, FLOWER_AUTH=f"operator:{PASSWORD}")
    site.scanner()
    site.worker()

    def scan(name, text):
        return site.enqueue("evidence.publish", {"project": "app", "sources": [name]}, input={name: text.encode()})

    with start_flower(site, ["sirius_tasks", "flower"]) as flower:
        # Events that are sent before Flower has bound its queue reach nobody.
        wait_until(lambda: site.wait(scan("a.sarif", report)) and flower.get("/api/tasks").json(), what=site.logs)
        jobs = {
            scan("a.sarif", report).id: "SUCCESS",
            scan(f"{token}.sarif", report[:-9]).id: "FAILURE",
            scan("a.sarif", sarif([result(level=opaque)])).id: "SUCCESS",
        }
        tasks = [shown(flower, site.job(id), state) for id, state in jobs.items()]
        assert "[REDACTED].sarif" in tasks[1]["exception"]
        pages = ["/api/tasks", "/api/workers?refresh=1", "/metrics", *(f"/task/{id}" for id in jobs)]
        said = "".join(flower.get(page).raise_for_status().text for page in pages) + site.logs()
    assert [secret for secret in (token, opaque) if secret in said] == []
