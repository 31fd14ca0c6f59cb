"""The compose files' own commands and environment, on loopback: as processes, or in the image by scripts/test-image."""

import os
import re
import shlex
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
import redis
import yaml

from sirius_tasks.operations.binaries import valkey_server
from tests.support.docs import blocks
from tests.support.ports import free_port
from tests.support.processes import Process
from tests.support.site import ROOT
from tests.support.stack import PROGRAM, TEMPLATE_KEY, Stack, run_the_three_jobs
from tests.support.waiting import wait_until

DOCKER = ROOT / "docker"
COMPOSE = (DOCKER / "compose.yaml").read_text()
# The start of a command that runs a program in a container of the image.
IN_IMAGE = shlex.split(os.environ.get("IN_IMAGE", ""))
# One file for each tool that the image installs, and Python of the newest syntax.
FOR_EVERY_TOOL = {
    "new.py": 'type A = int\n\n\ndef run[T](code: T):\n    print(t"{code}")\n    return eval(code)\n',
    "app.js": 'require("crypto").createHash("md5");\n',
    "main.tf": 'resource "aws_s3_bucket" "logs" {\n  acl = "public-read"\n}\n',
    "copy.c": "void copy(char *to, char *from) { strcpy(to, from); }\n",
}
RULE = "rules: [{id: eval, languages: [python], message: eval, severity: ERROR, pattern: eval(...)}]"


def interpolate(text, variables):
    """Compose's `${NAME:?message}`, `${NAME:-default}`, `${NAME:+value}` and `$$`."""

    def value(match):
        if match[0] == "$$":
            return "$"
        if match[2] == "+":
            return match[3] if match[1] in variables else ""
        return variables[match[1]] if match[2] == "?" else variables.get(match[1], match[3])

    return re.sub(r"\$\$|\$\{(\w+):([?+-])([^}]*)\}", value, text)


@pytest.fixture
def secrets(tmp_path):
    subprocess.run([shutil.copy(DOCKER / "make-env", tmp_path)], check=True, capture_output=True)
    assert (tmp_path / ".env").stat().st_mode & 0o777 == 0o600
    return dict(line.split("=", 1) for line in (tmp_path / ".env").read_text().splitlines())


def test_no_secret_has_a_default_and_the_scanner_is_shut_in(secrets):
    assert set(re.findall(r"\$\{(\w+):\?", COMPOSE)) == set(secrets)
    assert not set(re.findall(r"\$\{(\w+):-", COMPOSE)) & set(secrets)
    assert len(set(secrets.values())) == len(secrets)

    compose = yaml.safe_load(interpolate(COMPOSE, secrets))
    assert compose["name"] == "sirius-tasks"
    services = compose["services"]
    assert list(services["scanner"]["environment"]) == ["SIRIUS_TASKS_SCANNER_TOKEN"]
    [network] = services["scanner"]["networks"]
    assert compose["networks"][network]["internal"]
    assert {name for name, service in services.items() if network in service["networks"]} == {
        "scanner",
        "web",
        "worker",
    }
    assert [name for name, service in services.items() if "healthcheck" not in service] == ["migrate"]
    assert all(port.startswith("127.0.0.1:") for service in services.values() for port in service.get("ports", ()))
    assert not {"ports", "container_name", "hostname"} & set(services["worker"]), "workers must scale"
    assert re.findall(r"^USER (\d+)$", (DOCKER / "Dockerfile").read_text(), re.MULTILINE) == ["10001"]


def test_the_proxies_and_the_authority_are_passed_on(secrets):
    services = yaml.safe_load(interpolate(COMPOSE, secrets | {"SSL_CERT_FILE": "/etc/ours.pem"}))["services"]
    for service in (services["web"], services["worker"]):
        assert service["volumes"] == [f"/etc/ours.pem:{service['environment']['SSL_CERT_FILE']}:ro"]
        assert {"HTTP_PROXY", "https_proxy", "ALL_PROXY", "NO_PROXY"} <= service["environment"].keys()


def test_the_override_moves_only_the_catalog_and_its_notifications():
    text = interpolate((DOCKER / "compose.sirius.yaml").read_text(), {"SIRIUS_RABBITMQ_URL": "amqp://theirs"})
    override = yaml.safe_load(text)
    assert override["services"]["worker"]["volumes"] == ["sirius-nse:/sirius-nse"]
    for name, more in {"web": {}, "worker": {"SIRIUS_TASKS_NSE_FOLDER": "/sirius-nse/scripts"}}.items():
        assert override["services"][name]["environment"] == more | {
            "SIRIUS_TASKS_VALKEY_URL": "redis://sirius-valkey:6379/0",
            "SIRIUS_TASKS_NOTIFY_URL": "amqp://theirs",
        }
        assert set(override["services"][name]["networks"]) == {"sirius", *yaml.safe_load(COMPOSE)["networks"]}
    assert override["networks"]["sirius"]["external"]


