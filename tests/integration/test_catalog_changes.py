"""Syncs, uploads, rollbacks and audits as jobs of a real worker."""

import json
import threading
from contextlib import contextmanager
from uuid import uuid4

import pytest

from sirius_tasks.catalog.sources.remembered import list_sources
from sirius_tasks.core.errors import Refused
from tests.support.catalog import Catalog, counts, kept, script, scripts, template, templates
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def running(module_site, git_server):
    module_site.set(GIT_SOURCES=git_server.url)
    module_site.worker()
    return Catalog(module_site)


@pytest.fixture
def catalog(running):
    return running.reset()


def sources(catalog):
    with catalog.site.transaction() as session:
        return [source["name"] for source in list_sources(session)]


def test_a_sync_writes_every_record_of_the_contract_and_notifies_once(catalog):
    files = {"templates/a.yaml": template("A", "1.10"), "templates/b.yml": template("B"), "ci.yml": b"jobs: []"}
    report = catalog.sync(files | {"repository-manifest.json": b'{"version": "2.0.0"}'})
    assert (counts(report), report["generation"], report["rejected"]) == ([2, 0, 0, 0], 1, [])
    envelope, meta = catalog.record("template:standard:A"), catalog.record("template:meta:A")
    assert meta == {name: value for name, value in envelope.items() if name != "content"}
    assert (meta["version"], meta["metadata"], meta["is_custom"]) == ("1.10", {"repository_id": "upstream"}, False)
    assert catalog.valkey.get("template:version:A") == "sha256:" + meta["checksum"]
    assert catalog.record("template:repo-manifest") == {"version": "2.0.0"}
    manifest = catalog.record("template:manifest")
    assert (manifest["version"], manifest["last_sync"], manifest["templates"]["A"]) == ("2.0.0", meta["updated"], meta)
    assert manifest["statistics"] == {
        "total_templates": 2,
        "standard_templates": 2,
        "custom_templates": 0,
        "by_type": {"file_content": 2},
        "by_platform": {"linux": 2},
        "by_severity": {"high": 2},
    }
    (message,) = catalog.notifications()
    assert message.keys() == {"action", "triggered_by", "timestamp", "job_id"}


def test_unchanged_sources_and_dry_runs_write_nothing_and_notify_nobody(catalog):
    first, second = ({"repository-manifest.json": b'{"n": %d}' % n, **templates(**{f"T{n}": "1"})} for n in (1, 2))
    catalog.sync(first, "first")
    catalog.sync(second, "second")
    catalog.ingest(scripts(a="one"))
    catalog.notifications()
    before = catalog.dump("*")
    assert counts(catalog.sync(first, "first")) == [0, 0, 0, 1]
    assert counts(catalog.ingest(scripts(a="one"))) == [0, 0, 0, 1]
    report = catalog.ingest(scripts(b="two"), dry_run=True)
    assert report["changes"] == {"added": ["b"], "updated": [], "removed": ["a"]}
    assert (catalog.dump("*"), catalog.notifications(), catalog.actions("nse")) == (before, [], ["ingest"])


def test_an_update_keeps_created_and_unknown_fields(catalog):
    catalog.sync(templates(A="1"))
    catalog.ingest(scripts(a="one"))
    for key in ("template:standard:A", "template:manifest", "nse:script:a", "nse:manifest"):
        catalog.edit(key, future=[1])
    old = catalog.record("template:standard:A")
    assert counts(catalog.sync(templates(A="2"))) == counts(catalog.ingest(scripts(a="two"))) == [0, 1, 0, 0]
    new = catalog.record("template:standard:A")
    assert (new["created"], new["version"]) == (old["created"], "2")
    assert new["updated"] > old["updated"]
    for key in ("template:standard:A", "template:manifest", "nse:script:a", "nse:manifest"):
        assert catalog.record(key)["future"] == [1]


