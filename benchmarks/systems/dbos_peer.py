import os
import threading
from collections.abc import Callable

from dbos import DBOS, DBOSClient

from benchmarks.probe import stamp

URL = os.environ["SIRIUS_TASKS_DATABASE_URL"]
VERSION = "bench"


@DBOS.workflow(name="bench")
def bench() -> None:
    stamp()


def _launch() -> None:
    config = {"name": "bench", "system_database_url": URL, "application_version": VERSION, "log_level": "WARNING"}
    DBOS(config={**config, "executor_id": str(os.getpid())})
    DBOS.launch()


def fill(count: int, workflow: str = "bench") -> None:
    _launch()
    DBOS.destroy()
    enqueue = connect(workflow)
    for _ in range(count):
        enqueue()


def connect(workflow: str = "bench") -> Callable[[], object]:
    client = DBOSClient(system_database_url=URL)
    return lambda: client.enqueue({"workflow_name": workflow, "queue_name": "bench", "app_version": VERSION})


def work() -> None:
    _launch()
    # By default it polls once a second, and one process takes the whole queue before it runs any of it.
    DBOS.register_queue("bench", polling_interval_sec=0.01, worker_concurrency=100)
    threading.Event().wait()
