"""What Sirius's agents and scanner get from the catalog, and what happens when its servers fail."""

import json
import shutil
import subprocess

import kombu
import pytest
from sqlalchemy import text

from tests.support.catalog import CASES, Catalog, counts, kept, needs_nmap, script, scripts, take, template, templates
from tests.support.servers import Redis
from tests.support.waiting import wait_until

MISSPELT = template("A", severity="High").decode().encode("utf-16")


@pytest.fixture(scope="module")
def running(module_site, git_server):
    module_site.set(GIT_SOURCES=git_server.url)
    with Redis() as broker:  # a broker of its own, which goes on while Valkey takes no writes
        module_site.set(BROKER_URL=broker.url, NOTIFY_URL=broker.url, IMPORTS="tests.support.kinds")
        catalog = Catalog(module_site)
        catalog.folder = module_site.folder / "clone" / "scripts"
        module_site.worker(concurrency=3, NSE_FOLDER=catalog.folder)
        yield catalog


@pytest.fixture
def catalog(running):
    running.reset()
    shutil.rmtree(running.folder, ignore_errors=True)
    running.folder.mkdir(parents=True)
    return running


def files_in(folder):
    return {file.name: file.read_bytes() for file in folder.glob("*.nse")}


def as_if_we_stored_it(catalog):
    """Makes the present entries look as release 0.1.0 left its own: unchecked, and written by us."""
    catalog.site.sql("UPDATE sirius_tasks.catalog_values SET by_us = true, facts = '{}' WHERE facts IS NOT NULL")


def test_corrections_are_stored_and_reported_and_syncs_compare_corrected_forms(catalog):
    files = {path.name: path.read_bytes() for path in (CASES / "templates").iterdir()}
    report = catalog.sync(files)
    assert (report["added"], {each["path"] for each in report["corrected"]}) == (7, files.keys())
    one = {"id": "V-sev", "path": "severity-case.yaml", "line": 4, "reason": 'severity "High" must be "high"'}
    assert one in report["corrected"]
    stored = catalog.agent_view()
    assert stored["V-sev"] == files["severity-case.yaml"].replace(b"High", b"high")
    assert counts(catalog.sync(files)) == [0, 0, 0, 7]
    fixed = catalog.sync({f"{name}.yaml": content for name, content in stored.items()})
    assert (counts(fixed), fixed["corrected"], catalog.actions("templates")) == ([0, 0, 0, 7], [], ["sync"])


def test_others_templates_are_reported_and_corrected_only_when_a_source_brings_the_same(catalog):
    catalog.write_as_ui("A", MISSPELT, kind="standard")
    report = catalog.run("templates.audit")
    assert ([each["id"] for each in report["unusable"]], catalog.agent_view()) == (["A"], {"A": MISSPELT})
    assert "UTF-16" in report["unusable"][0]["reason"]
    assert kept(catalog.sync({"a.yaml": MISSPELT})) == []
    assert catalog.agent_view() == {"A": template("A")}


@pytest.mark.parametrize("wipe", [False, True])
def test_what_we_stored_earlier_is_corrected_by_the_audit_a_refill_and_a_rollback(catalog, wipe):
    hopeless = template("B").replace(b"linux", b"solaris")
    catalog.write_as_ui("A", MISSPELT)
    catalog.write_as_ui("B", hopeless.decode().encode("utf-16"))
    catalog.run("templates.audit")
    as_if_we_stored_it(catalog)
    catalog.notifications()
    if wipe:
        catalog.valkey.flushdb()
    catalog.fire("templates.audit")
    wait_until(lambda: catalog.actions("templates") == ["observed", "restored" if wipe else "repaired"])
    assert (len(catalog.notifications()), catalog.agent_view()) == (1, {"A": template("A"), "B": hopeless})
    assert [each["id"] for each in catalog.run("templates.audit")["unusable"]] == ["B"]
    assert counts(catalog.run("templates.rollback", generation=1)) == [0, 0, 0, 2]
    catalog.run("templates.delete", id="A")
    assert catalog.run("templates.rollback", generation=1)["corrected"]
    assert (catalog.agent_view()["A"], catalog.actions("templates")[-1]) == (template("A"), "rollback")


def test_a_removal_says_what_is_left_on_agents(catalog):
    catalog.sync(templates(A="1", B="1"))
    catalog.run("templates.upload", templates(A="2"))
    assert "copy of A in custom/ still wins" in catalog.site.cli("templates", "delete", "A").stdout
    assert "Those that have B keep running it" in catalog.sync(templates(A="1"))["notes"][0]


