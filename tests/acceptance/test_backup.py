"""Backups of a database that is shared. That of a local stack is in test_local_stack.py."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from sirius_tasks.operations import binaries, dumps
from sirius_tasks.operations.binaries import MissingProgram, postgres_program
from tests.support.stack import Stack, execute


@pytest.fixture
def operator(tmp_path):
    operator = Stack(tmp_path / "unused")
    yield operator
    assert not operator.home.exists()


@pytest.fixture
def dump(operator, database_url, tmp_path):
    execute(database_url, "CREATE TABLE theirs AS SELECT 'old' AS note")
    operator.json("admin-token", "pipeline", DATABASE_URL=database_url)
    assert operator.json("backup", tmp_path / "dump", DATABASE_URL=database_url)["key_file"] is None
    return tmp_path / "dump"


def test_in_a_shared_database_only_our_schema_is_saved_and_restored(operator, dump, postgres):
    target = postgres.create_database(migrated=False)
    execute(target, "CREATE TABLE theirs AS SELECT 'new' AS note")
    operator.shell('sirius-tasks restore - <"$DUMP"', env={"DUMP": str(dump)}, DATABASE_URL=target)
    assert execute(target, "SELECT name, note FROM sirius_tasks.tokens, theirs") == [("pipeline", "new")]
    assert "tokens" in operator.json("restore", dump, DATABASE_URL=target, exit_code=2)["detail"]


def test_a_refused_restore_changes_nothing(operator, dump, postgres, database_url, tmp_path):
    target = postgres.create_database()

    def refusal(content):
        (tmp_path / "file").write_bytes(content)
        code = operator.json("restore", tmp_path / "file", DATABASE_URL=target, exit_code=2)["code"]
        assert execute(target, "SELECT count(*) FROM sirius_tasks.tokens") == [(0,)]
        return code

    whole_database = subprocess.check_output([postgres_program("pg_dump"), "--format=custom", database_url])
    execute(target, "CREATE TABLE theirs AS SELECT 'new' AS note")
    assert refusal(whole_database) == "not_empty"
    assert execute(target, "SELECT note FROM theirs") == [("new",)]
    assert refusal(b"not a backup") == refusal(dump.read_bytes()[:-100]) == "bad_backup"

    execute(target, "CREATE VIEW their_view AS SELECT id FROM sirius_tasks.jobs")
    assert refusal(dump.read_bytes()) == "not_empty"
    execute(target, "DROP VIEW their_view")
    execute(target, "INSERT INTO sirius_tasks.job_workers VALUES ('w@h', '{}', 1, 0, true, now() + interval '1 hour')")
    assert refusal(dump.read_bytes()) == "workers_running"

    execute(database_url, "UPDATE sirius_tasks.alembic_version SET version_num = '9999'")
    newer = subprocess.check_output([postgres_program("pg_dump"), "--format=custom", database_url])
    assert refusal(newer) == "schema_too_new"


def test_a_backup_that_fails_leaves_the_last_one_and_other_files(operator, dump, database_url, tmp_path):
    before = dump.read_bytes()
    assert (
        operator.json("backup", dump, DATABASE_URL=database_url + "_gone", exit_code=4)["code"]
        == "database_unavailable"
    )
    assert "no local stack" in operator.json("backup", dump, exit_code=2)["detail"]
    assert dump.read_bytes() == before
    notes = tmp_path / "notes.txt"
    notes.write_text("Mine")
    operator.json("backup", notes, DATABASE_URL=database_url, exit_code=2)
    assert notes.read_text() == "Mine"
    assert sorted(tmp_path.iterdir()) == [dump, notes]


def test_a_backup_takes_the_servers_own_pg_dump_and_refuses_a_newer_one(session, database_url, tmp_path, monkeypatch):
    major = dumps.server_major(session)
    matching, newer = postgres_program("pg_dump", major), tmp_path / "pg_dump"
    newer.write_text(f"#!/bin/sh\necho 'pg_dump (PostgreSQL) {int(major) + 2}.2'\n")
    newer.chmod(0o755)
    monkeypatch.setattr(binaries, "_POSTGRES_FOLDERS", ())

    def back_up(*folders):
        monkeypatch.setenv("PATH", os.pathsep.join(map(str, folders)))
        with open(tmp_path / "dump", "wb") as output:
            dumps.dump(database_url, major, output, whole_database=False)
        return (tmp_path / "dump").read_bytes()

    with pytest.raises(MissingProgram, match=f"{int(major) + 2} .*postgresql-client-{major}"):
        back_up(newer.parent)
    assert back_up(newer.parent, matching.parent).startswith(dumps.SIGNATURE)


def test_several_hosts_may_migrate_at_once_and_none_touches_a_newer_schema(operator, postgres):
    url = postgres.create_database(migrated=False)
    with ThreadPoolExecutor() as pool:
        revisions = {
            done["revision"] for done in pool.map(lambda _: operator.json("migrate", DATABASE_URL=url), range(3))
        }
    assert execute(url, "SELECT version_num FROM sirius_tasks.alembic_version") == [(*revisions,)]
    execute(url, "UPDATE sirius_tasks.alembic_version SET version_num = '9999'")
    assert operator.json("migrate", DATABASE_URL=url, exit_code=2)["code"] == "schema_too_new"


def test_a_role_that_may_not_migrate_is_told_so(operator, postgres):
    postgres.execute("CREATE ROLE visitor LOGIN")
    url = postgres.create_database(migrated=False).replace("//test@", "//visitor@")
    assert "permission denied" in operator.json("migrate", DATABASE_URL=url, exit_code=4)["detail"]
