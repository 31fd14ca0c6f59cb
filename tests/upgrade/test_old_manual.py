"""Programs and scripts that follow the manual of release 0.1.0 keep working. The two lists are frozen."""

import inspect
import pkgutil
import shlex
from pathlib import Path

import pytest
import typer

from sirius_tasks.cli.main import build_app

RELEASE = Path(__file__).with_name("release_0_1_0")


def entries(name):
    return [line for line in (RELEASE / name).read_text().splitlines() if line and not line.startswith("#")]


@pytest.mark.parametrize("entry", entries("python_names.txt"))
def test_python_name_still_takes_its_arguments(entry):
    name, is_call, call = entry.partition("(")
    found = pkgutil.resolve_name(name)
    if is_call:
        words = [word for word in call.removesuffix(")").split(", ") if word]
        by_name = {word.removesuffix("="): None for word in words if word.endswith("=")}
        inspect.signature(found).bind(*words[: len(words) - len(by_name)], **by_name)


@pytest.fixture(scope="module")
def program():
    return typer.main.get_command(build_app())


@pytest.mark.parametrize("example", entries("commands.txt"))
def test_command_example_is_still_accepted(example, program, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("sirius.dump", "policy.yaml", "telnet.yaml", "lint.sarif"):
        Path(name).touch()
    for name in ("shop", "my-scripts", "PATH"):
        Path(name).mkdir()
    command, words = program, [word for word in shlex.split(example) if word != "--json"]
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    # This checks every option and converts every value, without running the command.
    with command.make_context("sirius-tasks", words) as context:
        assert not context.args or context.allow_extra_args