def test_bare_yaml_of_an_older_sirius_shadows_the_standard_template(catalog):
    catalog.sync(templates(A="1"))
    catalog.valkey.set("template:custom:A", bare := template("A", "9"))
    client = catalog.site.client()
    shown = client.get("/v1/templates/A")
    assert (shown["content"], shown["version"], shown["shadows_standard"]) == (bare.decode(), "9", True)
    catalog.sync(templates(A="2"))
    assert (catalog.valkey.get("template:custom:A"), catalog.record("template:meta:A")["version"]) == (
        bare.decode(),
        "9",
    )
    assert [each["version"] for each in client.get("/v1/templates")["entries"]] == ["9"]


def test_milliseconds_from_the_ui_are_read_as_the_same_time(catalog):
    catalog.valkey.set("nse:script:a", json.dumps({"content": "x", "updatedAt": 1773090306123}))
    assert catalog.site.client().get("/v1/nse/a")["updated_at"] == 1773090306


@needs_nmap
def test_after_a_restart_of_the_scanner_our_scripts_come_back_as_files_and_in_the_list(catalog):
    listed = {"web": {"name": "Web", "path": "x/web.nse", "protocol": "http"}, "gone": {"path": "gone.nse"}}
    files = {
        "x/web.nse": script("web"),
        "gone.nse": script("gone"),
        "manifest.json": json.dumps({"scripts": listed}).encode(),
    }
    catalog.ingest(files)
    assert files_in(catalog.folder) == {"web.nse": script("web"), "gone.nse": script("gone")}

    shutil.rmtree(catalog.folder)
    catalog.folder.mkdir()
    (catalog.folder / "own.nse").write_bytes(script("own"))
    theirs = catalog.restart_scanner("own", deletedScripts={"gone": True})
    catalog.fire("nse.audit")
    wait_until(lambda: "web" in catalog.listed())
    assert files_in(catalog.folder) == {"web.nse": script("web"), "own.nse": script("own")}
    assert catalog.listed() == theirs | {"web": listed["web"]}
    loaded = subprocess.run(["nmap", "--script-help", f"{catalog.folder}/"], capture_output=True, text=True, check=True)
    assert {"web", "own"} <= set(loaded.stdout.split())
    assert catalog.site.sql("SELECT every FROM sirius_tasks.job_schedules WHERE name = 'nse.audit'") == [(30,)]

    catalog.notifications()
    (catalog.folder / "web.nse").unlink()  # Valkey is unchanged this time
    catalog.fire("nse.audit")
    wait_until((catalog.folder / "web.nse").exists)
    catalog.run("nse.remove_source", name="upstream")
    assert (catalog.listed(), list(files_in(catalog.folder))) == (theirs, ["own.nse"])


def test_the_folder_follows_edits_and_rollbacks_and_never_gets_a_script_that_stops_nmap(catalog):
    catalog.ingest(scripts(a="1", b="1"), dry_run=True)
    assert files_in(catalog.folder) == {}
    catalog.ingest(scripts(a="1", b="1"))
    catalog.ingest(scripts(a="2", b="1", c="2"))
    catalog.run("nse.rollback")
    assert files_in(catalog.folder) == scripts(a="1", b="1")
    catalog.edit("nse:script:a", content=script("edited").decode())
    catalog.edit("nse:script:b", content="if then")
    assert [each["id"] for each in catalog.run("nse.audit")["unusable"]] == ["b"]
    assert (files_in(catalog.folder), catalog.listed().keys()) == (scripts(a="edited", b="1"), {"a", "b"})
    (catalog.folder / "b.nse").unlink()
    assert (catalog.run("nse.audit")["unlisted"], catalog.listed().keys()) == (["b"], {"a"})


def test_a_script_that_is_not_utf8_is_stored_with_escapes_and_reported(catalog):
    files = {"a.nse": script("1").replace(b"tester", b"J\xf6rg")}
    assert [(each["path"], each["line"]) for each in catalog.ingest(files)["corrected"]] == [("a.nse", 2)]
    assert files_in(catalog.folder) == {"a.nse": script("1").replace(b"tester", rb"J\246rg")}
    assert counts(catalog.ingest(files)) == [0, 0, 0, 1]


def test_no_script_is_listed_while_its_file_cannot_be_written(catalog):
    catalog.ingest(scripts(a="1"))
    shutil.rmtree(catalog.folder)
    catalog.folder.touch()
    catalog.restart_scanner()
    report = catalog.run("nse.audit")
    assert (report["unlisted"], catalog.listed()) == (["a"], {})
    assert "SIRIUS_TASKS_NSE_FOLDER" in report["notes"][0]
    job = catalog.submit("nse.ingest", scripts(a="1", b="1"), name="upstream")
    assert wait_until(lambda: catalog.site.job(job).error)["code"] == "nse_folder"
    assert catalog.record("nse:script:b") is None
    catalog.folder.unlink()
    catalog.site.wait(job, "completed")
    assert catalog.listed().keys() == {"a", "b"}


