"""The private stack, in a home that is hard to use: closed to other users, long, and with odd characters.

A start is slow, so the tests share one stack, and each start checks as much as it can.
"""

import json
import re
import signal
import socket
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import httpx
import psutil
import psycopg2
import pytest
import redis
from psycopg2.extras import wait_select

from sirius_tasks import Client
from sirius_tasks.operations.binaries import postgres_program
from sirius_tasks.operations.services import ask_service
from sirius_tasks.operations.worker import claim_name
from tests.support.catalog import take, templates
from tests.support.docs import blocks
from tests.support.evidence import result, sarif
from tests.support.ports import free_port
from tests.support.processes import Process
from tests.support.servers import Redis
from tests.support.site import ROOT
from tests.support.stack import TEMPLATE, TEMPLATE_KEY, Stack, execute, kill, living, open_stack
from tests.support.waiting import wait_until

NAMES = {"postgres", "valkey", "valkey-broker", "scanner", "web", "worker-1"}
KINDS = {"IMPORTS": "word_count", "env": {"PYTHONPATH": str(ROOT / "examples" / "kinds")}}
FINDINGS = 300
CHUNKS = "SELECT digest, md5(content) FROM sirius_tasks.data_chunks ORDER BY number"


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    """Started by two commands at once, from a folder whose Python files must not be imported."""
    closed = tmp_path_factory.mktemp("closed")
    closed.chmod(0o700)
    for name in ("celery", "json", "psutil", "supervisor", "word_count"):
        (closed / f"{name}.py").write_text("raise SystemExit('imported from the current folder')")
    home = closed / "50% ; it's #ü" / ("long" * 30)
    with open_stack(home) as stack, ThreadPoolExecutor() as pool:
        stack.first = list(pool.map(lambda _: stack.run("jobs", "list", "--json", cwd=closed, **KINDS), range(2)))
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


def is_ready(url):
    with suppress(httpx.HTTPError):
        return ask_service(url, "/readyz").json()["status"] == "ok"


def test_two_first_commands_start_one_stack_and_say_so_in_one_line(stack):
    assert [(done.returncode, json.loads(done.stdout)) for done in stack.first] == [(0, []), (0, [])]
    [line] = "".join(done.stderr for done in stack.first).splitlines()
    assert str(stack.home) in line
    report = stack.json("status")
    assert {process["name"]: process["pid"] for process in report["processes"]} == stack.pids()
    assert (set(stack.pids()), report["supervisor"]) == (NAMES, stack.family()[0].pid)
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
    before, old, url = stack.pids(), stack.family()[1:], stack.settings()["URL"]
    # A backend that is busy does not notice that its server has died, and would keep the next one from starting.
    busy = psycopg2.connect(stack.settings()["DATABASE_URL"], async_=True)
    wait_select(busy)
    busy.cursor().execute("SELECT count(*) FROM (SELECT generate_series(1, 3e9::bigint)) AS numbers")
    kill(map(psutil.Process, before.values()))
    wait_until(lambda: not living(old) and is_ready(url), 120, lambda: stack.run("status").stdout, interval=0.5)
    assert stack.json("status")["status"] == "ok"
    assert len(set(stack.pids().values()) - set(before.values())) == len(NAMES)
    busy.close()
    assert_works(stack)


def test_a_command_takes_over_from_a_killed_supervisor_and_keeps_the_stacks_settings(stack):
    old = stack.family()
    kill([old[0], psutil.Process(stack.pids()["web"])])
    assert "supervisor" in " ".join(stack.json("status")["problems"])
    assert stack.json("env", env={"PYTHONPATH": "/another/project"})["SIRIUS_TASKS_IMPORTS"] == "word_count"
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


def test_settings_that_do_not_work_are_named_and_not_remembered(stack):
    assert "no_such_module" in stack.json("up", "--workers", "0", IMPORTS="no_such_module", exit_code=4)["detail"]
    assert "NOTIFY_URL" in stack.json("up", VALKEY_URL=f"redis://127.0.0.1:{free_port()}", exit_code=2)["detail"]
    assert stack.settings()["IMPORTS"] == "word_count"
    assert_works(stack)


def test_commands_and_stock_celery_work_with_the_exported_settings(stack, tmp_path):
    before, exported = stack.pids(), stack.settings()
    stack.json("jobs", "submit", "templates.notify", "{}")
    for command in ("up", "status", "worker-health", "backup dump", "templates follow agent --once"):
        stack.json(*command.split(), cwd=tmp_path, **exported)
    unaddressed = {name: value for name, value in exported.items() if name not in ("URL", "TOKEN")}
    for shell in (unaddressed, exported | {"IMPORTS": "from_an_earlier_eval"}):
        assert stack.settings(**shell) == exported
    [(node,)] = stack.sql("SELECT name FROM sirius_tasks.job_workers WHERE name LIKE 'worker-1@%'")
    script = f'eval "$(sirius-tasks env)"; celery -A sirius_tasks inspect --timeout 60 --destination {node} ping'
    assert "pong" in stack.shell(script, cwd=tmp_path).stdout
    assert stack.pids() == before