def test_siriuss_own_records_are_left_as_they_are(catalog, samples):
    theirs = json.loads((samples / "contract/valkey.json").read_text())
    catalog.valkey.mset(theirs)
    catalog.ingest(scripts(ours="one"))
    catalog.run("templates.upload", content=template("OURS").decode())
    assert kept(catalog.sync(templates(**{"AGENT-SYNC-1": "2"}))) == ["AGENT-SYNC-1"]
    now = catalog.dump()
    assert {key for key in theirs if now[key] != theirs[key]} == {"nse:manifest"}
    manifest = catalog.record("nse:manifest")
    assert manifest["scripts"].pop("ours") == {"name": "ours", "path": "ours.nse", "protocol": "*"}
    assert manifest == json.loads(theirs["nse:manifest"])
    listed = catalog.record("template:manifest")["templates"]
    assert {each: meta["is_custom"] for each, meta in listed.items()} == {
        "AGENT-SYNC-1": False,
        "OLD-CUSTOM-1": True,
        "UI-UPLOAD-1": True,
        "OURS": True,
    }
    assert [message["template_id"] for message in catalog.notifications()] == ["OURS"]
    catalog.sync(templates(**{"AGENT-SYNC-1": "2"}), overwrite=True)
    assert catalog.record("template:meta:AGENT-SYNC-1")["metadata"] == {"repository_id": "upstream"}


def test_edits_survive_while_neighbours_follow_the_source_and_rollback_undoes_it(catalog):
    catalog.ingest(scripts(edited="1", tagged="1", deleted="1", plain="1", gone="1", edited_gone="1"))
    catalog.edit("nse:script:edited", content="-- mine")
    catalog.edit("nse:script:edited_gone", content="-- mine")
    catalog.edit("nse:script:tagged", metadata={"tags": ["mine"]})
    catalog.valkey.delete("nse:script:deleted")
    upstream = scripts(edited="2", tagged="2", deleted="2", plain="2")
    report = catalog.ingest(upstream)
    assert (counts(report), kept(report)) == ([0, 1, 1, 0], ["deleted", "edited", "edited_gone", "tagged"])
    assert catalog.record("nse:script:edited")["content"] == "-- mine"
    assert catalog.record("nse:meta:plain")["description"] == "2"
    assert catalog.record("nse:manifest")["scripts"].keys() == {"edited", "tagged", "plain", "edited_gone"}
    assert not catalog.dump("nse:*:gone")

    assert counts(catalog.run("nse.rollback"))[:3] == [1, 1, 0]
    assert catalog.record("nse:script:gone")["content"] == script("1").decode()
    assert catalog.record("nse:manifest")["scripts"]["gone"]["path"] == "gone.nse"
    assert catalog.record("nse:meta:plain")["description"] == "1"

    report = catalog.ingest(upstream, overwrite=True)
    assert (counts(report), report["kept"]) == ([1, 3, 2, 0], [])
    catalog.run("nse.rollback")
    assert catalog.record("nse:script:edited")["content"] == "-- mine"
    assert "edited" in kept(catalog.ingest(upstream))


def test_a_rollback_spares_what_others_added_or_have_only_just_changed(catalog):
    assert catalog.refusal("templates.rollback")["code"] == "no_generation"
    catalog.sync(templates(A="1", B="1"))
    catalog.sync(templates(A="2", B="2"))
    added = catalog.write_as_ui("MINE")
    catalog.run("templates.audit")
    edited = catalog.write_as_ui("B", kind="standard")
    assert kept(catalog.run("templates.rollback")) == ["B", "MINE"]
    assert catalog.agent_view() == {"A": template("A", "1"), "B": edited, "MINE": added}
    catalog.run("templates.rollback", generation=1, overwrite=True)
    assert catalog.agent_view() == {"A": template("A", "1"), "B": template("B", "1")}
    assert counts(catalog.run("templates.rollback", generation=1)) == [0, 0, 0, 2]


def test_a_rollback_with_overwrite_undoes_just_what_others_added_last(catalog):
    catalog.sync(templates(A="1"))
    catalog.sync(templates(A="2"))
    catalog.write_as_ui("MINE")
    catalog.run("templates.audit")
    catalog.run("templates.rollback", overwrite=True)
    assert catalog.agent_view() == {"A": template("A", "2")}


def test_a_deletion_noted_by_the_ui_is_honoured_and_cleared_on_overwrite(catalog):
    legacy = {"b.nse": {"name": "b", "path": "b.nse", "protocol": "*", "id": "b"}}
    catalog.valkey.set("nse:manifest", json.dumps({"scripts": legacy, "deletedScripts": {"a": True}}))
    assert kept(catalog.ingest(scripts(a="1", b="1"))) == ["a"]
    catalog.ingest(scripts(a="1", b="1"), overwrite=True)
    manifest = catalog.record("nse:manifest")
    assert (manifest["scripts"].keys(), manifest["scripts"]["b"]["id"], manifest["deletedScripts"]) == (
        {"a", "b"},
        "b",
        {},
    )


