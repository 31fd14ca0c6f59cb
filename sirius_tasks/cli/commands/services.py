"""Commands that run one server in the foreground, and the operator's commands around them."""

import os
import sys
from collections.abc import Mapping
from typing import Annotated, NoReturn

import typer

from sirius_tasks.cli.output import ExitCode, emit, note, say
from sirius_tasks.core.extras import require_extra

Host = Annotated[str, typer.Option("--host", "--address", help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=1, max=65535)]

_PASS_ON = {"allow_extra_args": True, "ignore_unknown_options": True}


def register(app: typer.Typer) -> None:
    app.command(context_settings=_PASS_ON)(worker)
    app.command("worker-health")(worker_health)
    app.command()(scanner)
    app.command()(serve)
    app.command(context_settings=_PASS_ON)(flower)
    app.command()(migrate)
    app.command("admin-token")(admin_token)


def worker(context: typer.Context) -> None:
    """Run a worker. Options go to `celery worker`, such as --concurrency 8."""
    from sirius_tasks.local.installation import settings_with

    _become(["sirius_tasks.operations.worker", *context.args], settings_with("database_url").given)


def worker_health(
    name: Annotated[
        str | None, typer.Argument(help="A Celery node name. By default, every worker of this host.")
    ] = None,
) -> None:
    """Exit with 0 if the worker is taking work, else name the cause."""
    from sirius_tasks.local.installation import settings_with, worker_suffixes
    from sirius_tasks.operations.health import check_workers

    settings = settings_with("database_url", start=False)
    health = check_workers(settings, name, worker_suffixes(settings))
    emit(health, lambda: say(health["detail"]))
    if not health["healthy"]:
        raise typer.Exit(ExitCode.FAILED)


def scanner(host: Host = "127.0.0.1", port: Port = 8100) -> None:
    """Run the scanner service."""
    from sirius_tasks.core.settings import PREFIX, get_settings

    require_extra("server", "The scanner")
    get_settings().require("scanner_token")
    own = [PREFIX + name for name in ("SCANNER_TOKEN", "SCANNER_CONFIG", "HOME", "TOOLS_DIR", "LOG_LEVEL")]
    settings = {name: value for name, value in get_settings().given.items() if name in own}
    _become(["sirius_tasks.scanner", *_listening_on(host, port)], settings)


def serve(host: Host = "127.0.0.1", port: Port = 8000) -> None:
    """Run the HTTP API and the console."""
    from sirius_tasks.local.installation import settings_with

    require_extra("server", "The web server")
    _become(["sirius_tasks.web", *_listening_on(host, port)], settings_with("database_url").given)


def flower(context: typer.Context, host: Host = "127.0.0.1", port: Port = 5555) -> None:
    """Run Flower behind a password. Further options go to Flower."""
    from sirius_tasks.core.settings import PREFIX, BadSetting, get_settings
    from sirius_tasks.local.installation import settings_with

    require_extra("server", "Flower")
    settings = settings_with("broker_url")
    if not settings.flower_auth:
        raise BadSetting(
            f"{PREFIX}FLOWER_AUTH is not set, and Flower has no default password. Set it to user:password."
        )
    _listening_on(host, port)
    shown = "" if get_settings().flower_auth else ", which `sirius-tasks env` shows"
    note(f"Flower is at http://{host}:{port}. Sign in with the user and password in {PREFIX}FLOWER_AUTH{shown}.")
    _become(["sirius_tasks.operations.flower", f"--address={host}", f"--port={port}", *context.args], settings.given)


def migrate() -> None:
    """Bring the database to this release's schema. Several hosts may run it at once."""
    from sirius_tasks.core import schema_version
    from sirius_tasks.local.installation import settings_with
    from sirius_tasks.operations.database import database_session

    with database_session(settings_with("database_url")) as session:
        revision = schema_version.migrate(session.get_bind().engine)
    emit({"revision": revision}, lambda: say(f"The database has schema {revision}."))


def admin_token(name: Annotated[str, typer.Argument(help="Names the client in jobs and records.")] = "admin") -> None:
    """Make an admin token directly in the database: the first one, or to replace a lost one."""
    from sirius_tasks.core.schema_version import check_schema
    from sirius_tasks.core.tokens import create_token
    from sirius_tasks.local.installation import settings_with
    from sirius_tasks.operations.database import database_session

    with database_session(settings_with("database_url")) as session:
        check_schema(session.connection())
        token = create_token(session, name, ["admin"])
    emit({"name": name, "token": token}, lambda: say(token))


def _listening_on(host: str, port: int) -> list[str]:
    import socket

    from sirius_tasks.core.errors import Refused

    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise Refused(f"Cannot listen: {error.strerror}. Choose another --host or --port.") from None
    return ["--host", host, "--port", str(port)]


def _become(module_and_arguments: list[str], settings: Mapping[str, str]) -> NoReturn:
    """Replaces this process, so that signals reach the server itself."""
    from sirius_tasks.core.settings import PREFIX

    environment = {name: value for name, value in os.environ.items() if not name.startswith(PREFIX)} | dict(settings)
    os.execve(sys.executable, [sys.executable, "-P", "-m", *module_and_arguments], environment)