def test_a_worker_with_other_imports_is_one_more_worker_with_a_name_of_its_own(stack, tmp_path):
    before = stack.pids(), stack.settings()
    (tmp_path / "more.py").write_text("from sirius_tasks import job\n\njob('more.answer')(lambda run: {'is': 42})\n")
    script = 'eval "$(sirius-tasks env)"; PYTHONPATH=. SIRIUS_TASKS_IMPORTS=more exec sirius-tasks worker -c 1'
    ready = lambda worker: "Taking work" in worker.log()  # noqa: E731
    assert claim_name(tmp_path) == "celery"  # as a first such worker on this host would
    environment = stack.environment({"TMPDIR": str(tmp_path)})
    worker = Process(["bash", "-c", script], tmp_path / "log", ready, env=environment, cwd=tmp_path).start()
    try:
        assert stack.json("jobs", "submit", "more.answer")["result"] == {"is": 42}
        assert (stack.pids(), stack.settings()) == before
        assert stack.sql("SELECT 1 FROM sirius_tasks.job_workers WHERE name ^@ 'celery2@'")
        assert_works(stack)
    finally:
        worker.stop()


def test_follow_plays_the_agent(stack, tmp_path):
    source, folder = tmp_path / "source", tmp_path / "agent"
    source.mkdir()
    folder.mkdir()
    (folder / "mine.yaml").write_bytes(b"mine")
    others = {"mine.yaml": b"mine", "example-ssh-root-login.yaml": TEMPLATE.read_bytes()}

    def sync(files):
        for path in source.iterdir():
            path.unlink()
        for name, content in files.items():
            (source / name).write_bytes(content)
        stack.json("templates", "sync", source)

    def holds(files):
        return {path.name: path.read_bytes() for path in folder.glob("*.yaml")} == files | others

    sync(templates(A="1", B="1"))
    assert stack.json("templates", "follow", folder, "--once")["notification"]["action"] == "notify_agents"
    assert holds(templates(A="1", B="1"))
    (folder / "A.yaml").write_bytes(b"stale")
    follower = subprocess.Popen([stack.program, "templates", "follow", folder], env=stack.environment())
    try:
        wait_until(lambda: holds(templates(A="1", B="1")))
        sync(templates(A="2"))
        wait_until(lambda: not (folder / "B.yaml").exists())
        assert holds(templates(A="2"))
    finally:
        follower.send_signal(signal.SIGTERM)
    assert follower.wait(60) == 0


def test_a_backup_from_the_middle_of_a_publication_restores_whole_in_a_second_home(stack, tmp_path):
    report = tmp_path / "report.sarif"
    report.write_bytes(sarif(*(result(line=line + 1) for line in range(FINDINGS))))
    stack.json("advisories", "sync", ROOT / "examples" / "advisories")
    advisories = stack.json("advisories", "status")["parts"], stack.sql(CHUNKS)
    first = stack.json("scan", report, "--project", "saved", exit_code=1)
    finding = stack.json("findings", "list", first["id"])[0]
    stack.json("findings", "set", finding["id"], "--state", "accepted_risk", "--reason", "Agreed")
    triaged, settings = stack.json("findings", "list", first["id"]), stack.settings()
    url = settings["DATABASE_URL"]
    with Client(settings["URL"], settings["TOKEN"]) as client:
        client.submit("words.count", {"text": "later"}, run_at=datetime.now(UTC) + timedelta(days=1))

    [example] = blocks("recovery.md", "sh")
    back_up, restore = example.split("sirius-tasks down")
    with closing(psycopg2.connect(url)) as holder:
        holder.cursor().execute("LOCK sirius_tasks.findings IN SHARE MODE")
        job = stack.json("scan", report, "--project", "saved", "--no-wait")["job"]
        waiting = "SELECT pid FROM pg_locks WHERE relation = 'sirius_tasks.findings'::regclass AND NOT granted"
        wait_until(lambda: execute(url, waiting))
        stack.shell(back_up, cwd=tmp_path)
    assert {path.stat().st_mode & 0o777 for path in tmp_path.glob("sirius.dump*")} == {0o600}
    contents = subprocess.check_output([postgres_program("pg_restore"), "--file=-", tmp_path / "sirius.dump"])
    assert settings["SECRET_KEY"].encode() not in contents

    running = stack.pids()
    assert stack.json("restore", tmp_path / "sirius.dump", exit_code=2)["code"] == "not_empty"
    with open_stack(tmp_path / "new-home") as new:
        new.json("up")
        said = stack.shell(restore, cwd=tmp_path).stderr
        assert re.search(r"(?s)their kind: words.count \(1\)\..*SIRIUS_TASKS_IMPORTS=MODULES sirius-tasks up", said)
        assert redis.Redis.from_url(new.settings()["VALKEY_URL"]).exists(TEMPLATE_KEY)
        assert new.json("findings", "list", first["id"]) == triaged
        assert new.sql("SELECT note FROM notes") == [("kept",)]
        assert new.json("jobs", "wait", job["id"])["attempt"] == 2
        scans = new.json("scans", "list")
        saved = [(scan["status"], scan["findings"]) for scan in scans if scan["project"] == "saved"]
        assert saved == [("complete", FINDINGS)] * 2
        assert new.sql("SELECT count(*) FROM sirius_tasks.findings") == [(sum(scan["findings"] for scan in scans),)]
        assert (new.json("advisories", "status")["parts"], new.sql(CHUNKS)) == advisories
        assert new.json("scan", ROOT / "examples" / "app", "--tool", "advisories", exit_code=3)["findings"] == 1
    assert (stack.json("status")["status"], stack.pids()) == ("ok", running)