def test_a_custom_template_shadows_the_standard_one_until_it_is_deleted(catalog):
    catalog.sync(templates(A="1"))
    custom = template("A", "9")
    catalog.run("templates.upload", {"a.yaml": custom}, detection_type="network")
    meta = catalog.record("template:meta:A")
    assert (meta["detection_type"], meta["metadata"]) == ("network", {"uploaded_file": "a.yaml"})
    assert counts(catalog.sync(templates(A="2"))) == [0, 1, 0, 0]
    assert (catalog.agent_view(), catalog.record("template:meta:A")) == ({"A": custom}, meta)
    catalog.run("templates.delete", id="A")
    assert catalog.agent_view() == {"A": template("A", "2")}
    assert catalog.valkey.get("template:version:A") == "sha256:" + catalog.record("template:meta:A")["checksum"]
    assert catalog.refusal("templates.delete", id="A")["code"] == "not_custom"
    assert catalog.refusal("templates.delete", id="B")["code"] == "not_found"
    commands = sorted(message["command"] for message in catalog.notifications("engine.commands")[-2:])
    assert commands == ["internal:template delete", "internal:template upload"]


def test_a_custom_template_deleted_in_the_ui_uncovers_the_standard_one(catalog):
    catalog.sync(templates(A="1"))
    catalog.run("templates.upload", {"a.yaml": template("A", "9")})
    catalog.valkey.delete("template:custom:A", "template:meta:A")
    catalog.run("templates.audit")
    assert catalog.agent_view() == {"A": template("A", "1")}


def test_a_bad_file_is_rejected_and_its_stored_version_stays(catalog):
    catalog.sync(templates(A="1", B="1", C="1", D="1"))
    files = {"A.yaml": b"{", "moved.yaml": template("B", severity="hgih"), "twin.yaml": template("C", "3")}
    report = catalog.sync(files | templates(C="2", D="2"))
    assert counts(report) == [0, 1, 0, 0]
    assert [(each["path"], each["line"]) for each in report["rejected"]] == [
        ("A.yaml", 2),
        ("C.yaml", None),
        ("moved.yaml", 4),
        ("twin.yaml", None),
    ]
    assert report["rejected"][1]["reason"] == 'duplicate id "C": twin.yaml has it too'
    before = catalog.dump()
    for nothing in ({"A.yaml": b"{"}, {}):
        assert catalog.refusal("templates.sync", nothing, name="upstream")["code"] == "no_usable_file"
    assert (catalog.dump(), len(catalog.agent_view())) == (before, 4)


def test_a_script_manifest_chooses_the_files_and_leads_nowhere_else(catalog):
    listed = {
        "Web.nse": {"name": "Web", "path": "./scripts/web.nse", "protocol": "http"},
        "outside": {"path": "../outside.nse"},
        "missing": {"path": "missing.nse"},
        "*": {"path": "unlisted.nse"},
        "odd": 7,
    }
    files = {"scripts/web.nse": script("web"), "unlisted.nse": script("no")}
    report = catalog.ingest(files | {"manifest.json": json.dumps({"name": "ours", "scripts": listed}).encode("utf-16")})
    assert (counts(report), len(report["rejected"])) == ([1, 0, 0, 0], 4)
    manifest = catalog.record("nse:manifest")
    assert manifest["scripts"] == {"Web": {"name": "Web", "path": "scripts/web.nse", "protocol": "http"}}
    assert catalog.refusal("nse.ingest", files | {"manifest.json": b"[]"})["code"] == "bad_manifest"


def test_script_ids_keep_their_case_and_two_files_with_one_id_are_both_named(catalog):
    report = catalog.ingest({name: script("x") for name in ("a/twin.nse", "b/twin.nse", "Twin.NSE", "x.nse.nse")})
    assert report["changes"]["added"] == ["Twin"]
    assert [each["path"] for each in report["rejected"]] == ["a/twin.nse", "b/twin.nse", "x.nse.nse"]
    assert "b/twin.nse" in report["rejected"][0]["reason"]


