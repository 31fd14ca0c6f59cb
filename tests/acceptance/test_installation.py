"""The package as users install it: from a wheel and from a git URL, outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path

import pytest

from sirius_tasks import Client
from tests.django_projects.test_on_workers import WORK, Case
from tests.support.django_site.running import sender, start_worker
from tests.support.kinds import TABLES
from tests.support.processes import Process
from tests.support.semgrep_rules import rule, rule_file
from tests.support.site import ROOT
from tests.support.stack import Stack, execute, open_stack, run_the_three_jobs
from tests.support.waiting import wait_until

UV = Path(sys.executable).with_name("uv")

IMPORT_WITHOUT_NETWORK = """
import importlib.util, json, sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and sys.exit("it connected"))
from sirius_tasks import Client, Defer, PermanentError, Run, enqueue, job
import sirius_tasks.celery, sirius_tasks.testing
names = "flask gunicorn bandit flower supervisor schemas celeryconfig tests".split()
names += "psycopg lupa tree_sitter cvss apprise".split()
print(json.dumps([name for name in names if importlib.util.find_spec(name)]))
"""

ENQUEUE = """
import os, psycopg2, sqlalchemy.orm
from sirius_tasks import Limit, enqueue, enqueue_many, job

job("mail.send", limit=Limit(5, key=lambda mail: mail["to"]), on_submit=lambda session, job: None)(lambda run: None)
url = os.environ["SIRIUS_TASKS_DATABASE_URL"]
engine = sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+psycopg2:"))
# The driver's own connection goes first, before SQLAlchemy has set anything up for it.
for connect in (lambda: psycopg2.connect(url), lambda: sqlalchemy.orm.Session(engine), engine.connect):
    connection = connect()
    for _ in range(2):
        parts = enqueue_many(connection, "mail.send", [{"to": 1}, {"to": 2}], client=repr(connection), key="k")
    enqueue(connection, "mail.send", {"to": 3}, client="service", after=parts, concurrency_key="c")
    connection.commit()
"""

DJANGO_DRIVER = "from django.db.backends.postgresql.base import Database; print(Database.__name__)"

KINDS = """
from sqlalchemy import text
from sirius_tasks import job

@job("shop.read")
def read(run):
    return {"sum": run.session.scalar(text("SELECT 1 + 1")), "file": (run.input / "a.txt").read_text()}

@job("shop.probe", queue="probes")
async def probe(run):
    return {}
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


@pytest.fixture(scope="module")
def wheel(repository):
    run(UV, "build", "--wheel", "--python", sys.executable, cwd=repository)
    return next(repository.glob("dist/*.whl")).as_uri()


def install(venv, *requirements, pinned=True):
    if not venv.exists():
        run(UV, "venv", "--python", sys.executable, venv)
    run(
        UV, "pip", "install", "--python", venv, *["--constraint", ROOT / "requirements-dev.txt"] * pinned, *requirements
    )
    borrow_bytecode(venv)
    return venv / "bin" / "sirius-tasks"


def borrow_bytecode(venv):
    """Saves compiling the libraries again. Python uses a copy only for a source of the same size and time."""
    ours, [theirs] = Path(sysconfig.get_path("purelib")), venv.glob("lib/*/site-packages")
    for folder, _, _ in os.walk(theirs):
        compiled = Path(folder, "__pycache__")
        if (borrowed := ours / compiled.relative_to(theirs)).is_dir() and not compiled.exists():
            with suppress(OSError):  # another file system
                shutil.copytree(borrowed, compiled, copy_function=os.link)


@pytest.fixture(scope="module")
def plain(tmp_path_factory, wheel):
    """The package without extras, added to a Django project on psycopg2, Celery 5.6 and SQLAlchemy 2.0."""
    folder = tmp_path_factory.mktemp("plain")
    project = ["django", "psycopg2-binary", "celery[redis]==5.6.*", "sqlalchemy==2.0.*"]
    install(folder / "venv", *project, pinned=False)
    plain = Stack(folder / "unused", install(folder / "venv", f"sirius-tasks @ {wheel}", pinned=False))
    plain.python = plain.program.with_name("python")
    return plain


@pytest.fixture(scope="module")
def server(tmp_path_factory, wheel):
    """The settings of a local stack, in an environment with the extra `server`."""
    folder = tmp_path_factory.mktemp("server")
    with open_stack(folder / "home", install(folder / "venv", f"sirius-tasks[server] @ {wheel}")) as stack:
        yield {name: value for name, value in stack.settings().items() if name != "HOME"}


def test_a_git_url_installs_the_same_files_as_the_wheel(repository, plain, tmp_path):
    def files(program):
        (record,) = program.parents[1].glob("lib/*/site-packages/sirius_tasks-*/RECORD")
        return {line for line in record.read_text().splitlines() if line.startswith("sirius_tasks/") or "META" in line}

    from_git = files(install(tmp_path / "venv", "--no-deps", f"sirius-tasks @ git+{repository.as_uri()}"))
    assert from_git == files(plain.program)
    assert any(line.startswith("sirius_tasks/schemas/") for line in from_git)


