"""Local stacks whose homes earlier releases made."""

import json
import shutil

import pytest

from sirius_tasks.operations.dumps import revision_of
from tests.support.stack import execute, living, open_stack
from tests.upgrade.releases import FIRST, SECOND


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    """PostgreSQL's own files are too large to keep. The stack makes them anew, with the old password."""
    with open_stack(tmp_path_factory.mktemp("home")) as stack:
        secrets = SECOND.read("stack.json")["secrets"]
        (stack.home / "stack.json").write_text(json.dumps({"secrets": secrets, "workers": 0}))
        yield stack


def load(stack, release):
    url = stack.settings()["DATABASE_URL"]
    execute(url, "DROP SCHEMA sirius_tasks, public CASCADE; CREATE SCHEMA public")
    release.load_database(url)
    return url


def test_a_stack_that_was_left_running_is_restarted_and_saves_its_database_before_migrating(stack, tmp_path):
    load(stack, FIRST)
    old = stack.family()
    (stack.home / "run" / "release.json").unlink()  # release 0.1.0 did not write it

    assert "older release" in " ".join(stack.json("status")["problems"])
    stack.json("backup", tmp_path / "mine.dump")
    assert revision_of(tmp_path / "mine.dump", "") == "0001"

    assert {scan["project"] for scan in stack.json("scans", "list")} == set(FIRST.recorded["scans"])
    assert not living(old)
    assert revision_of(stack.home / "schema-0001.dump", "") == "0001"


def test_a_stopped_home_starts_with_its_secrets_and_settings_and_runs_its_jobs(stack, tmp_path):
    shutil.copy(SECOND.folder / "shop_kinds.py", tmp_path)
    old = SECOND.read("stack.json") | {"python": {"PYTHONPATH": str(tmp_path)}}
    execute(load(stack, SECOND), "CREATE TABLE public.upgraded ()")
    stack.json("down")
    ports = json.loads((stack.home / "stack.json").read_text())["ports"]  # the old ones may be another's by now
    (stack.home / "stack.json").write_text(json.dumps(old | {"ports": ports}))
    shutil.copy(SECOND.folder / "release.json", stack.home / "run")

    stack.json("up", "--workers", "1")
    waiting = SECOND.jobs["waiting"]
    assert stack.json("jobs", "wait", waiting["id"])["result"] == waiting["input"]
    assert stack.settings()["TOKEN"] == old["token"]
    assert revision_of(stack.home / "schema-0002.dump", "") == "0002"
