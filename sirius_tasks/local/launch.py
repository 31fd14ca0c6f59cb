"""The first step of each of the stack's programs: `python -m sirius_tasks.local.launch NAME`, in the home's run/.

It kills any process left from the program's previous run, and reads the program's secrets from a private file.
"""

import json
import os
import sys
from pathlib import Path

from sirius_tasks.local import postgres, processes
from sirius_tasks.local.home import Home

_USUAL_UMASK = 0o022
_PRIVATE_UMASK = 0o077
_BARE_VARIABLES = ("PATH", "HOME", "LANG", "LC_ALL", "TMPDIR", "XDG_CACHE_HOME", "LD_LIBRARY_PATH")


def launch(home: Home, name: str) -> None:
    os.umask(_PRIVATE_UMASK)
    processes.claim(home, name)
    program = json.loads((home.run / f"{name}.json").read_bytes())
    command = program["command"]
    environment = {key: value for key, value in os.environ.items() if program["inherits"] or key in _BARE_VARIABLES}
    environment |= program["environment"]
    if name == "postgres":
        command = postgres.prepare(home, command, environment.pop("PGPASSWORD"), environment)
    elif name.startswith("worker"):
        os.umask(_USUAL_UMASK)  # for the files that the user's own job kinds write
    os.execve(command[0], command, environment)


if __name__ == "__main__":
    launch(Home(Path.cwd().parent), sys.argv[1])
