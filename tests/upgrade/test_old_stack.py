"""A local stack that was left running while the code was upgraded."""

from datetime import UTC, datetime

from sirius_tasks.operations.dumps import revision_of
from tests.support.stack import execute, living, open_stack
from tests.upgrade.conftest import RECORDED, load_old_database


def test_the_next_command_restarts_it_and_saves_the_database_before_migrating(tmp_path):
    with open_stack(tmp_path / "home") as stack:
        stack.json("up", "--workers", "0")
        url, old = stack.settings()["DATABASE_URL"], stack.family()
        execute(url, "DROP SCHEMA sirius_tasks CASCADE")
        load_old_database(url, datetime.now(UTC) - datetime.fromisoformat(RECORDED["made_at"]))
        (stack.home / "run" / "release.json").unlink()  # release 0.1.0 did not write it

        assert "older release" in " ".join(stack.json("status")["problems"])
        stack.json("backup", tmp_path / "mine.dump")
        assert revision_of(tmp_path / "mine.dump", "") == "0001"

        assert {scan["project"] for scan in stack.json("scans", "list")} == set(RECORDED["scans"])
        assert not living(old)
        assert revision_of(stack.home / "schema-0001.dump", "") == "0001"
