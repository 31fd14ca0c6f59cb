import os
from collections.abc import Callable

import asyncpg
import pgqueuer
import uvloop

from benchmarks.probe import stamp

loop = uvloop.new_event_loop()


async def _queries() -> pgqueuer.Queries:
    return pgqueuer.Queries(pgqueuer.AsyncpgDriver(await asyncpg.connect(os.environ["SIRIUS_TASKS_DATABASE_URL"])))


def fill(count: int) -> None:
    queries = loop.run_until_complete(_queries())
    loop.run_until_complete(queries.install())
    loop.run_until_complete(queries.enqueue(["bench"] * count, [None] * count, [0] * count))


def connect() -> Callable[[], object]:
    queries = loop.run_until_complete(_queries())
    return lambda: loop.run_until_complete(queries.enqueue("bench", None))


def work(**options: int) -> None:
    async def serve() -> None:
        manager = pgqueuer.QueueManager(await _queries())

        @manager.entrypoint("bench")
        async def bench(job: pgqueuer.Job) -> None:
            stamp()

        await manager.run(**options)

    loop.run_until_complete(serve())