def test_a_scanner_that_starts_after_an_ingest_from_git_finds_no_repository_of_ours(catalog, git_server):
    catalog.run("nse.ingest", url=git_server.publish("ours", scripts(a="1")))
    assert (files_in(catalog.folder).keys(), catalog.valkey.get("nse:repo-manifest")) == ({"a.nse"}, None)


def test_without_a_folder_the_audit_relists_only_where_no_sirius_is_attached(site):
    site.worker(concurrency=1)
    catalog = Catalog(site)
    assert catalog.ingest(scripts(a="1"))["notes"] == []
    catalog.restart_scanner("own")
    assert (catalog.run("nse.audit")["relisted"], catalog.listed().keys()) == (["a"], {"a", "own"})

    catalog.valkey.set("nse:repo-manifest", '{"repositories": []}')
    catalog.restart_scanner("own")
    assert "unlisted a" in site.cli("catalog", "audit").stdout
    assert (catalog.listed().keys(), site.client().get("/v1/nse/a")["listed"]) == ({"own"}, False)
    (site.folder / "a.nse").write_bytes(script("1"))
    output = site.cli("nse", "ingest", site.folder / "a.nse", "--name", "upstream").stdout
    assert ("relisted a" in output, "NSE_FOLDER" in output, catalog.listed().keys()) == (True, True, {"a", "own"})
    wait_until(lambda: site.client().get("/readyz").get("notes"))
    assert "falls back to a minimal scan" in site.cli("status").stdout


def test_a_valkey_that_takes_no_writes_uses_no_attempts_and_shows_as_down(catalog):
    site, admin = catalog.site, catalog.valkey
    faults = [
        ("CONFIG SET maxmemory 1", "CONFIG SET maxmemory 0"),
        ("REPLICAOF 127.0.0.1 " + admin.config_get("port")["port"], "REPLICAOF NO ONE"),
        ("CONFIG SET min-replicas-to-write 1", "CONFIG SET min-replicas-to-write 0"),
    ]
    for version, (fault, fix) in enumerate(faults):
        admin.execute_command(*fault.split())
        try:
            job = catalog.submit("templates.sync", templates(A=version), name="upstream")
            wait_until(lambda job=job: "takes no writes" in str(site.job(job)), what=site.logs)
            assert site.client().get("/readyz")["down"] == ["valkey"]
        finally:
            admin.execute_command(*fix.split())
        assert site.wait(job, "completed").attempt == 1


@pytest.fixture
def busy(catalog, tmp_path):
    """Four of a user's jobs, for the worker's three processes. They run until the test ends."""
    gates = [tmp_path / f"gate{number}" for number in range(4)]
    jobs = [catalog.site.enqueue("test.echo", {"gate": str(gate)}) for gate in gates]
    wait_until(lambda: len(list(tmp_path.glob("gate*.reached-1"))) == 3, what=catalog.site.logs)
    yield
    states = sorted(catalog.site.job(job).state for job in jobs)
    for gate in gates:
        gate.touch()
    assert states == ["queued", "running", "running", "running"]


def test_neither_a_users_jobs_nor_a_slow_change_holds_up_a_notification(catalog, busy):
    with catalog.site.transaction() as session:
        session.execute(text("LOCK sirius_tasks.catalog_claims"))
        held = catalog.submit("nse.ingest", scripts(a="1"), name="upstream")
        catalog.site.wait(held, "running")
        catalog.run("templates.notify", template_id="A")
        assert catalog.site.job(held).state == "running"
    assert [message["template_id"] for message in take(catalog.site.settings["NOTIFY_URL"])] == ["A"]
    catalog.site.wait(held, "completed")


def test_scripts_are_relisted_while_a_users_jobs_take_every_process(catalog, busy):
    catalog.ingest(scripts(a="1"))
    catalog.restart_scanner("own")
    catalog.fire("nse.audit")
    wait_until(lambda: catalog.listed().keys() == {"a", "own"}, what=catalog.site.logs)


def test_a_broker_that_refuses_the_canary_still_gets_each_notification_once(site, rabbitmq):
    site.set(NOTIFY_URL=rabbitmq.url)
    site.worker(concurrency=1)
    catalog, ((canary,),) = Catalog(site), site.sql("SELECT canary FROM sirius_tasks.catalog_watch")
    rabbitmq.wipe([f"sirius-tasks.canary.{canary}"])
    with kombu.Connection(rabbitmq.url) as connection:
        connection.default_channel.queue_declare(f"sirius-tasks.canary.{canary}", exclusive=True)
        catalog.run("templates.upload", templates(A="1"))
        assert len(catalog.notifications()) == len(take(rabbitmq.url, "engine.commands")) == 1
    assert "Without a canary" in site.logs()
    assert catalog.run("templates.audit")["notified_again"] is False
