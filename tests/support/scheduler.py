"""Deals test files out to pytest's processes. Files that share something slow to start go to the same one."""

import re
from functools import cache
from pathlib import Path

from xdist.scheduler import LoadFileScheduling

from tests.support.site import ROOT

WITH_ONE_SITE = ("follow_up", "dependencies")
# First what is long, or mostly waits. Last what is short and never waits, so that no core idles at the end of a run.
ORDER = ("faults", "test_local_stack", "follow_up", "RabbitMQ", "test_reuse", "scheduling", "test_analysers")
ORDER += ("test_slow_clients", "test_long_jobs", "test_on_workers", "acceptance", "test_stops", "test_async_kinds")
ORDER += ("dependencies", "test_upkeep", "test_workers", "test_api", "upgrade", "test_publication_recovery")
ORDER += ("promises", "*", "unit")


@cache
def _uses_rabbitmq(file):
    """Whether the file asks for the shared server's fixture, by itself or through pytest-celery's."""
    return bool(re.search(r'rabbitmq"?[,)]|celery_setup', file.read_text()))


def rank(file):
    names = ["RabbitMQ"] if _uses_rabbitmq(file) else [file.stem, file.parent.name, "*"]
    return next(ORDER.index(name) for name in names if name in ORDER)


class Scheduler(LoadFileScheduling):
    def _split_scope(self, nodeid):
        file = Path(ROOT, nodeid.partition("::")[0])
        if _uses_rabbitmq(file):
            return "RabbitMQ"
        return str(file.parent if file.parent.name in WITH_ONE_SITE else file)
