"""What an operator sees of the catalog. The API, the CLI and the console give the same facts."""

import re
import shlex
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.support.browser import OVERFLOW, follow, next_page
from tests.support.catalog import Catalog, kept, script, scripts, template, templates
from tests.support.proxy import Proxy
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def git_proxy(git_server):
    with Proxy(git_server.url) as proxy:
        yield proxy


@pytest.fixture(scope="module")
def site(module_site, git_server, git_proxy):
    module_site.set(GIT_SOURCES=f"{git_server.url},{git_proxy.url}")
    module_site.worker()
    return module_site


@pytest.fixture
def catalog(site):
    return Catalog(site).reset()


def cli(site, command, exit_code=0):
    done = site.cli(*shlex.split(command.removeprefix("sirius-tasks ")))
    assert done.returncode == exit_code, done.stdout + done.stderr
    return done.stdout + done.stderr


def source(site):
    (found,) = site.client().get("/v1/catalog/sources")
    return found


def content(catalog, script_id):
    return catalog.record(f"nse:script:{script_id}")["content"].encode()


def test_a_source_keeps_its_rejected_files_with_line_and_cause(site, catalog, visit, tmp_path):
    catalog.sync(templates(A="1", B="1"))
    (tmp_path / "A.yaml").write_bytes(template("A", "1"))
    (tmp_path / "B.yaml").write_bytes(template("B", severity="hgih"))
    output = cli(site, f"templates sync {tmp_path} --name upstream", exit_code=3)
    assert output.startswith("No new generation")
    assert [(each["path"], each["line"]) for each in source(site)["rejected_files"]] == [("B.yaml", 4)]
    assert 'B.yaml:4: severity "hgih"' in cli(site, "sources list")
    expect(visit("/catalog/sources").get_by_role("row", name="B.yaml:4")).to_contain_text('severity "hgih"')
    catalog.sync(templates(A="1", B="1"))
    assert source(site)["rejected_files"] == []


def test_a_scheduled_source_whose_server_is_down_says_so_until_it_is_back(site, catalog, visit, git_server, git_proxy):
    url = git_server.publish("flaky", scripts(a="1")).replace(git_server.url, git_proxy.url)
    catalog.run("nse.ingest", url=url, name="flaky", every=3600)
    git_proxy.refusing = True
    try:
        catalog.fire("nse.ingest flaky")
        cause = wait_until(lambda: source(site)["error"])
        assert url in cause
        assert re.search(f"last sync failed .*{url}", cli(site, "sources list"))
        page = visit("/catalog/sources")
        expect(page.get_by_role("row", name="flaky")).to_contain_text("last sync failed")
        expect(page.locator(".notice.bad")).to_contain_text(url)
    finally:
        git_proxy.refusing = False
    catalog.run("nse.ingest", url=url, name="flaky")
    assert source(site)["error"] is None


def test_a_generation_shows_its_own_changes_and_author_after_its_job_is_gone(site, catalog, visit):
    catalog.ingest(scripts(a="one", b="one"))
    catalog.edit("nse:script:b", content=script("edited").decode())
    catalog.ingest(scripts(a="two", b="one", c="new"))  # one job, two generations
    catalog.run("nse.rollback")
    site.sql("UPDATE sirius_tasks.catalog_generations SET job_id = gen_random_uuid()")
    observed, ingest, rollback = (site.client().get(f"/v1/catalog/nse/generations/{n}") for n in (2, 3, 4))
    assert (observed["author"], [each["id"] for each in observed["changes"]]) == ("Sirius or another writer", ["b"])
    assert [(each["id"], each["change"]) for each in ingest["changes"]] == [("a", "updated"), ("c", "added")]
    assert (rollback["author"], rollback["target"], rollback["undone"]) == ("test", 2, 3)
    assert site.client().get("/v1/catalog/nse/generations/3", after=1, limit=1)["changes"] == ingest["changes"][1:]
    assert "-description = [[one]]\n+description = [[two]]" in cli(site, "nse history 3")
    assert "no generation 9" in cli(site, "nse history 9", exit_code=2)
    page = visit("/catalog/nse/generations")
    follow(page, "rollback")
    expect(page.locator(".facts")).to_contain_text("undoes generation 3, back to generation 2")
    follow(page, "generation 2")
    expect(page.locator(".facts")).to_contain_text("Sirius or another writer")
    expect(page.locator(".diff .good")).to_have_text("+description = [[edited]]")


