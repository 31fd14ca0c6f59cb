"""Templates, scripts and a site's catalog, as the catalog's tests handle them."""

import base64
import hashlib
import json
from pathlib import Path

import kombu
import pytest

from sirius_tasks.jobs import ACTIVE, find_jobs
from tests.support.waiting import wait_until

NMAP_SCRIPTS = Path("/usr/share/nmap/scripts")
CASES = Path(__file__).parents[1] / "fixtures" / "catalog"
SYNC_QUEUE = "agent.template.sync.jobs"
needs_nmap = pytest.mark.skipif(not NMAP_SCRIPTS.is_dir(), reason="Nmap's scripts are not in /usr/share/nmap")


def template(template_id, version="1.0.0", severity="high", name="Telnet is enabled"):
    return (
        f"id: {template_id}\ninfo:\n  name: {name}\n  severity: {severity}\n  version: {version}\n"
        "detection:\n  steps:\n    - type: file_content\n      platforms: [linux]\n"
    ).encode()


def templates(**versions):
    return {f"{name}.yaml": template(name, version) for name, version in versions.items()}


def script(description):
    return (
        f'description = [[{description}]]\nauthor = "tester"\ncategories = {{"safe"}}\n'
        'hostrule = function() return false end\naction = function() return "" end\n'
    ).encode()


def scripts(**descriptions):
    return {f"{name}.nse": script(description) for name, description in descriptions.items()}


def counts(report):
    return [report[name] for name in ("added", "updated", "removed", "unchanged")]


def kept(report):
    return sorted(entry["id"] for entry in report["kept"])


def take(url, queue=SYNC_QUEUE):
    """Declares a queue as Go does, which fails if ours differs, and empties it."""
    found = []
    with kombu.Connection(url) as connection:
        channel = connection.default_channel
        channel.queue_declare(queue, durable=False, auto_delete=False, exclusive=False)
        while message := channel.basic_get(queue, no_ack=True):
            assert message.properties.get("content_type", getattr(message, "content_type", None)) == "text/plain"
            found.append(json.loads(message.body))
    return found


class Catalog:
    """A site's catalog, seen as Sirius sees it, and changed through jobs."""

    def __init__(self, site):
        self.site = site
        self.valkey = site.redis.client(decode_responses=True)

    def reset(self):
        """Empties it, and stops the periodic audit, which would race with the test's own."""
        self.site.sql("UPDATE sirius_tasks.job_schedules SET next_at = now() + '1 day' WHERE kind IS NULL")
        self.site.sql("DELETE FROM sirius_tasks.job_schedules WHERE kind IS NOT NULL")
        self.notifications()
        self.valkey.flushdb()
        for table in ("generations", "blobs", "values", "claims", "sources", "source_states"):
            self.site.sql(f"DELETE FROM sirius_tasks.catalog_{table}")
        self.site.sql("UPDATE sirius_tasks.catalog_watch SET notified = false, seen_empty = NULL")
        return self

    def fire(self, schedule):
        self.site.sql("UPDATE sirius_tasks.job_schedules SET next_at = now() WHERE name = :name", name=schedule)

    def submit(self, kind, files=None, **payload):
        with self.site.in_process():
            import sirius_tasks.catalog.tasks  # noqa: F401
        return self.site.enqueue(kind, payload, input=files)

    def run(self, kind, files=None, **payload):
        return self.site.wait(self.submit(kind, files, **payload), "completed").result

    def refusal(self, kind, files=None, **payload):
        error = self.site.wait(self.submit(kind, files, **payload), "failed").error
        assert error["refused"], error
        return error

    def sync(self, files, name="upstream", **payload):
        return self.run("templates.sync", files, name=name, **payload)

    def ingest(self, files, name="upstream", **payload):
        return self.run("nse.ingest", files, name=name, **payload)

    def jobs(self, *kinds, states=None):
        with self.site.transaction() as session:
            return find_jobs(session, kinds=kinds or None, states=states, limit=10_000)

    def notifications(self, queue=SYNC_QUEUE):
        """Takes the messages, once every job has ended."""
        wait_until(lambda: not self.jobs(states=ACTIVE), what=self.site.logs)
        return take(self.site.settings["NOTIFY_URL"], queue)

    def actions(self, catalog):
        query = "SELECT action FROM sirius_tasks.catalog_generations WHERE catalog = :catalog ORDER BY number"
        return [action for (action,) in self.site.sql(query, catalog=catalog)]

    def dump(self, pattern="[tn]*"):
        """By default the contract's keys, without our markers."""
        names = self.valkey.keys(pattern)
        return dict(zip(names, self.valkey.mget(names), strict=True)) if names else {}

    def record(self, key):
        value = self.valkey.get(key)
        return value and json.loads(value)

    def edit(self, key, **fields):
        self.valkey.set(key, json.dumps(self.record(key) | fields))

    def listed(self):
        """The scripts that Sirius's UI and scanner see."""
        return self.record("nse:manifest")["scripts"]

    def restart_scanner(self, *own, **more):
        """Sirius's scanner replaces the manifest with its own scripts. Gives their entries."""
        theirs = {name: {"name": name, "path": f"scripts/{name}.nse", "protocol": "http"} for name in own}
        self.valkey.set("nse:manifest", json.dumps({"name": "sirius-nse", "scripts": theirs, **more}))
        return theirs

    def agent_view(self):
        """Each template's YAML, found as an agent finds it."""
        view = {}
        for meta in map(json.loads, self.dump("template:meta:*").values()):
            envelope = self.record(f"template:{'custom' if meta['is_custom'] else 'standard'}:{meta['id']}")
            assert envelope["checksum"] == meta["checksum"]
            view[meta["id"]] = base64.b64decode(envelope["content"])
        return view

    def write_as_ui(self, template_id, content=None, kind="custom"):
        content = content or template(template_id, name="From the UI")
        meta = {
            "id": template_id,
            "version": "v1",
            "checksum": hashlib.sha256(content).hexdigest(),
            "size": len(content),
            "severity": "high",
            "platforms": None,
            "detection_type": "file_content",
            "author": "",
            "created": "2026-03-09T14:05:06.123456789-07:00",
            "updated": "2026-03-09T14:05:06.123456789-07:00",
            "vulnerability_ids": None,
            "is_custom": kind == "custom",
        }
        envelope = meta | {"content": base64.b64encode(content).decode()}
        self.valkey.mset(
            {f"template:{kind}:{template_id}": json.dumps(envelope), f"template:meta:{template_id}": json.dumps(meta)}
        )
        return content