class Containers:
    """Only host names, ports and RabbitMQ's account differ from the compose file's."""

    def __init__(self, folder, secrets, database, rabbitmq_port):
        self.folder = folder
        self.ports = {port: free_port() for port in ("6379", "8000", "8100", "5555")} | {"5672": rabbitmq_port}
        text = COMPOSE.replace("postgres:5432/sirius", database).replace("port 6379", "port 6379\n        bind 0.0.0.0")
        text = re.sub(r"amqp://sirius:\$\{RABBITMQ_PASSWORD[^}]*\}", "amqp://guest:guest", text)
        text = re.sub(r"\b(valkey|rabbitmq|scanner)(?=:\d{4}\b| -p )|0\.0\.0\.0", "127.0.0.1", text)
        text = re.sub(rf"\b({'|'.join(self.ports)})\b", lambda match: str(self.ports[match[0]]), text)
        self.services = yaml.safe_load(interpolate(text, secrets))["services"]
        (folder / "bin").mkdir()
        (folder / "bin" / "valkey-server").symlink_to(valkey_server())
        (folder / "bin" / "valkey-cli").symlink_to(str(valkey_server()).replace("-server", "-cli"))
        shutil.copy(ROOT / "celeryconfig.py", folder)

    def invocation(self, name, command):
        """The command and the options of the process that runs it for this service."""
        given = {variable: value or "" for variable, value in self.services[name]["environment"].items()}
        if IN_IMAGE and "build" in self.services[name]:
            return [*IN_IMAGE, "env", *(f"{variable}={value}" for variable, value in given.items()), *command], {}
        image = {
            "PATH": os.pathsep.join([str(PROGRAM.parent), str(self.folder / "bin"), os.environ["PATH"]]),
            "HOME": str(Path.home()),
            "PYTHONPATH": str(self.folder),
            "CELERY_CONFIG_MODULE": "celeryconfig",
        }
        return command, {"env": image | given, "cwd": self.folder}

    def start(self, name):
        command, options = self.invocation(name, self.services[name]["command"])
        return Process(command, self.folder / f"{name}.log", **options).start(False)

    def run(self, name, command):
        command, options = self.invocation(name, command)
        return subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, **options)

    def healthy(self, name):
        form, *command = self.services[name]["healthcheck"]["test"]
        return self.run(name, command if form == "CMD" else ["sh", "-c", *command]).returncode == 0


def test_the_services_become_healthy_and_run_the_three_jobs(tmp_path, secrets, postgres, rabbitmq):
    postgres.execute("CREATE ROLE sirius LOGIN")
    postgres.execute("CREATE DATABASE composed OWNER sirius")
    with ExitStack() as cleanup:
        containers = Containers(tmp_path, secrets, f"127.0.0.1:{postgres.port}/composed", rabbitmq.port)
        assert containers.start("migrate").wait() == 0
        assert not containers.healthy("worker")
        running = {name: containers.start(name) for name in ("valkey", "web", "worker", "scanner", "flower")}
        for process in running.values():
            cleanup.callback(process.kill)
        # Each health check starts a process, so first wait for the slowest in a cheaper way.
        wait_until(lambda: "Taking work" in running["worker"].log(), 120, running["worker"].log)
        for name, process in running.items():
            wait_until(lambda name=name: containers.healthy(name), 120, process.log, interval=0.5)

        manual = "".join(blocks("containers.md", "sh"))
        printed = [
            containers.run(service, ["sh", "-c", command])
            for service, command in re.findall(r"docker compose exec (?:-T )?(\w+) (sirius-tasks .*)", manual)
        ]
        # The image has the pg_dump of compose.yaml's server, and a backup is refused for any other version.
        backup = 4 if IN_IMAGE and (postgres.data / "PG_VERSION").read_text().strip() != "17" else 0
        assert [done.returncode for done in printed] == [0, backup], printed
        url, token = f"http://127.0.0.1:{containers.ports['8000']}", printed[0].stdout.strip()
        run_the_three_jobs(Stack(tmp_path / "unused"), tmp_path, URL=url, TOKEN=token)
        assert httpx.get(f"{url}/readyz").json()["status"] == "ok"
        assert redis.Redis("127.0.0.1", containers.ports["6379"], password=secrets["VALKEY_PASSWORD"]).get(TEMPLATE_KEY)
        if IN_IMAGE:
            assert containers.run("worker", ["id", "-u"]).stdout.strip() == "10001"
            check_every_tool(Stack(tmp_path / "unused"), tmp_path, URL=url, TOKEN=token)
        else:  # an engine's exec passes no signal on
            assert [running[name].stop() for name in ("worker", "scanner")] == [0, 0]


def check_every_tool(stack, folder, **settings):
    for name, text in {"rules/eval.yaml": RULE, **{f"tree/{n}": text for n, text in FOR_EVERY_TOOL.items()}}.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    stack.json("rules", "sync", folder / "rules", **settings)
    scan = stack.json("scan", folder / "tree", "--project", "tools", exit_code=1, **settings)
    assert scan["status"] == "complete", scan
    found = {each["tool"] for each in stack.json("findings", "list", scan["number"], **settings)}
    assert found >= {"bandit", "semgrep", "njsscan", "checkov", "flawfinder"}
