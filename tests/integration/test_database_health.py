"""`status` and /metrics name trouble in the database, and do not blame the workers for it."""

import os
import subprocess
from contextlib import suppress

import pytest
from sqlalchemy import text

from tests.support.servers import Postgres
from tests.support.site import open_site


def test_status_and_metrics_name_an_old_transaction(site):
    with site.transaction() as session:
        pid = session.scalar(text("SELECT pg_backend_pid() FROM pg_current_xact_id()"))
        with site.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as other:
            other.exec_driver_sql("DO $$ BEGIN FOR n IN 1..5000 LOOP PERFORM txid_current(); COMMIT; END LOOP; END $$")
        assert any(f"pid = {pid}" in note for note in site.cli("status", "--json").json["notes"])
        assert (
            f'sirius_tasks_oldest_transaction_seconds{{application="",pid="{pid}"}}' in site.http().get("/metrics").text
        )
    assert f"pid = {pid}" not in site.http().get("/readyz").text


def test_status_names_a_database_whose_disk_is_full(tmp_path):
    with Postgres() as postgres, open_site(tmp_path, postgres) as site:
        disk = postgres.data / "base" / "pgsql_tmp"
        disk.mkdir(exist_ok=True)
        if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "none", disk], capture_output=True).returncode:
            pytest.skip("only root can mount a small disk")
        try:
            assert "database" not in site.cli("status", "--json").json["down"]
            with suppress(OSError):
                (disk / "filler").write_bytes(os.urandom(2 << 20))
            down = site.cli("status", "--json").json["down"]
            assert ("database" in down, "workers" in down) == (True, False)
            assert "No space left on device" in site.logs()
        finally:
            subprocess.run(["umount", "--lazy", disk], check=True)
