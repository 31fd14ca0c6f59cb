"""Tells code for a newer Python from broken code. Bandit uses the scanner's own parser, which rejects both alike."""

import json
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

_ADDED_IN = re.compile(r"added in Python (\d+)\.(\d+)")
_MAX_FILES = 2000  # keeps the command line within the system's limit


def newer_python_needed(files: Sequence[Path]) -> dict[Path, str]:
    """For each file whose only syntax errors are newer syntax: the Python that it needs, such as "3.12"."""
    if not files:
        return {}
    running = f"py{sys.version_info.major}{sys.version_info.minor}"
    options = ["--isolated", "--no-cache", "--select=E9", "--output-format=json", f"--target-version={running}"]
    command = [sys.executable, "-P", "-m", "ruff", "check", *options, *map(str, files[:_MAX_FILES])]
    try:
        output = subprocess.run(command, capture_output=True, timeout=120, check=False)
        errors = json.loads(output.stdout)
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return {}  # The files are gaps either way, with a less helpful reason.
    matches: dict[Path, list[re.Match[str] | None]] = {}
    for error in errors:
        matches.setdefault(Path(error["filename"]), []).append(_ADDED_IN.search(error["message"]))
    return {
        file: "{}.{}".format(*max((int(each[1]), int(each[2])) for each in found if each))
        for file, found in matches.items()
        if all(found)
    }
