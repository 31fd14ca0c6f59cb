"""The Lua script that activates a plan."""

import pytest

from sirius_tasks.catalog import valkey


@pytest.fixture
def client(valkey_url):
    with valkey.connect(valkey_url.replace("redis", "valkey")) as client:
        yield client


def activate(client, permit, **plan):
    plan = {"expected": {"nse:script:a": None, "nse:script:b": None}, "writes": {"nse:script:a": b"1"}} | plan
    return valkey.activate(client, "nse", permit=permit, **{"old_marker": None, "new_marker": "one"} | plan)


def test_a_former_owner_cannot_write_even_where_a_wipe_brings_back_what_it_expects(client):
    former = valkey.issue_permit(client, "nse")
    successor = valkey.issue_permit(client, "nse")
    assert not activate(client, former)
    assert activate(client, successor)
    assert activate(client, successor)  # its answer was lost
    assert valkey.read_snapshot(client, "nse").values == {"nse:script:a": b"1"}
    client.flushall()
    assert not activate(client, former)
    assert not activate(client, successor)
    assert client.keys() == []


def test_nothing_is_written_unless_the_marker_and_every_guarded_key_are_as_they_were_read(client):
    assert not activate(client, valkey.issue_permit(client, "nse"), old_marker="another")
    client.set("nse:script:b", "")
    assert not activate(client, valkey.issue_permit(client, "nse"))
    assert client.keys() == [b"nse:script:b"]
