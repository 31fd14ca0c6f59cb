"""A local stack, driven through the command line."""

import json
import os
import subprocess
import sys
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil
import psycopg2

from sirius_tasks.core.settings import PREFIX
from sirius_tasks.local.home import Home
from sirius_tasks.local.processes import find, known_names
from sirius_tasks.local.state import SUPERVISOR
from tests.support import forks
from tests.support.advisories import NO_OSV
from tests.support.processes import is_running
from tests.support.site import ROOT

TEMPLATE = ROOT / "examples" / "templates" / "ssh-root-login.yaml"
TEMPLATE_KEY = "template:custom:example-ssh-root-login"
PROGRAM = Path(sys.executable).with_name("sirius-tasks")


def living(processes):
    return list(filter(is_running, processes))


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def execute(url, statement):
    with closing(psycopg2.connect(url)) as connection, connection:
        cursor = connection.cursor()
        cursor.execute(statement)
        return cursor.fetchall() if cursor.description else None


class Stack:
    """Keyword arguments in capitals are settings by their short names, and `env` holds other variables."""

    def __init__(self, home, program=PROGRAM):
        self.home = Path(home)
        self.program = Path(program)

    def environment(self, env=None, **settings):
        dropped = (PREFIX, "PYTHONPATH", "CELERY_")
        return {
            **{name: value for name, value in os.environ.items() if not name.startswith(dropped)},
            "PATH": f"{self.program.parent}{os.pathsep}{os.environ['PATH']}",
            PREFIX + "HOME": str(self.home),
            PREFIX + "OSV_URL": NO_OSV,
            **(env or {}),
            **{PREFIX + name: str(value) for name, value in settings.items()},
        }

    def run(self, *arguments, cwd="/", **environment):
        return self.execute([self.program, *arguments], cwd=cwd, **environment)

    def shell(self, script, cwd="/", **environment):
        done = self.execute(["bash", "-euo", "pipefail", "-c", script], cwd=cwd, **environment)
        assert done.returncode == 0, f"{script}\n{done.stdout}\n{done.stderr}"
        return done

    def execute(self, command, cwd, **environment):
        return subprocess.run(
            list(map(str, command)),
            env=self.environment(**environment),
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=240,
        )

    def json(self, *arguments, exit_code=0, cwd="/", **environment):
        """Unlike `run`, it may start the command as a fork."""
        done = forks.run([self.program, *arguments, "--json"], self.environment(**environment), cwd)
        assert done.returncode == exit_code, done.stdout + done.stderr
        return json.loads(done.stdout)

    def settings(self, **environment):
        return {name.removeprefix(PREFIX): value for name, value in self.json("env", **environment).items()}

    def pids(self):
        """As `status` lists them, but without its probes of every server."""
        home = Home(self.home)
        names = set(known_names(home)) - {SUPERVISOR}
        return {name: found.pid for name in names if (found := find(home, name))}

    def family(self):
        """The supervisor, and then all its descendants."""
        supervisor = find(Home(self.home), SUPERVISOR)
        return [supervisor, *supervisor.children(recursive=True)]

    def sql(self, statement):
        return execute(self.settings()["DATABASE_URL"], statement)


def run_the_three_jobs(stack, folder, **settings):
    """Uploads a template, ingests a script and scans the examples. Returns the scan."""
    (folder / "scripts").mkdir()
    (folder / "scripts" / "hello.nse").write_text(
        'description = "Greets."\ncategories = {"safe"}\naction = print\nprerule = print\n'
    )
    assert stack.json("templates", "upload", TEMPLATE, **settings)["added"] == 1
    assert stack.json("nse", "ingest", folder / "scripts", **settings)["added"] == 1
    scan = stack.json("scan", ROOT / "examples" / "app", "--tool", "bandit", exit_code=1, **settings)
    assert (scan["job"]["state"], scan["status"], scan["gate"]["status"]) == ("completed", "complete", "failed")
    return scan


@contextmanager
def open_stack(home, program=PROGRAM):
    stack = Stack(home, program)
    try:
        yield stack
    finally:
        stack.json("down")