def test_an_id_belongs_to_one_source_even_after_the_ui_dropped_its_label(catalog):
    catalog.sync(templates(A="1"), "first")
    catalog.write_as_ui("A", template("A", "1"), kind="standard")
    assert catalog.refusal("templates.sync", templates(A="2"), name="second")["code"] == "source_conflict"
    assert catalog.refusal("templates.sync", {}, name="a wrong path")["code"] == "no_usable_file"
    assert sources(catalog) == ["first"]
    report = catalog.sync(templates(A="2", B="2"), "second")
    assert (counts(report), "source first" in report["rejected"][0]["reason"]) == ([1, 0, 0, 0], True)
    catalog.sync(templates(A="2", B="2"), "second", overwrite=True)
    catalog.write_as_ui("B", kind="standard")
    assert counts(catalog.run("templates.remove_source", name="first")) == [0, 0, 0, 0]
    report = catalog.run("templates.remove_source", name="second")
    assert (report["changes"]["removed"], kept(report), list(catalog.agent_view())) == (["A"], ["B"], ["B"])


def test_unreadable_records_break_no_change(catalog):
    odd = r'{"id": "C", "author": "\u0000\ud800", "created": "9999-12-31T23:00:00-05:00"}'
    catalog.valkey.mset({"template:standard:A": "id: A", "template:manifest": "[", "nse:manifest": "x"})
    catalog.valkey.mset({"template:custom:nul\0": "x", "template:custom:C": odd})
    catalog.valkey.hset("nse:script:a", "not", "a string")
    assert kept(catalog.sync(templates(A="1", B="1"))) == ["A"]
    assert kept(catalog.ingest(scripts(a="1", b="1"))) == ["a"]
    assert catalog.valkey.get("template:standard:A") == "id: A"
    assert catalog.record("template:manifest")["templates"].keys() == {"B", "C"}
    catalog.ingest(scripts(a="1", b="1"), overwrite=True)
    assert catalog.record("nse:manifest")["scripts"].keys() == {"a", "b"}


def test_a_git_source_follows_its_branch_on_a_schedule_until_it_is_removed(catalog, git_server):
    url = git_server.publish("scripts", scripts(a="1"), branch="stable")
    catalog.run("nse.ingest", url=url, branch="stable", every=3600)
    assert catalog.record("nse:repo-manifest") == {"repositories": [{"name": url, "url": url}]}
    git_server.publish("scripts", scripts(a="2"), branch="stable")
    catalog.fire(f"nse.ingest {url}")
    wait_until(lambda: catalog.record("nse:meta:a")["description"] == "2")
    catalog.run("nse.remove_source", name=url)
    assert counts(catalog.run("nse.ingest", url=url, branch="stable", scheduled=True)) == [0, 0, 0, 0]
    assert catalog.site.sql("SELECT name FROM sirius_tasks.job_schedules WHERE kind IS NOT NULL") == []
    assert (catalog.record("nse:manifest")["scripts"], catalog.record("nse:script:a")) == ({}, None)


def test_the_scanners_own_list_of_repositories_is_left_alone(catalog, git_server):
    url = git_server.publish("beside", scripts(a="1"))
    theirs = json.dumps({"repositories": [{"name": "sirius-nse", "url": url}]})
    catalog.valkey.set("nse:repo-manifest", theirs)
    catalog.run("nse.ingest", url=url)
    catalog.run("nse.ingest", url=url, name="sirius-nse", overwrite=True)
    catalog.run("nse.remove_source", name="sirius-nse")
    assert catalog.valkey.get("nse:repo-manifest") == theirs


def test_a_repository_that_sirius_syncs_is_refused_until_it_is_disabled(catalog, git_server):
    url = git_server.publish("modules", {"templates/a.yaml": template("A")})
    catalog.valkey.set(
        "sirius:agent-templates:repositories", json.dumps({"repositories": [{"url": url + ".git", "enabled": True}]})
    )
    assert "--overwrite" in catalog.refusal("templates.sync", url=url, overwrite=True)["detail"]
    catalog.edit("sirius:agent-templates:repositories", repositories=[{"url": url, "enabled": False}])
    assert catalog.run("templates.sync", url=url)["added"] == 1


