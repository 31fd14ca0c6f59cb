"""What runs and what is down, for `status`."""

from collections.abc import Mapping
from typing import Any

import httpx

from sirius_tasks.core.settings import PREFIX, Settings, get_settings, read_settings
from sirius_tasks.local import processes, release
from sirius_tasks.local.home import Home
from sirius_tasks.local.state import SUPERVISOR, State, find_home, is_addressed, load
from sirius_tasks.operations.services import ask_service
from sirius_tasks.operations.status import server_status


def present_status() -> dict[str, Any]:
    return local_status() if is_addressed(get_settings()) else server_status()


def local_status() -> dict[str, Any]:
    home = find_home(get_settings())
    state = load(home) or State()
    pids = {name: found.pid for name in (SUPERVISOR, *state.names) if (found := processes.find(home, name))}
    report = {
        "status": "stopped",
        "home": str(home.path),
        "url": None,
        "supervisor": pids.get(SUPERVISOR),
        "processes": [
            {"name": name, "pid": pids[name], "port": state.ports.get(name)} for name in state.names if name in pids
        ],
        "down": [],
        "problems": [],
        "notes": [],
    }
    return report | _diagnose(home, state, pids) if pids else report


def _diagnose(home: Home, state: State, pids: Mapping[str, int]) -> dict[str, Any]:
    settings = read_settings(state.exports(home))
    ready = _ask(settings.require("url"), "/readyz")
    down = {} if ready.get("status") == "ok" else _find_causes(settings)
    problems = [f"{name}: {problem}" for name, problem in down.items()]
    problems += [f"{name} is not running. Its log is {home.log(name)}" for name in state.names if name not in pids]
    if SUPERVISOR not in pids:
        problems.append("The supervisor is gone, so nothing is restarted. Run: sirius-tasks up")
    elif release.is_outdated(home):
        problems.append("The stack still runs an older release than the installed one. Run: sirius-tasks up")
    notes = [f"{PREFIX}{name} names a server of yours." for name in state.given if name.endswith("_URL")]
    notes += ready.get("notes", [])
    scanner = {} if "scanner" in down else _ask(settings.require("scanner_url"), "/healthz")
    if scanner and not scanner["spool"]["tmpfs"]:
        notes.append("The scanner's spool is not on tmpfs, so scanned files touch the disk.")
    status = "unavailable" if down.keys() & {"database", "web"} else "degraded" if problems else "ok"
    return {"status": status, "url": settings.url, "down": list(down), "problems": problems, "notes": notes}


def _ask(url: str, path: str) -> dict[str, Any]:
    try:
        return dict(ask_service(url, path).json())
    except (httpx.HTTPError, ValueError):
        return {}


def _find_causes(settings: Settings) -> dict[str, str]:
    from sirius_tasks.operations import probes

    checks = probes.check_installation(settings)
    checks.append(probes.check("web", lambda: ask_service(settings.require("url"))))
    return {check.name: check.problem for check in checks if check.problem}
