"""Tables on a terminal."""

import sys
from uuid import uuid4

import pytest

from sirius_tasks.cli.output import table


@pytest.mark.parametrize("columns", [40, 80, 90, 200])
def test_a_narrow_terminal_breaks_no_id_or_name(columns, monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", str(columns))
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    row = {"id": str(uuid4()), "kind": "templates.remove_source", "state": "completed", "error": "so it goes " * 9}
    table([row], *row)
    shown = capsys.readouterr().out
    for word in (row["id"], row["kind"], row["state"]):
        assert word in shown
    assert shown.count("goes") == 9
