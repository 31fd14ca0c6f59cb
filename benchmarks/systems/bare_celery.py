import os
from collections.abc import Callable

from celery import Celery

from benchmarks.probe import stamp

app = Celery("bare", broker=os.environ["SIRIUS_TASKS_BROKER_URL"])
bench = app.task(stamp, name="bench")


def fill(count: int) -> None:
    for _ in range(count):
        bench.delay()


def connect() -> Callable[[], object]:
    return bench.delay


def work() -> None:
    app.worker_main(["worker", "--concurrency", os.environ["BENCH_PROCESSES"], "--task-events"])
