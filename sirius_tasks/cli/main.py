"""The entry point: finds the commands, takes --json wherever it stands, and turns errors into exit codes."""

import gc
import importlib
import io
import os
import pkgutil
import signal
import sys
from typing import Annotated

import typer

from sirius_tasks.cli import commands, output
from sirius_tasks.cli.help_pages import Program
from sirius_tasks.cli.output import ExitCode

PROGRAM = "sirius-tasks"
_EPILOG = (
    "Exit codes: 0 done or gate passed, 1 gate failed, 2 refused, 3 incomplete or pending, "
    "4 the job failed or the server is out of reach."
)


def build_app() -> typer.Typer:
    app = typer.Typer(cls=Program, add_completion=False, rich_markup_mode=None, epilog=_EPILOG)
    app.callback()(_options)
    for module in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}."):
        importlib.import_module(module.name).register(app)
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        output.emit({"version": version(PROGRAM)}, lambda: output.say(f"{PROGRAM} {version(PROGRAM)}"))
        raise typer.Exit


def _options(
    json: Annotated[bool, typer.Option("--json", help="Print one JSON document. Works after any command.")] = False,
    version: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_print_version)] = False,
) -> None:
    """Durable jobs for a vulnerability-scanning stack: scans and their gate, agent templates and NSE scripts."""


def main() -> None:
    gc.set_threshold(100_000)  # most of a command is imports, which make many objects and no garbage
    # Stop httpx from importing its own command line (Click, Rich, Pygments), which is half of its import time.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    arguments = sys.argv[1:] or ["--help"]
    end = arguments.index("--") if "--" in arguments else len(arguments)
    options = arguments[:end]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    output.begin(as_json="--json" in options and "--help" not in options)
    try:
        code = _run([each for each in options if each != "--json"] + arguments[end:])
        output.emit({})
        sys.stdout.flush()
    except BrokenPipeError:
        # The pipe was closed, as by `head`. Redirect stdout, or Python reports the error again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        code = 128 + signal.SIGPIPE
    gc.freeze()  # skips the slow garbage collection of all imported modules at exit
    sys.exit(code)


def _run(arguments: list[str]) -> int:
    # Handle every error here: Typer and uncaught exceptions would exit with 1, which means that a gate failed.
    try:
        command = typer.main.get_command(build_app())
        with command.make_context(PROGRAM, arguments) as context:
            command.invoke(context)
    except typer.Exit as done:
        return done.exit_code
    except typer.TyperException as error:
        path = getattr(getattr(error, "ctx", None), "command_path", PROGRAM)
        problem = error.format_message()
        problem += "" if problem.endswith((".", "?", ")")) else "."
        return _report("usage", f"{problem} See: {path} --help", ExitCode.REFUSED)
    except (KeyboardInterrupt, typer.Abort):
        return _report("interrupted", "Interrupted.", 128 + signal.SIGINT)
    except BrokenPipeError:
        raise
    except Exception as error:
        return _report(*_explain(error))
    return ExitCode.DONE


def _explain(error: Exception) -> tuple[str, str, int]:
    import traceback

    from sirius_tasks.core.errors import Refused, TaskError
    from sirius_tasks.core.extras import NotInstalled
    from sirius_tasks.core.redaction import redact
    from sirius_tasks.core.settings import get_settings
    from sirius_tasks.local.state import is_addressed

    if isinstance(error, TaskError):
        if error.code == "server_unreachable" and is_addressed(get_settings()):
            return error.code, "The local stack is out of reach. Start it with: sirius-tasks up", ExitCode.FAILED
        return error.code, redact(error.detail), ExitCode.REFUSED if isinstance(error, Refused) else ExitCode.FAILED
    if isinstance(error, OSError) and error.filename:
        return "bad_input", f"{error.filename}: {error.strerror}.", ExitCode.REFUSED
    if isinstance(error, ModuleNotFoundError):  # as in a clone whose dependencies have changed since it was set up
        detail = f"This command needs {error.name}. Install sirius-tasks again, or in a clone run scripts/bootstrap."
        return NotInstalled.code, detail, ExitCode.REFUSED
    output.note(redact(traceback.format_exc()))
    return "internal_error", redact(f"The command failed unexpectedly: {error!r}"), ExitCode.FAILED


def _report(code: str, detail: str, exit_code: int) -> int:
    output.emit({"code": code, "detail": detail})
    output.note(f"Error: {detail}")
    return exit_code
