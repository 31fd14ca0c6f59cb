from benchmarks.probe import INSERT, stamp
from benchmarks.systems import ours
from sirius_tasks import Run, job

work = ours.work


@job("bench.writing")
def bench(run: Run) -> None:
    stamp()
    run.session.execute(INSERT)


def fill(count: int) -> None:
    ours.fill(count, "bench.writing")
