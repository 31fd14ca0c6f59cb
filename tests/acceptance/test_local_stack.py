"""The private stack, in a home that is hard to use: closed to other users, long, and with odd characters."""

import json
import socket
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from urllib.parse import urlsplit

import httpx
import psutil
import psycopg2
import pytest
import redis
from psycopg2.extras import wait_select

from tests.support.ports import free_port
from tests.support.processes import Process
from tests.support.servers import Redis
from tests.support.site import ROOT
from tests.support.stack import TEMPLATE, TEMPLATE_KEY, Stack, execute, kill, living, open_stack
from tests.support.waiting import wait_until

NAMES = {"postgres", "valkey", "valkey-broker", "scanner", "web", "worker-1"}


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    """Started by two commands at once, from a folder whose Python files must not be imported."""
    closed = tmp_path_factory.mktemp("closed")
    closed.chmod(0o700)
    for name in ("celery", "json", "psutil", "supervisor", "word_count"):
        (closed / f"{name}.py").write_text("raise SystemExit('imported from the current folder')")
    home = closed / "50% ; it's #ü" / ("long" * 30)
    with open_stack(home) as stack, ThreadPoolExecutor() as pool:
        kinds = {"IMPORTS": "word_count", "env": {"PYTHONPATH": str(ROOT / "examples" / "kinds")}}
        stack.first = list(pool.map(lambda _: stack.run("jobs", "list", "--json", cwd=closed, **kinds), range(2)))
        stack.closed = closed
        stack.sql("CREATE TABLE notes AS SELECT 'kept' AS note")
        stack.json("templates", "upload", TEMPLATE)
        yield stack


def assert_works(stack):
    job = stack.json("jobs", "submit", "words.count", '{"text": "so it goes"}')
    assert job["result"] == {"words": 3}
    settings = stack.settings()
    assert execute(settings["DATABASE_URL"], "SELECT note FROM public.notes") == [("kept",)]
    assert redis.Redis.from_url(settings["VALKEY_URL"]).exists(TEMPLATE_KEY)


def test_two_first_commands_start_one_stack_and_say_so_in_one_line(stack):
    assert [(done.returncode, json.loads(done.stdout)) for done in stack.first] == [(0, []), (0, [])]
    [line] = "".join(done.stderr for done in stack.first).splitlines()
    assert str(stack.home) in line
    assert set(stack.pids()) == NAMES
    assert stat.S_IMODE(stack.closed.stat().st_mode) == 0o700
    assert list(stack.home.rglob("pg_control"))
    assert_works(stack)


def test_it_listens_on_loopback_and_keeps_its_secrets(stack):
    settings, family = stack.settings(), stack.family()
    secrets = [urlsplit(settings[name]).password for name in ("DATABASE_URL", "BROKER_URL", "VALKEY_URL")]
    secrets += [settings[name] for name in ("TOKEN", "SCANNER_TOKEN", "SECRET_KEY")]
    assert len(set(secrets)) == 6
    pids = {process.pid for process in family}
    listeners = [each for each in psutil.net_connections() if each.status == "LISTEN" and each.pid in pids]
    assert {each.laddr.ip for each in listeners} == {"127.0.0.1"}
    command_lines = ""
    for process in family:
        with suppress(psutil.NoSuchProcess):
            command_lines += " ".join(process.cmdline())
    assert not [secret for secret in secrets if secret in command_lines]

    files = [path for path in stack.home.rglob("*") if "data" not in path.relative_to(stack.home).parts]
    with_secret = [path for path in files if path.is_file() and any(s.encode() in path.read_bytes() for s in secrets)]
    assert {stat.S_IMODE(path.stat().st_mode) for path in with_secret} == {0o600}
    assert not [path for path in with_secret if path.suffix == ".log"]

    scanner = psutil.Process(stack.pids()["scanner"]).environ()
    given = {name for name in scanner if name.startswith("SIRIUS_TASKS_")}
    assert given == {"SIRIUS_TASKS_SCANNER_TOKEN", "SIRIUS_TASKS_TOOLS_DIR"}
    worker = psutil.Process(stack.pids()["worker-1"]).environ()
    assert worker["SIRIUS_TASKS_TOOLS_DIR"] == scanner["SIRIUS_TASKS_TOOLS_DIR"] == str(stack.home / "tools")
    with pytest.raises(redis.AuthenticationError):
        redis.Redis("127.0.0.1", urlsplit(settings["VALKEY_URL"]).port).ping()