def test_the_plain_install_is_light_and_leaves_a_project_its_driver_and_versions(plain, tmp_path):
    closed = {"DATABASE_URL": "postgresql://127.0.0.1:1/x", "SCANNER_URL": "http://127.0.0.1:1"}
    closed |= dict.fromkeys(("BROKER_URL", "VALKEY_URL", "NOTIFY_URL"), "redis://127.0.0.1:1")
    imported = plain.execute([plain.python, "-c", IMPORT_WITHOUT_NETWORK], cwd=tmp_path, **closed)
    assert imported.returncode == 0, imported.stderr
    assert json.loads(imported.stdout) == []
    assert run(plain.python, "-c", DJANGO_DRIVER).strip() == "psycopg2"
    installed = run(UV, "pip", "freeze", "--python", plain.python).lower()
    assert "\ncelery==5.6." in installed
    assert "\nsqlalchemy==2.0." in installed


@pytest.mark.parametrize("command", ["up", "serve", "scanner", "flower", "scans list", "tools install flawfinder"])
def test_a_command_that_needs_the_extra_names_it(plain, command):
    assert "sirius-tasks[server]" in plain.json(*command.split(), exit_code=2)["detail"]


def test_the_extra_runs_the_three_jobs_for_the_plain_command_line(plain, server, tmp_path):
    client = {name: server[name] for name in ("URL", "TOKEN")}
    run_the_three_jobs(plain, tmp_path, **client)
    assert len(plain.json("scans", "list", **client)) == 1
    (tmp_path / "policy.yaml").write_text("limits: {medium: 20}")
    (tmp_path / "rules.yaml").write_text(rule_file(rule("exec")))
    plain.json("policy", "set", "shop", "--file", tmp_path / "policy.yaml", **client)
    plain.json("rules", "sync", tmp_path / "rules.yaml", **client)
    plain.json("advisories", "sync", ROOT / "examples" / "advisories", **client)


def test_a_plain_worker_runs_users_kinds_and_names_the_extras_that_it_lacks(plain, server, tmp_path):
    (tmp_path / "shop_kinds.py").write_text(KINDS)
    settings = {**server, "IMPORTS": "shop_kinds", "env": {"PYTHONPATH": str(tmp_path)}}
    refused = plain.run("worker", **settings)
    assert refused.returncode == 2, refused.stderr
    assert "The async kind shop.probe needs the extra async" in refused.stderr

    command = [plain.program, "worker", "--queues", "default", "--concurrency", "1", "--hostname", "plain@test"]
    worker = Process(command, tmp_path / "log", env=plain.environment(**settings)).start()
    try:
        wait_until(lambda: "Taking work" in worker.log() and "sirius-tasks[server]" in worker.log(), 120, worker.log)
        with Client(server["URL"], server["TOKEN"]) as client:
            assert client.submit("shop.read", input={"a.txt": b"text"}).wait(120).result == {"sum": 2, "file": "text"}
        assert plain.json("worker-health", "plain@test", **server)["healthy"]
    finally:
        worker.kill()


def test_a_plain_install_runs_an_adopted_django_project_and_its_kinds(plain, site):
    site.sql(TABLES)
    start_worker(site, WORK, driver="psycopg2", concurrency=1, python=plain.python).wait_ready()
    with sender(site) as app:
        for way in ("task", "atomic_task", "atomic_kind"):
            case = Case(site, app)
            assert case.run(f"{way}.pay") == "completed"
            assert case.comes_to("paid", "receipt")


def test_a_plain_install_enqueues_through_any_connection(plain, tmp_path, database_url):
    assert_enqueues(plain, tmp_path, database_url)


def assert_enqueues(service, folder, database_url):
    done = service.execute([service.program.with_name("python"), "-c", ENQUEUE], cwd=folder, DATABASE_URL=database_url)
    assert done.returncode == 0, done.stderr
    assert execute(database_url, "SELECT count(*) FROM sirius_tasks.jobs") == [(3 * 3,)]


def install_lowest(repository, venv, *more):
    run(UV, "venv", "--python", sys.executable, venv)
    # Only with --requirements do the package's dependencies count as direct ones.
    lowest = ["--resolution", "lowest-direct", "--requirements", "pyproject.toml", *more]
    run(UV, "pip", "install", "--python", venv, *lowest, cwd=repository)
    run(UV, "pip", "install", "--python", venv, "--no-deps", repository)
    return set(run(UV, "pip", "freeze", "--python", venv).lower().split())


@pytest.mark.more
def test_the_lowest_versions_for_a_server_run_the_three_jobs(repository, tmp_path):
    assert {"sqlalchemy==2.0.22", "celery==5.6.0"} <= install_lowest(repository, tmp_path / "venv", "--extra", "server")
    with open_stack(tmp_path / "home", tmp_path / "venv" / "bin" / "sirius-tasks") as stack:
        run_the_three_jobs(stack, tmp_path)


@pytest.mark.more
def test_the_lowest_versions_for_a_service_enqueue_and_its_worker_names_the_upgrade(repository, tmp_path, database_url):
    assert {"sqlalchemy==2.0.0", "celery==5.5.0"} <= install_lowest(repository, tmp_path / "venv", "celery[redis]>=5.5")
    service = Stack(tmp_path / "unused", tmp_path / "venv" / "bin" / "sirius-tasks")
    assert_enqueues(service, tmp_path, database_url)
    worker = service.run("worker", DATABASE_URL=database_url, BROKER_URL="redis://127.0.0.1:1")
    assert worker.returncode == 2, worker.stderr
    assert "pip install 'celery>=5.6'" in worker.stderr
