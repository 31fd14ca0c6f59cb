"""Metrics, readiness, worker health and logs tell what is stuck."""

import json
import re

import httpx
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.support.ports import free_port
from tests.support.servers import Redis
from tests.support.site import ROOT
from tests.support.stack import TEMPLATE
from tests.support.waiting import wait_until
from tests.support.web import sign_in

KINDS = """
import logging, os, time
from celery.signals import heartbeat_sent
from sirius_tasks import job

@heartbeat_sent.connect
def hold_heartbeat(**_):
    while os.path.exists("hold-heartbeat"):
        open("heartbeat-held", "w").close()
        time.sleep(0.05)

@job("watched.quick")
def quick(run):
    logging.getLogger("theirs").warning("From the handler")

@job("watched.slow")
def slow(run):
    time.sleep(600)

@job("watched.unserved", queue="nobody")
def unserved(run):
    pass
"""


@pytest.fixture(scope="module")
def watched(module_site):
    """Its broker can be killed, and the agents' broker is down."""
    (module_site.folder / "watched_kinds.py").write_text(KINDS)
    with Redis() as broker:
        module_site.broker = broker
        module_site.set(IMPORTS="watched_kinds", BROKER_URL=broker.url, NOTIFY_URL=f"redis://127.0.0.1:{free_port()}")
        module_site.node = module_site.worker("--queues", "default,catalog", concurrency=3, wait=False)
        module_site.server = module_site.web()
        module_site.node.wait_ready()
        yield module_site


def figures(site, token=None):
    answer = site.http(token).get("/metrics").raise_for_status()
    return {
        (
            sample.name.removeprefix("sirius_tasks_"),
            *(sample.labels[name] for name in sorted(sample.labels)),
        ): sample.value
        for family in text_string_to_metric_families(answer.text)
        for sample in family.samples
    }


def test_metrics_show_what_waits_and_what_runs(watched):
    client = watched.client()
    quick = client.submit("watched.quick").wait(120)
    watched.wait(client.submit("watched.slow").id, "running")
    client.submit("watched.unserved")
    assert watched.cli("templates", "upload", TEMPLATE).returncode == 0
    watched.sql("UPDATE sirius_tasks.jobs SET run_at = now() - interval '1 hour' WHERE kind = 'watched.unserved'")

    now = figures(watched, watched.token("read"))
    assert now["jobs", "watched.quick", "completed"] == now["recent_runs", "watched.quick", "inf"] == 1
    assert now["jobs", "watched.slow", "running"] == now["jobs", "watched.unserved", "queued"] == 1
    assert now["oldest_wait_seconds", "watched.unserved"] >= 3600
    assert now["oldest_running_seconds", "watched.slow"] > now["oldest_running_seconds", "watched.quick"] == 0
    assert (now["notifications_waiting",], now["workers",], now["worker_slots",]) == (1, 1, 3)
    assert now["last_upkeep_age_seconds",] < 600
    assert httpx.get(f"{watched.url}/metrics").status_code == 401

    assert re.findall(r"Jobs of <code>(.*?)</code> wait", sign_in(watched).get("/").text) == ["watched.unserved"]
    assert httpx.get(f"{watched.url}/readyz").json()["down"] == ["notify", "workers"]
    assert "none runs a kind whose jobs are due" in watched.cli("status").stdout
    assert "jobs of watched.unserved wait, and no worker runs them" in watched.server.log()

    # From the declarations, since a figure may have no sample.
    names = set(re.findall(r"^# TYPE sirius_tasks_(\w+)", watched.http().get("/metrics").text, re.MULTILINE))
    manual = (ROOT / "docs" / "monitoring.md").read_text().partition("## Metrics")[2].partition("## Logs")[0]
    listed = " ".join(re.findall(r"\| ([^|]*) \|$", manual, re.MULTILINE))
    assert set(re.findall(r"`(\w+)`", listed)) == names
    [group] = yaml.safe_load((ROOT / "docker" / "alerts.yaml").read_text())["groups"]
    used = {name for rule in group["rules"] for name in re.findall(r"sirius_tasks_(\w+)", rule["expr"])}
    assert used
    assert used <= names

    [line] = [json.loads(line) for line in watched.node.log().splitlines() if "From the handler" in line]
    assert (line["job_id"], line["kind"], line["attempt"]) == (str(quick.id), "watched.quick", 1)


def test_a_worker_that_lives_but_takes_no_work_is_unhealthy(watched):
    def health(**settings):
        done = watched.cli("worker-health", watched.node.name, "--json", **settings)
        assert done.returncode == (0 if done.json["healthy"] else 4)
        return done.json["healthy"], done.json["down"]

    wait_until(lambda: health() == (True, ["notify"]), what=health)
    assert health(DATABASE_URL=f"postgresql://127.0.0.1:{free_port()}/x") == (False, ["database", "notify"])
    assert "No worker of this host" in watched.cli("worker-health").stdout

    for job in watched.cli("jobs", "list", "--kind", "watched.unserved", "--json").json:
        watched.client().job(job["id"]).cancel()
    assert httpx.get(f"{watched.url}/readyz").json()["down"] == ["notify"]

    # Celery's heartbeat is the first to notice, and by itself would wait for the broker in silence.
    (watched.folder / "hold-heartbeat").touch()
    wait_until((watched.folder / "heartbeat-held").exists)
    watched.broker.kill()
    (watched.folder / "hold-heartbeat").unlink()
    assert health() == (False, ["broker", "notify"])
    wait_until(lambda: httpx.get(f"{watched.url}/readyz").json()["down"] == ["broker", "notify", "workers"])
    assert httpx.get(f"{watched.url}/readyz").status_code == 200
    assert watched.cli("status", "--json").json["down"] == ["broker", "notify", "workers"]

    watched.broker.start()
    wait_until(lambda: health() == (True, ["notify"]), what=watched.logs)
    watched.node.freeze()

    def is_silent():  # a last report may still be on its way
        watched.sql("UPDATE sirius_tasks.job_workers SET seen_at = now() - interval '1 minute'")
        return "silent" in watched.cli("worker-health", watched.node.name).stdout

    wait_until(is_silent)


def test_without_its_database_the_server_lives_and_is_not_ready(site):
    port = free_port()
    web = site.web(DATABASE_URL=f"postgresql://someone@127.0.0.1:{port}/x")
    answer = httpx.get(f"{web.url}/readyz")
    assert (answer.status_code, answer.json()["down"]) == (503, ["database"])
    assert answer.headers["Content-Type"] == "application/problem+json"
    assert str(port) not in answer.text
    assert str(port) in web.log()
    assert site.cli("status", "--json", token="unchecked").json["down"] == ["database"]