def test_stores_are_durable_and_wiping_the_broker_spares_the_catalog(stack):
    settings = stack.settings()
    assert stack.sql("SELECT current_setting('fsync'), current_setting('synchronous_commit')") == [("on", "on")]
    catalog = redis.Redis.from_url(settings["VALKEY_URL"])
    assert catalog.info("persistence")["aof_enabled"]
    assert settings["NOTIFY_URL"] == settings["BROKER_URL"]
    redis.Redis.from_url(settings["BROKER_URL"]).flushall()
    assert catalog.exists(TEMPLATE_KEY)


def test_the_supervisor_restarts_what_is_killed(stack):
    # A backend that is busy does not notice that its server has died, and would keep the next one from starting.
    busy = psycopg2.connect(stack.settings()["DATABASE_URL"], async_=True)
    wait_select(busy)
    busy.cursor().execute("SELECT count(*) FROM (SELECT generate_series(1, 3e9::bigint)) AS numbers")
    before, old = stack.pids(), stack.family()[1:]
    kill(map(psutil.Process, before.values()))

    def all_back():
        report = stack.json("status")
        pids = {process["pid"] for process in report["processes"]}
        return report["status"] == "ok" and len(pids - set(before.values())) == len(NAMES)

    wait_until(all_back, 120, lambda: stack.run("status").stdout)
    busy.close()
    assert not living(old)
    assert_works(stack)


def test_a_command_takes_over_from_a_killed_supervisor(stack):
    old = stack.family()
    kill([old[0], psutil.Process(stack.pids()["web"])])
    assert "supervisor" in " ".join(stack.json("status")["problems"])
    assert_works(stack)
    assert not living(old)


def test_data_survives_a_crash_after_which_ports_and_pids_are_taken(stack):
    old, settings = stack.family(), stack.settings()
    kill(old)
    wait_until(lambda: not living(old))
    stranger = psutil.Popen(["sleep", "300"])
    try:
        for note in (stack.home / "run").glob("*.pid"):
            note.write_text(json.dumps([stranger.pid, json.loads(note.read_text())[1]]))
        [lock] = stack.home.rglob("postmaster.pid")
        lock.write_text(f"{stranger.pid}\n" + lock.read_text().partition("\n")[2])
        assert stack.json("status")["processes"] == []
        with socket.create_server(("127.0.0.1", urlsplit(settings["DATABASE_URL"]).port)):
            # The shell still exports the old address, which is the stack's own and not a server of the user's.
            stack.json("up", **settings)
        assert living([stranger])
    finally:
        stranger.kill()
        stranger.wait()
    assert stack.settings()["DATABASE_URL"] != settings["DATABASE_URL"]
    assert_works(stack)


def test_up_changes_workers_and_settings_and_a_restart_keeps_them(stack):
    before = stack.pids()
    assert {process["name"] for process in stack.json("up", "--workers", "2")["processes"]} == {*NAMES, "worker-2"}
    assert stack.pids().items() >= before.items()

    stack.json("up", "--workers", "1", LEASE_SECONDS=7)
    after = stack.pids()
    assert (set(after), after["postgres"]) == (NAMES, before["postgres"])
    assert psutil.Process(after["worker-1"]).environ()["SIRIUS_TASKS_LEASE_SECONDS"] == "7"

    old, exported = stack.family(), stack.settings()
    assert stack.run("down").stdout.startswith("Stopped")
    assert not living(old)
    assert "sirius-tasks up" in stack.json("jobs", "list", exit_code=4, **exported)["detail"]
    assert stack.json("status")["status"] == "stopped"
    assert stack.json("env", env={"PYTHONPATH": "/another/project"})["SIRIUS_TASKS_LEASE_SECONDS"] == "7"
    assert_works(stack)


