"""The package as users install it: from a wheel and from a git URL, outside the checkout."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.site import ROOT
from tests.support.stack import Stack, execute, open_stack, run_the_three_jobs

UV = Path(sys.executable).with_name("uv")

IMPORT_WITHOUT_NETWORK = """
import importlib.util, json, sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and sys.exit("it connected"))
from sirius_tasks import Client, Defer, PermanentError, Run, enqueue, job
import sirius_tasks.celery
names = "flask", "gunicorn", "bandit", "flower", "supervisor", "schemas", "celeryconfig", "tests"
print(json.dumps([name for name in names if importlib.util.find_spec(name)]))
"""

ENQUEUE = """
import os, psycopg2, sqlalchemy.orm
from sirius_tasks import Limit, enqueue, enqueue_many, job

job("mail.send", limit=Limit(5, key=lambda mail: mail["to"]), on_submit=lambda session, job: None)(lambda run: None)
url = os.environ["SIRIUS_TASKS_DATABASE_URL"]
engine = sqlalchemy.create_engine(url)
for connection in (sqlalchemy.orm.Session(engine), engine.connect(), psycopg2.connect(url)):
    for _ in range(2):
        parts = enqueue_many(connection, "mail.send", [{"to": 1}, {"to": 2}], client=repr(connection), key="k")
    enqueue(connection, "mail.send", {"to": 3}, client="service", after=parts, concurrency_key="c")
    connection.commit()
"""


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The checkout as it stands, committed elsewhere, so that building leaves nothing in it."""
    copy = tmp_path_factory.mktemp("source") / "sirius-tasks"
    shutil.copytree(
        ROOT, copy, symlinks=True, ignore=shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build")
    )
    run("git", "init", cwd=copy)
    run("git", "add", ".", cwd=copy)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    run("git", *identity, "commit", "--message", "All of it", cwd=copy)
    return copy


@pytest.fixture(params=["wheel", "git"])
def source(request, repository):
    if request.param == "git":
        return f"git+{repository.as_uri()}"
    run(UV, "build", "--wheel", "--python", sys.executable, cwd=repository)
    return next(repository.glob("dist/*.whl")).as_uri()


@pytest.fixture(scope="module")
def venvs(tmp_path_factory):
    """Both sources share them, so that Python compiles the dependencies once."""
    folder = tmp_path_factory.mktemp("venvs")
    for name in ("client", "server"):
        run(UV, "venv", "--python", sys.executable, folder / name)
    return folder


def install(venv, requirement):
    run(UV, "pip", "uninstall", "--python", venv, "sirius-tasks")
    run(UV, "pip", "install", "--python", venv, "--constraint", ROOT / "requirements-dev.txt", requirement)
    return venv / "bin" / "sirius-tasks"


def test_the_package_alone_is_a_client_and_the_extra_runs_the_three_jobs(source, venvs, tmp_path):
    alone = Stack(tmp_path / "unused", install(venvs / "client", f"sirius-tasks @ {source}"))

    closed = {"DATABASE_URL": "postgresql://127.0.0.1:1/x", "SCANNER_URL": "http://127.0.0.1:1"}
    closed |= dict.fromkeys(("BROKER_URL", "VALKEY_URL", "NOTIFY_URL"), "redis://127.0.0.1:1")
    imported = alone.execute([alone.program.with_name("python"), "-c", IMPORT_WITHOUT_NETWORK], cwd=tmp_path, **closed)
    assert imported.returncode == 0, imported.stderr
    assert json.loads(imported.stdout) == []
    for command in ("up", "serve", "scanner", "flower"):
        assert "[server]" in alone.json(command, exit_code=2)["detail"]

    with open_stack(tmp_path / "home", install(venvs / "server", f"sirius-tasks[server] @ {source}")) as stack:
        run_the_three_jobs(stack, tmp_path)
        settings = stack.settings()
        assert len(alone.json("scans", "list", URL=settings["URL"], TOKEN=settings["TOKEN"])) == 1


def install_lowest(repository, venv, *more):
    run(UV, "venv", "--python", sys.executable, venv)
    # Only with --requirements do the package's dependencies count as direct ones.
    lowest = ["--resolution", "lowest-direct", "--requirements", "pyproject.toml", *more]
    run(UV, "pip", "install", "--python", venv, *lowest, cwd=repository)
    run(UV, "pip", "install", "--python", venv, "--no-deps", repository)
    return run(UV, "pip", "freeze", "--python", venv).lower().split()


def test_the_lowest_versions_for_a_server_run_the_three_jobs(repository, tmp_path):
    assert "sqlalchemy==2.1.0" in install_lowest(repository, tmp_path / "venv", "--extra", "server")
    with open_stack(tmp_path / "home", tmp_path / "venv" / "bin" / "sirius-tasks") as stack:
        run_the_three_jobs(stack, tmp_path)


def test_the_lowest_versions_for_a_service_enqueue_and_its_worker_names_the_upgrade(repository, tmp_path, database_url):
    installed = install_lowest(repository, tmp_path / "venv", "celery[redis]>=5.5")
    assert {"sqlalchemy==2.0.0", "celery==5.5.0"} <= set(installed)
    service = Stack(tmp_path / "unused", tmp_path / "venv" / "bin" / "sirius-tasks")
    settings = {"DATABASE_URL": database_url, "BROKER_URL": "redis://127.0.0.1:1"}
    done = service.execute([service.program.with_name("python"), "-c", ENQUEUE], cwd=tmp_path, **settings)
    assert done.returncode == 0, done.stderr
    assert execute(database_url, "SELECT count(*) FROM sirius_tasks.jobs") == [(3 * 3,)]

    worker = service.run("worker", **settings)
    assert worker.returncode == 2, worker.stderr
    assert "pip install 'celery>=5.7'" in worker.stderr
    assert "'sqlalchemy>=2.1'" in worker.stderr