def test_it_attaches_to_a_sirius_that_gets_none_of_its_catalog_and_names_it_when_it_is_down(stack, tmp_path):
    before = stack.pids()
    (tmp_path / "scanner.toml").write_text(f'spool = "{tmp_path}/spool"')
    with Redis() as sirius:
        given = {"VALKEY_URL": sirius.url, "NOTIFY_URL": sirius.url, "SCANNER_CONFIG": "scanner.toml"}
        report = stack.json("up", cwd=tmp_path, NSE_FOLDER="scripts", **given)
        after, settings = stack.pids(), stack.settings()
        assert (set(after), after["postgres"]) == (NAMES - {"valkey"}, before["postgres"])
        assert psutil.Process(after["worker-1"]).environ()["SIRIUS_TASKS_VALKEY_URL"] == sirius.url
        assert (settings["VALKEY_URL"], settings["NSE_FOLDER"]) == (sirius.url, str(tmp_path / "scripts"))
        on_disk = stack.shell("stat --file-system --format=%T spool", cwd=tmp_path).stdout != "tmpfs\n"
        assert ("not on tmpfs" in " ".join(report["notes"])) == on_disk

        stack.json("catalog", "audit")
        assert (stack.json("templates", "list"), stack.json("sources", "list")) == ([], [])
        assert (sirius.client().keys("template:*"), take(sirius.url)) == ([], [])
        assert stack.json("templates", "follow", tmp_path, exit_code=2)["code"] == "not_private_stack"

        sirius.kill()
        assert stack.json("up", "--workers", "0")["down"] == ["valkey", "notify", "workers"]
        assert httpx.get(settings["URL"] + "/readyz").json()["down"] == ["valkey", "notify", "workers"]
        assert stack.pids() == {name: pid for name, pid in after.items() if name != "worker-1"}
    report = stack.json("up", "--workers", "1", VALKEY_URL="", NOTIFY_URL="", NSE_FOLDER="")
    assert (report["status"], set(stack.pids())) == ("ok", NAMES)


def test_the_quickstart_and_the_examples_of_monitoring_run(stack, tmp_path):
    stack.json("templates", "sync", TEMPLATE.parent)  # as the README does first
    stack.json("templates", "follow", tmp_path, "--once")
    shown = stack.shell("scripts/quickstart", cwd=ROOT).stdout
    assert re.search(r"Generation 1: \d{3} added", shown)
    assert '"action": "notify_agents", "template_id": "quickstart-ssh-root-login"' in shown
    assert "B602" in shown.partition("findings list")[2]
    assert "EXAMPLE-0001" in shown.partition("findings list")[2].partition("components list")[0]
    assert "EXAMPLE-0001 (high, fixed in 1.0.1)" in shown.partition("components list")[2]
    assert "Gate FAILED" in shown
    assert stack.settings()["URL"] in shown.partition("sirius-tasks console")[2]

    stuck, metrics = blocks("monitoring.md", "sh")
    assert "Taking work" in stack.shell(stuck).stdout
    assert 'sirius_tasks_jobs{kind="nse.ingest",state="completed"} 1' in stack.shell(metrics).stdout


def test_the_examples_of_operations_change_its_settings_add_a_worker_and_stop_it(stack):
    running, changing, _needs_servers_of_yours = blocks("operations.md", "sh")
    assert '"words": 3' in stack.shell(changing, cwd=ROOT).stdout
    before, old, exported = stack.pids(), stack.family(), stack.settings()
    assert "IMPORTS" not in exported

    shown = stack.shell(running).stdout
    pids = {name: int(pid) for name, pid in re.findall(r"(?m)^(\S+) +(\d+)", shown)}
    assert pids == before | {"worker-2": pids["worker-2"]}
    assert "Stopped the local stack" in shown
    assert not living(old)
    assert "sirius-tasks up" in stack.json("jobs", "list", exit_code=4, **exported)["detail"]
    assert stack.json("status")["status"] == "stopped"


def test_status_and_down_leave_an_unused_home_alone(tmp_path):
    unused = Stack(tmp_path / "unused")
    assert unused.json("status")["processes"] == unused.json("down")["processes"] == []
    assert not unused.home.exists()
    unused.home.write_text("a file")
    assert unused.json("up", exit_code=2)["code"] == "bad_home"
