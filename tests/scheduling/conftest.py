import pytest

from tests.support.engine import prepare

KINDS = "tests.support.kinds,tests.scheduling.kinds"


def start(site, workers, concurrency=2, imports=KINDS):
    prepare(site, IMPORTS=imports)
    queues = ("-Q", "default,sirius_tasks.submit")
    site.workers = [site.worker(*queues, concurrency=concurrency, wait=False) for _ in range(workers)]
    site.web()
    for worker in site.workers:
        worker.wait_ready()
    return site


@pytest.fixture
def client(site):
    with site.client() as client:
        yield client
