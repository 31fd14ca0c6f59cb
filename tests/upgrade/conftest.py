"""An installation that holds the data of release 0.1.0, upgraded in each of the two ways."""

import json
import shutil
import subprocess
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import psycopg2
import pytest

from tests.support.servers import Redis, postgres_program
from tests.support.site import Site

RELEASE = Path(__file__).with_name("release_0_1_0")
RECORDED = json.loads((RELEASE / "recorded.json").read_text())

TIME_COLUMNS = """
SELECT table_name, string_agg(format('%1$I = %1$I + %%(age)s', column_name), ', ') FROM information_schema.columns
WHERE table_schema = 'sirius_tasks' AND data_type = 'timestamp with time zone' GROUP BY table_name
"""


def load_old_database(url, age):
    """Moves every time forward by the data's age, so that no deadline has passed and nothing is due for pruning."""
    with closing(psycopg2.connect(url)) as connection, connection, connection.cursor() as cursor:
        cursor.execute((RELEASE / "data.sql").read_text())
        cursor.execute(TIME_COLUMNS)
        for table, changes in cursor.fetchall():
            cursor.execute(f"UPDATE sirius_tasks.{table} SET {changes}", {"age": age})


def run_command(site, *arguments):
    process = site.start(arguments[0], ["-m", "sirius_tasks", *arguments], wait=False)
    assert process.wait(240) == 0, process.log()


def migrate(site, postgres):
    """The database and Valkey stay, and the code is replaced."""
    load_old_database(site.settings["DATABASE_URL"], site.age)
    with site.redis.client() as valkey:
        valkey.mset(json.loads((RELEASE / "valkey.json").read_text()))
    run_command(site, "migrate")


def restore(site, postgres):
    """A backup as the old release wrote it goes into an empty database, beside an empty Valkey."""
    old, backup = postgres.create_database(migrated=False), site.folder / "old.dump"
    load_old_database(old, site.age)
    options = ["--format=custom", "--exclude-table-data=sirius_tasks.job_workers", f"--file={backup}"]
    subprocess.run([postgres_program("pg_dump"), *options, old], check=True)
    postgres.drop_database(old)
    run_command(site, "restore", backup)


@pytest.fixture(scope="module", params=[migrate, restore])
def upgraded(request, tmp_path_factory, postgres):
    """A site whose `.answers` are what its API said before any worker had started."""
    url = postgres.create_database(migrated=False)
    with Redis() as redis, closing(Site(tmp_path_factory.mktemp("upgraded"), url, redis)) as site:
        site.age = datetime.now(UTC) - datetime.fromisoformat(RECORDED["made_at"])
        site.admin_token = RECORDED["tokens"]["admin"]
        shutil.copy(RELEASE / "shop_kinds.py", site.folder)
        site.set(IMPORTS="shop_kinds", SECRET_KEY=RECORDED["secret_key"])
        request.param(site, postgres)
        with site.client() as api:
            site.answers = {path: api.get(path) for path in RECORDED["answers"] if not reads_valkey(path)}
        site.sql("CREATE TABLE public.upgraded ()")
        site.scanner()
        site.worker(concurrency=3)
        yield site
    postgres.drop_database(url)


def reads_valkey(path):
    """After a restore, these answers are whole only once a worker has written the catalog back."""
    return path.startswith(("/v1/templates", "/v1/nse"))