def test_after_a_rollback_sources_and_kept_edits_describe_what_is_stored(site, catalog, visit, git_server):
    url = git_server.publish("rolled", scripts(a="1", b="1"))
    good = git_server.commit("rolled")
    catalog.run("nse.ingest", url=url)
    catalog.edit("nse:script:a", content=script("mine").decode())
    git_server.publish("rolled", scripts(a="bad", b="bad") | {"c.nse": b"if"})
    catalog.run("nse.ingest", url=url, overwrite=True)
    assert (source(site)["kept"], source(site)["rejected"]) == ([], 1)
    catalog.run("nse.rollback")
    now = source(site)
    assert (now["commit"], kept(now), now["rejected"], now["rejected_files"]) == (good, ["a"], 0, [])
    assert site.client().get("/v1/catalog/nse/kept/a")["upstream"] == script("1").decode()
    assert good[:7] in cli(site, "sources list")
    page = visit("/catalog/sources")
    expect(page.get_by_role("row", name=good[:7])).to_contain_text("rolled back to generation 2")
    expect(page.get_by_role("row", name="edited by someone else")).to_have_count(1)


def test_the_printed_rollback_undoes_our_last_change_and_each_row_its_own(site, catalog, visit, git_server):
    url = git_server.publish("bad", scripts(a="good", b="good", c="good"))
    catalog.run("nse.ingest", url=url, every=3600)
    git_server.publish("bad", scripts(a="bad", b="bad", c="good"))
    catalog.run("nse.ingest", url=url)
    for name in "bc":
        catalog.edit(f"nse:script:{name}", content=script("theirs").decode())
    catalog.run("nse.audit")
    page = visit("/catalog/nse/generations")
    expect(page.get_by_role("row", name="rollback 2 --undo")).to_contain_text("schedule would redo")
    assert "rollback 2 --undo (its schedule would redo it)" in cli(site, "nse history")

    assert "its next sync will redo the change" in cli(site, page.locator("header code").inner_text())
    assert [content(catalog, name) for name in "abc"] == [script("good"), script("theirs"), script("theirs")]
    catalog.ingest(scripts(later="1"), "other")
    cli(site, page.get_by_role("row", name="observed").locator("code").inner_text())
    assert [content(catalog, name) for name in ("a", "c", "later")] == [script("good"), script("good"), script("1")]
    assert {each["id"]: each["source"] for each in site.client().get("/v1/nse")["entries"]}["later"] == "other"


def test_what_valkey_held_at_first_cannot_be_undone(site, catalog):
    catalog.write_as_ui("THEIRS")
    catalog.run("templates.audit")
    assert site.client().get("/v1/catalog/templates/generations/1")["undo_command"] is None
    assert catalog.refusal("templates.rollback", generation=1, undo=True)["code"] == "no_generation"
    catalog.ingest(scripts(a="1"))
    assert "rollback 1 --undo" in catalog.refusal("nse.rollback")["detail"]
    assert catalog.run("nse.rollback", generation=1, undo=True)["removed"] == 1


def test_last_sync_and_last_change_are_apart(site, catalog, visit):
    catalog.sync(templates(A="1"))
    site.sql("UPDATE sirius_tasks.catalog_sources SET changed_at = now() - interval '73 hours'")
    catalog.sync(templates(A="1"))
    assert source(site)["changed_at"] < source(site)["synced_at"]
    assert re.search(r"LAST SYNC +LAST CHANGE\n.* 3 d\w* ago", cli(site, "sources list"))
    times = visit("/catalog/sources").get_by_role("row", name="upstream").locator("time")
    expect(times).to_have_text([re.compile("just now| (s|min) ago"), "3 d ago"])


