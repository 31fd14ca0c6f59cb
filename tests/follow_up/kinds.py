from sirius_tasks import PermanentError, job


@job("test.leak")
def leak(run):
    raise PermanentError(f"Cannot use {run.payload}", code="no_good")