@pytest.mark.parametrize(
    ("kind", "files", "payload", "named"),
    [
        ("templates.upload", None, {}, "content"),
        ("templates.upload", templates(A="1"), {"content": "id: A"}, "content"),
        ("templates.sync", None, {}, "url"),
        ("templates.sync", templates(A="1"), {"every": 60}, "every"),
        ("nse.ingest", None, {"url": "/usr/share/nmap/scripts"}, "can't be cloned"),
        ("templates.delete", None, {"id": "a\0"}, "id"),
    ],
)
def test_bad_requests_are_refused_before_a_job_exists(running, kind, files, payload, named):
    before = len(running.jobs(kind))
    with pytest.raises(Refused, match=named):
        running.submit(kind, files, **payload)
    assert len(running.jobs(kind)) == before


def test_a_polling_reader_never_sees_half_a_change(catalog):
    ids = [f"T{number}" for number in range(300)]
    names = [f"template:{kind}:{each}" for each in ids for kind in ("standard", "meta")]
    seen, done = set(), threading.Event()

    def poll():
        while not done.is_set():
            manifest, *values = catalog.valkey.mget("template:manifest", *names)
            listed = json.loads(manifest)["templates"].values() if manifest else [None]
            seen.add(
                frozenset(each and each["version"] for each in [*listed, *(json.loads(v or "null") for v in values)])
            )

    reader = threading.Thread(target=poll)
    reader.start()
    try:
        for version in "12":
            catalog.sync(templates(**dict.fromkeys(ids, version)))
            wait_until(lambda version=version: {version} in seen)
    finally:
        done.set()
        reader.join()
    assert {len(versions) for versions in seen} == {1}


def test_upkeep_notices_another_writers_template_and_makes_no_job_otherwise(catalog):
    catalog.fire("templates.audit")
    wait_until(lambda: catalog.site.sql("SELECT seen_empty FROM sirius_tasks.catalog_watch")[0][0])
    before = len(catalog.jobs("templates.audit"))
    assert catalog.actions("templates") == []
    catalog.write_as_ui("THEIRS")
    catalog.fire("templates.audit")
    wait_until(lambda: catalog.actions("templates") == ["observed"])
    assert [message["template_id"] for message in catalog.notifications()] == ["THEIRS"]
    assert len(catalog.jobs("templates.audit")) == before + 1


@pytest.mark.parametrize("sync_first", [False, True])
def test_a_wiped_valkey_is_whole_again_with_others_entries(catalog, sync_first):
    catalog.sync(templates(A="1"))
    catalog.write_as_ui("THEIRS")
    catalog.run("templates.audit")
    catalog.notifications()
    before = catalog.dump()
    catalog.valkey.flushdb()
    if sync_first:
        assert counts(catalog.sync(templates(A="1"))) == [0, 0, 0, 1]
    else:
        assert catalog.run("templates.audit")["action"] == "restored"
    assert (catalog.dump(), len(catalog.notifications())) == (before, 1)


def test_what_sirius_wrote_after_a_wipe_is_merged_with_what_is_put_back(catalog):
    catalog.ingest(scripts(ours="1"))
    custom = catalog.write_as_ui("A")
    catalog.run("templates.audit")
    catalog.valkey.flushdb()
    catalog.write_as_ui("A", template("A"), kind="standard")
    catalog.valkey.set("nse:script:theirs", '{"content": "-- theirs"}')
    catalog.valkey.set("nse:manifest", '{"scripts": {"theirs": {"name": "theirs"}}}')
    catalog.run("templates.audit")
    catalog.run("nse.audit")
    assert (catalog.agent_view(), catalog.valkey.exists("template:standard:A")) == ({"A": custom}, 1)
    assert catalog.record("nse:manifest")["scripts"].keys() == {"ours", "theirs"}


def test_an_earlier_version_that_sirius_wrote_after_a_wipe_keeps_its_own_records(catalog):
    catalog.sync(templates(A="1"))
    version = catalog.valkey.get("template:version:A")
    catalog.sync(templates(A="2"))
    catalog.valkey.flushdb()
    catalog.write_as_ui("A", template("A", "1"), kind="standard")
    catalog.valkey.set("template:version:A", version)
    catalog.run("templates.audit")
    assert (catalog.agent_view(), catalog.valkey.get("template:version:A")) == ({"A": template("A", "1")}, version)