def test_a_kept_edit_shows_both_versions_and_whether_upstream_changed(site, catalog, visit):
    catalog.ingest(scripts(a="1", b="1", gone="1"))
    for name in ("a", "b", "gone"):
        catalog.edit(f"nse:script:{name}", content=script("mine").decode())
    catalog.ingest(scripts(a="2", b="1"))
    assert {each["id"]: each["source_changed"] for each in source(site)["kept"]} == {
        "a": True,
        "b": False,
        "gone": True,
    }
    assert site.client().get("/v1/catalog/nse/kept/gone")["upstream"] is None
    assert "-description = [[2]]\n+description = [[mine]]" in cli(site, "nse diff a")
    page = visit("/catalog/sources")
    expect(page.get_by_text("changed upstream")).to_have_count(2)
    follow(page, "a")
    expect(page.locator("tbody tr").first.locator("td")).to_have_text(["description = [[2]]", "description = [[mine]]"])


def test_a_shadowed_standard_template_is_marked_and_can_be_opened(site, catalog, visit):
    catalog.sync(templates(A="1.0"))
    catalog.run("templates.upload", templates(A="9.0"))
    assert [each["version"] for each in site.client().get("/v1/templates")["entries"]] == ["9.0"]
    assert [each["shadowed"] for each in site.client().get("/v1/templates", source="upstream")["entries"]] == [True]
    assert "standard, shadowed" in cli(site, "templates list --standard")
    assert "version: 1.0" in cli(site, "templates show A --standard")
    page = visit("/catalog/templates")
    with next_page(page):
        page.get_by_role("row", name="shadowed").get_by_role("link").click()
    expect(page.locator("pre")).to_contain_text("version: 1.0")
    follow(page, "the custom template")
    expect(page.locator("pre")).to_contain_text("version: 9.0")


def test_a_file_name_finds_its_script_and_tags_can_be_browsed(site, catalog, visit):
    catalog.ingest(scripts(other="x") | {"ssl-heartbleed.nse": script("x").replace(b'"safe"', b'"safe", "vuln"')})
    assert "ssl-heartbleed" in cli(site, "nse list --search ssl-heartbleed.nse")
    assert cli(site, "nse tags").split() == ["TAG", "COUNT", "safe", "2", "vuln", "1"]
    expect(visit("/catalog/nse?search=ssl-heartbleed.nse").get_by_role("row")).to_have_count(1)
    page = visit("/catalog/nse")
    follow(page, "vuln 1")
    expect(page.get_by_role("row")).to_contain_text(["ssl-heartbleed"])


def test_an_empty_list_of_waiting_notifications_renews_itself(site, catalog, visit):
    page = visit("/catalog/notifications")
    expect(page.get_by_text("No notification is waiting")).to_be_visible()
    job = site.client().submit("templates.notify", run_at=datetime.now(UTC) + timedelta(hours=1))
    expect(page.get_by_role("row", name="All templates")).to_contain_text("due")
    job.cancel()


def test_the_catalogs_pages_fit_a_phone(site, catalog, visit):
    name, origin = "x" * 150, "/srv/" + "folder" * 20
    catalog.sync(templates(**{name: "1"}) | {f"{name}/b.yaml": template("B", severity=name)}, origin)
    catalog.ingest(scripts(**{name: name, "b": "1"}), origin)
    catalog.edit(f"nse:script:{name}", content=script("mine").decode())
    catalog.ingest(scripts(b="2"), origin)
    page = visit("/catalog/sources", viewport={"width": 360, "height": 700})
    generations = ("nse/generations", "nse/generations/1", "nse/generations/2")
    for path in ("sources", "templates", "nse", f"templates/entries/{name}", *generations, f"nse/kept/{name}"):
        assert page.goto(f"/catalog/{path}").ok
        assert (path, page.evaluate(OVERFLOW)) == (path, [0, 0])
    expect(page.locator("th").first).to_have_text(re.compile("^Gone from the source"))


def test_while_valkey_hangs_the_last_generation_is_shown_as_such(site, catalog, visit):
    catalog.sync(templates(A="1"))
    catalog.notifications()
    page = visit("/catalog/sources")
    site.redis.freeze()
    try:
        follow(page, "Agent templates")
        expect(page.get_by_role("status")).to_contain_text("This is generation 1")
        expect(page.get_by_role("navigation", name="Catalog")).to_be_visible()
        shown = site.client().get("/v1/templates/A")
        assert (shown["stale"]["generation"], shown["content"]) == (1, template("A", "1").decode())
        assert "this is generation 1" in cli(site, "templates list")
    finally:
        site.redis.thaw()