def test_settings_that_do_not_work_are_named_and_not_remembered(stack):
    assert "no_such_module" in stack.json("up", IMPORTS="no_such_module", exit_code=4)["detail"]
    assert "NOTIFY_URL" in stack.json("up", VALKEY_URL=f"redis://127.0.0.1:{free_port()}", exit_code=2)["detail"]
    assert stack.settings()["IMPORTS"] == "word_count"
    assert_works(stack)


def test_commands_and_stock_celery_work_with_the_exported_settings(stack, tmp_path):
    before = stack.pids()
    script = """
        eval "$(sirius-tasks env)"
        for command in up status worker-health 'backup dump' 'templates follow agent --once'; do
            sirius-tasks $command
        done
        diff <(sirius-tasks env) <(env -u SIRIUS_TASKS_URL -u SIRIUS_TASKS_TOKEN sirius-tasks env)
        diff <(sirius-tasks env) <(SIRIUS_TASKS_IMPORTS=from_an_earlier_eval sirius-tasks env)
        celery -A sirius_tasks inspect --timeout 60 --destination "$NODE" ping
    """
    [(node,)] = stack.sql("SELECT name FROM sirius_tasks.job_workers WHERE name LIKE 'worker-1@%'")
    stack.json("jobs", "submit", "templates.notify", "{}")
    assert "pong" in stack.shell(script, cwd=tmp_path, env={"NODE": node}).stdout
    assert stack.pids() == before


def test_a_worker_with_other_imports_is_one_more_worker(stack, tmp_path):
    before = stack.pids(), stack.settings()
    (tmp_path / "more.py").write_text("from sirius_tasks import job\n\njob('more.answer')(lambda run: {'is': 42})\n")
    script = 'eval "$(sirius-tasks env)"; PYTHONPATH=. SIRIUS_TASKS_IMPORTS=more exec sirius-tasks worker -c 1'
    ready = lambda worker: "Taking work" in worker.log()  # noqa: E731
    worker = Process(["bash", "-c", script], tmp_path / "log", ready, env=stack.environment(), cwd=tmp_path).start()
    try:
        assert stack.json("jobs", "submit", "more.answer")["result"] == {"is": 42}
        assert (stack.pids(), stack.settings()) == before
        assert_works(stack)
    finally:
        worker.stop()


def test_a_second_home_attaches_to_a_valkey_and_names_it_when_it_is_down(stack, tmp_path):
    with open_stack(tmp_path / "second") as second, Redis() as sirius:
        (tmp_path / "scanner.toml").write_text(f'spool = "{tmp_path}/spool"')
        given = {"VALKEY_URL": sirius.url, "NOTIFY_URL": sirius.url, "SCANNER_CONFIG": "scanner.toml"}
        report = second.json("up", "--workers", "0", cwd=tmp_path, NSE_FOLDER="scripts", **given)
        assert second.settings()["NSE_FOLDER"] == str(tmp_path / "scripts")
        on_disk = second.shell("stat --file-system --format=%T spool", cwd=tmp_path).stdout != "tmpfs\n"
        assert ("not on tmpfs" in " ".join(report["notes"])) == on_disk
        assert {process["name"] for process in report["processes"]} == NAMES - {"valkey", "worker-1"}
        assert second.settings()["VALKEY_URL"] == sirius.url
        assert stack.json("status")["status"] == "ok"

        sirius.kill()
        assert second.json("status")["down"] == ["valkey", "notify", "workers"]
        assert httpx.get(second.settings()["URL"] + "/readyz").json()["down"] == ["valkey", "notify", "workers"]

        assert "valkey" in {process["name"] for process in second.json("up", VALKEY_URL="", NOTIFY_URL="")["processes"]}


def test_status_and_down_leave_an_unused_home_alone(tmp_path):
    unused = Stack(tmp_path / "unused")
    assert unused.json("status")["processes"] == unused.json("down")["processes"] == []
    assert not unused.home.exists()
    unused.home.write_text("a file")
    assert unused.json("up", exit_code=2)["code"] == "bad_home"
