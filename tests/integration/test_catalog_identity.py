"""Telling a wiped Valkey from another one."""

from uuid import uuid4

import pytest

from sirius_tasks.catalog import identity, valkey
from sirius_tasks.catalog.generations import receipts
from sirius_tasks.catalog.generations.plans import Action, Change, Plan
from sirius_tasks.catalog.models import Generation
from tests.support.catalog import Catalog, counts, scripts, take, template, templates
from tests.support.proxy import Proxy
from tests.support.servers import Redis
from tests.support.waiting import wait_until


@pytest.fixture
def servers():
    with Redis() as ours, Redis() as other, Proxy(ours.url) as proxy:
        yield ours, other, proxy


def identify(session, url):
    with valkey.connect(url) as client:
        return identity.identify(session, client)


def write_generation(session, url):
    found = identify(session, url)
    row = {"action": "sync", "client": "test", "added": 1, "updated": 0, "removed": 0, "ids": []}
    session.add(Generation(marker="m", catalog="nse", number=1, valkey=found.id, job_id="0" * 32, **row))
    session.flush()
    with valkey.connect(url) as client:
        client.set("sirius-tasks:nse:marker", "m")
    return found.id


def test_a_wiped_valkey_is_recognised_under_each_of_its_addresses(session, servers):
    ours, other, proxy = servers
    known = write_generation(session, ours.url)
    ours.wipe()
    assert identify(session, proxy.url).id == known
    ours.restart()
    assert identify(session, proxy.url).id == identify(session, ours.url).id == known
    assert known not in {identify(session, url).id for url in (other.url, ours.url.replace("/0", "/2"))}


def test_a_new_address_of_a_restarted_valkey_is_recognised_once_a_worker_that_knows_it_has_looked(session, servers):
    ours, _, proxy = servers
    known = write_generation(session, ours.url)
    ours.restart()
    assert identify(session, proxy.url).id != known
    assert identify(session, ours.url).id == identify(session, proxy.url).id == known


def test_a_valkey_that_moved_with_its_data_or_forbids_info_is_recognised(session, servers):
    ours, other, _ = servers
    known = write_generation(session, ours.url)
    other.client().set("sirius-tasks:nse:marker", "m")
    other.client().execute_command("ACL SETUSER default -info")
    assert identify(session, other.url).id == known
    other.wipe()
    assert identify(session, other.url).id == known


def test_a_valkey_that_moved_and_is_ahead_of_a_restored_database_is_recognised_by_its_receipt(session, servers):
    ours, other, _ = servers
    known = write_generation(session, ours.url)
    later = Plan(uuid4(), Change(Action.INGEST), expected={}, writes={}, versions={})
    other.client().mset({"sirius-tasks:nse:marker": "later", **receipts.make(session, "nse", known, later, "later")})
    assert identify(session, other.url).id == known


@pytest.mark.parametrize("empty", [True, False])
def test_after_a_restore_only_the_first_valkey_can_stand_in_and_only_if_it_is_empty(session, servers, empty):
    ours, other, _ = servers
    known = write_generation(session, ours.url)
    identity.expect_replacement(session)
    if not empty:
        other.client().set("template:custom:theirs", "{}")
    assert (identify(session, other.url).id == known) is empty
    assert identify(session, other.url.replace("/0", "/2")).id != known


def test_another_valkey_is_adopted_and_gets_nothing_of_the_first(site, git_server):
    site.set(GIT_SOURCES=git_server.url)
    home, sirius = Catalog(site), Catalog(site)
    attached = {"VALKEY_URL": site.redis.url.replace("/0", "/2"), "NOTIFY_URL": site.redis.url.replace("/0", "/3")}
    sirius.valkey = type(home.valkey).from_url(attached["VALKEY_URL"], decode_responses=True)
    sirius.write_as_ui("THEIRS")
    theirs = sirius.dump()
    url = git_server.publish("demo", templates(A="1"))

    worker = site.worker(concurrency=1)
    home.run("templates.sync", url=url, every=3600)
    home.run("templates.upload", content=template("DEMO").decode())
    home.ingest(scripts(a="1"))
    home.notifications()
    ours = home.dump()
    worker.stop()
    waiting = home.submit("templates.sync", url=url, name=url, scheduled=True)
    home.submit("templates.notify", generation=2)

    worker = site.worker(concurrency=1, **attached)
    assert counts(site.wait(waiting, "completed").result) == [0, 0, 0, 0]
    sirius.fire("nse.audit")
    wait_until(lambda: sirius.actions("nse") == ["ingest", "observed"], what=site.logs)
    assert sirius.run("templates.audit")["notified_again"] is False
    assert sirius.refusal("templates.rollback", overwrite=True)["code"] == "no_generation"
    assert site.sql("SELECT name FROM sirius_tasks.job_schedules WHERE kind IS NOT NULL") == []
    assert (sirius.dump(), sirius.notifications(), take(attached["NOTIFY_URL"])) == (theirs, [], [])
    sirius.valkey.flushdb()
    assert (sirius.run("templates.audit")["action"], sirius.dump()) == ("restored", theirs)
    assert counts(sirius.ingest(scripts(a="1"))) == [1, 0, 0, 0]
    assert sirius.run("templates.rollback", generation=2)["changes"]["added"] == ["A", "DEMO"]
    worker.stop()

    site.worker(concurrency=1)
    assert (home.run("templates.audit")["action"], home.dump()) == ("observed", ours)
    assert counts(home.ingest(scripts(a="2"))) == [0, 1, 0, 0]


def test_each_worker_makes_its_address_known_without_running_a_job(site):
    with Redis() as server, Proxy(server.url) as proxy:
        catalog = Catalog(site)
        first = site.worker(concurrency=1, VALKEY_URL=server.url)
        catalog.sync(templates(A="1"))
        site.worker(concurrency=1, VALKEY_URL=proxy.url)
        wait_until(lambda: len(site.sql("SELECT 1 FROM sirius_tasks.catalog_valkeys WHERE name ^@ 'address'")) == 2)
        first.stop()
        server.restart()
        catalog.run("templates.audit")
        assert server.client().exists("template:standard:A")
