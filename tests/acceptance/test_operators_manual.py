"""The operator's references are complete."""

import dataclasses
import re

import typer

from sirius_tasks.cli.main import build_app
from sirius_tasks.core.settings import Settings
from tests.support.site import ROOT


def first_column(page):
    rows = re.findall(r"^\| (`.*?) \|", (ROOT / "docs" / page).read_text(), re.MULTILINE)
    return [re.findall(r"`(.*?)`", row) for row in rows]


def commands_in(group):
    for command in getattr(group, "commands", {}).values():
        yield command
        yield from commands_in(command)


def test_every_setting_is_in_the_reference():
    settings = {field.name.upper() for field in dataclasses.fields(Settings)} - {"GIVEN"}
    listed = {name for row in first_column("settings.md") for name in row if name.isupper()}
    assert listed == settings | {"HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE"}


def test_every_command_is_in_the_reference_or_in_the_help_of_a_group_that_is():
    program = typer.main.get_command(build_app())
    assert {name for row in first_column("commands.md") for name in row} == set(program.commands)
    assert [command.name for command in commands_in(program) if command.hidden or not command.help] == []
