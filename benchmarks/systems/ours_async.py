import asyncio

from benchmarks.probe import stamp
from benchmarks.systems import ours
from sirius_tasks import AsyncRun, job

work = ours.work


@job("bench.async", concurrency=500 if ours.WAIT_SECONDS else 100)
async def bench(run: AsyncRun) -> None:
    stamp()
    if ours.WAIT_SECONDS:
        await asyncio.sleep(ours.WAIT_SECONDS)


def fill(count: int) -> None:
    ours.fill(count, "bench.async")
