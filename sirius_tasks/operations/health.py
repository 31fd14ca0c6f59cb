"""Checks that a worker is taking jobs. A live process or an answer to a ping does not prove that."""

import socket
from collections.abc import Sequence
from typing import Any

from sirius_tasks.core.settings import Settings
from sirius_tasks.jobs import list_workers
from sirius_tasks.operations import probes


def check_workers(settings: Settings, name: str | None, suffixes: Sequence[str] = ()) -> dict[str, Any]:
    """Checks the worker with that node name, or else those whose names end with this host's name or a suffix."""
    checks = probes.check_all(probes.dependencies(settings))
    down = {check.name: check.problem for check in checks if check.problem}
    causes = [f"{dependency.capitalize()} is down: {problem.rstrip('.')}." for dependency, problem in down.items()]
    healthy = False
    if "database" not in down:
        healthy, verdict = _verdict(settings, name, suffixes)
        causes.insert(0, verdict)
    # Other servers that are down are reported, but leave the worker healthy: restarting it would not fix them.
    healthy = healthy and "broker" not in down
    answer = {"healthy": healthy, "down": list(down), "detail": " ".join(causes)}
    return answer if healthy else {**answer, "code": "worker_unhealthy"}


def _verdict(settings: Settings, name: str | None, suffixes: Sequence[str]) -> tuple[bool, str]:
    with probes.open_session(settings.require("database_url")) as session:
        everyone = list_workers(session)
    here = (f"@{socket.gethostname()}", *suffixes)
    workers = [worker for worker in everyone if (worker.name == name if name else worker.name.endswith(here))]
    if not workers:
        return False, f"No worker {f'named {name}' if name else 'of this host'} has reported to the database."
    if working := [worker.name for worker in workers if worker.taking_work]:
        return True, f"Taking work: {', '.join(working)}."
    last = max(workers, key=lambda worker: worker.seen_at)
    if last.alive:
        return False, f"{last.name} is not taking work: it is starting, stopping, or not consuming its queues."
    return False, f"{last.name} has been silent since {last.seen_at.isoformat(timespec='seconds')}."
