"""The command, environment and files of each of the stack's programs."""

import os
import signal
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field

from sirius_tasks.core.settings import PREFIX, read_settings
from sirius_tasks.local import postgres
from sirius_tasks.local.home import Home
from sirius_tasks.local.state import LOOPBACK, State
from sirius_tasks.operations.binaries import postgres_program, valkey_server

# -P keeps the current folder off the import path.
PYTHON = (sys.executable, "-P", "-m")

_NETWORK_VARIABLES = ("SSL_CERT_FILE", "HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY")

_STOP_SECONDS = 5
_STORE_STOP_SECONDS = 60

_POSTGRES_SETTINGS = {
    "listen_addresses": LOOPBACK,
    "unix_socket_directories": "",
    "max_connections": "500",  # two for each worker process, three more for each worker, and the web server's
    "jit": "off",
    # A failed statement, and the details of its error, would quote payloads and reports.
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
}


@dataclass(frozen=True, repr=False)
class Program:
    command: list[str]
    environment: Mapping[str, str]
    inherits: bool = False  # whether it also gets the environment of the command that started the stack
    files: Mapping[str, str] = field(default_factory=dict)  # by name in run/


def is_store(name: str) -> bool:
    return name.startswith(("postgres", "valkey"))


def stop_signal(name: str) -> signal.Signals:
    # On SIGTERM, PostgreSQL would wait for its last client to leave.
    return signal.SIGINT if name == "postgres" else signal.SIGTERM


def stop_seconds(state: State, name: str) -> float:
    if name.startswith("worker"):
        grace = {PREFIX + "SHUTDOWN_SECONDS": state.given.get("SHUTDOWN_SECONDS", "")}
        return read_settings(grace).shutdown_seconds + 3 * _STOP_SECONDS
    return _STORE_STOP_SECONDS if is_store(name) else _STOP_SECONDS


def plan(home: Home, state: State, names: list[str]) -> dict[str, Program]:
    return {name: _program(home, state, name) for name in names}


def inherited_environment(state: State) -> dict[str, str]:
    """The caller's environment, minus the variables that would point the stack at other servers or modules."""
    foreign = (PREFIX, "CELERY_", "PG", "PYTHONPATH", "DJANGO_SETTINGS_MODULE", "SUPERVISOR_")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    bypass = ",".join(filter(None, [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), LOOPBACK]))
    # The names of modules go to each program instead. The supervisor would pass them on after they were forgotten.
    path = {name: value for name, value in state.python.items() if name == "PYTHONPATH"}
    if authority := environment.get("SSL_CERT_FILE"):
        environment["SSL_CERT_FILE"] = os.path.abspath(authority)  # the programs run in another folder
    return environment | {"no_proxy": bypass, "NO_PROXY": bypass} | path


def new_network_variables(state: State, running: Mapping[str, str]) -> list[str]:
    """The proxies and the authority that this shell sets, and that differ in the running stack's environment."""
    wanted = inherited_environment(state)
    named = (name for name in os.environ if name.upper() in _NETWORK_VARIABLES)
    return sorted(name for name in named if wanted[name] != running.get(name, ""))


def _program(home: Home, state: State, name: str) -> Program:
    if name == "postgres":
        return _postgres(home, state)
    if name.startswith("valkey"):
        return _valkey(home, state, name)
    settings = state.settings()
    del settings[PREFIX + "FLOWER_AUTH"]
    settings.setdefault(PREFIX + "TOOLS_DIR", str(home.path / "tools"))  # a worker checks rules with Semgrep
    if name.startswith("worker"):
        command = [*PYTHON, "sirius_tasks.operations.worker", "--hostname", state.node_name(name)]
        return Program(command, {**settings, **state.python}, inherits=True)
    command = [*PYTHON, f"sirius_tasks.{name}", "--host", LOOPBACK, "--port", str(state.ports[name])]
    if name == "web":
        return Program(command, {**settings, **state.python}, inherits=True)
    own = (PREFIX + "SCANNER_TOKEN", PREFIX + "SCANNER_CONFIG", PREFIX + "TOOLS_DIR", PREFIX + "LOG_LEVEL")
    return Program(command, {variable: settings[variable] for variable in own if variable in settings})


def _postgres(home: Home, state: State) -> Program:
    server = postgres_program("postgres", postgres.major_version(home))
    options = [f"--{name}={value}" for name, value in _POSTGRES_SETTINGS.items()]
    return Program(
        [str(server), f"--port={state.ports['postgres']}", *options],
        {"PGPASSWORD": state.secrets["postgres"], "LC_ALL": "C"},
    )


def _valkey(home: Home, state: State, name: str) -> Program:
    """The broker has a server of its own, so that wiping it leaves the catalog alone."""
    home.data(name).mkdir(mode=0o700, exist_ok=True)
    lines = [
        f"bind {LOOPBACK}",
        f"port {state.ports[name]}",
        f"requirepass {state.secrets[name]}",
        f"dir ../data/{name}",
        "appendonly yes",
        f"appendfsync {'always' if name == 'valkey' else 'everysec'}",
        'save ""',
    ]
    return Program([str(valkey_server()), f"{name}.conf"], {"LC_ALL": "C"}, files={f"{name}.conf": "\n".join(lines)})