def test_an_old_snapshot_is_brought_forward_and_newer_writes_stay(catalog):
    catalog.sync(templates(A="1", GONE="1"))
    snapshot = catalog.dump("*")
    catalog.sync(templates(A="2", NEW="2"))
    catalog.valkey.flushdb()
    catalog.valkey.mset(snapshot)
    later = catalog.write_as_ui("LATER")
    catalog.run("templates.audit")
    assert catalog.agent_view() == {"A": template("A", "2"), "NEW": template("NEW", "2"), "LATER": later}
    assert catalog.record("template:manifest")["templates"].keys() == {"A", "NEW", "LATER"}


@contextmanager
def forgotten(catalog):
    """Afterwards the database is as it was before, as after a restore, while Valkey keeps what was written."""
    tables = [f"catalog_{name}" for name in ("generations", "blobs", "values", "claims", "sources", "source_states")]
    for table in tables:
        catalog.site.sql(f"CREATE TABLE saved_{table} AS TABLE sirius_tasks.{table}")
    yield
    catalog.notifications()
    for table in tables:
        catalog.site.sql(f"DELETE FROM sirius_tasks.{table}")
        catalog.site.sql(f"INSERT INTO sirius_tasks.{table} OVERRIDING SYSTEM VALUE TABLE saved_{table}")
        catalog.site.sql(f"DROP TABLE saved_{table}")


def test_a_restored_database_knows_our_later_syncs_from_others_edits(catalog):
    catalog.sync(templates(A="1", BACK="1", EDITED="1", DELETED="1"))
    with forgotten(catalog):
        catalog.sync(templates(A="2", NEW="2", EDITED="2", DELETED="2"))
        edited = catalog.write_as_ui("EDITED", kind="standard")
        catalog.sync(templates(LATER="2"), "later")
        catalog.valkey.delete("template:standard:DELETED", "template:meta:DELETED")
    report = catalog.sync(templates(A="3", BACK="3", EDITED="3", DELETED="3"))
    assert report["changes"] == {"added": ["BACK"], "updated": ["A"], "removed": ["NEW"]}
    assert (kept(report), catalog.agent_view()["EDITED"]) == (["DELETED", "EDITED"], edited)
    assert catalog.actions("templates") == ["sync", "observed", "sync"]
    assert sources(catalog) == ["later", "upstream"]
    assert counts(catalog.sync(templates(LATER="3"), "later")) == [0, 1, 0, 0]


def test_a_restored_database_knows_our_first_ingest_and_takes_it_for_no_scanners(catalog, git_server):
    with forgotten(catalog):
        url = git_server.publish("forgotten", scripts(a="1"))
        catalog.run("nse.ingest", url=url)
    git_server.publish("forgotten", scripts(a="2"))
    report = catalog.run("nse.ingest", url=url)
    assert (counts(report), report["notes"]) == ([0, 1, 0, 0], [])


def test_a_plan_left_for_another_valkey_is_not_carried_out(catalog):
    catalog.sync(templates(A="1"))
    catalog.notifications()
    digest = catalog.site.sql("SELECT digest FROM sirius_tasks.catalog_values WHERE key = 'template:standard:A'")[0][0]
    expected, writes = {"template:standard:A": None}, {"template:standard:A": digest}
    plan = {
        "run_id": str(uuid4()),
        "change": {"action": "sync"},
        "expected": expected,
        "writes": writes,
        "versions": {},
    }
    catalog.site.sql(
        "UPDATE sirius_tasks.catalog_generations SET number = NULL, plan = :plan, valkey = 'another'",
        plan=json.dumps(plan),
    )
    catalog.site.sql("DELETE FROM sirius_tasks.catalog_values")
    catalog.valkey.flushdb()
    catalog.run("templates.audit")
    assert (catalog.dump(), catalog.actions("templates")) == ({}, [])


def test_a_wiped_redis_broker_is_notified_again(catalog):
    catalog.run("templates.notify", template_id="THEIRS")
    assert [message["template_id"] for message in catalog.notifications()] == ["THEIRS"]
    assert catalog.run("templates.audit")["notified_again"] is False
    catalog.site.redis.wipe()
    assert catalog.run("templates.audit")["notified_again"] is True
    assert len(catalog.notifications()) == 1
