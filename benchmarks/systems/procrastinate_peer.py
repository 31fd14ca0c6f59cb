import os
from collections.abc import Callable

import procrastinate

from benchmarks.probe import stamp

app = procrastinate.App(connector=procrastinate.PsycopgConnector(conninfo=os.environ["SIRIUS_TASKS_DATABASE_URL"]))


@app.task(name="bench")
async def bench() -> None:
    stamp()


def fill(count: int) -> None:
    with app.open():
        app.schema_manager.apply_schema()
        if count:
            bench.batch_defer(*[{}] * count)


def connect() -> Callable[[], object]:
    app.open()
    return bench.defer


def work() -> None:
    app.run_worker()
