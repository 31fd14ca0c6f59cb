"""pytest-celery's set-up on local processes. Its own nodes are Docker containers."""

import pytest
from pytest_celery import CeleryTestBroker, CeleryTestWorker, CeleryWorkerCluster

from sirius_tasks.jobs.celery.queues import EXCHANGE_SETTINGS
from tests.support.engine import prepare


class LocalContainer:
    """What pytest-celery asks of a container, answered by a process."""

    def __init__(self, process):
        self.process = process
        self.name = getattr(process, "name", type(process).__name__)

    @property
    def celeryconfig(self):
        return {"url": self.process.url, "host_url": self.process.url}

    @property
    def status(self):
        return "running" if self.process.alive else "exited"

    def ready(self):
        return self.process.alive

    def logs(self):
        return self.process.log()

    def kill(self, signal):
        assert signal == "SIGKILL"
        self.process.kill()

    def restart(self, timeout):
        self.process.restart()

    def reload(self):
        """A process's state is always read afresh."""


@pytest.fixture(params=["redis", "rabbitmq"])
def celery_broker(request, site):
    server = site.redis if request.param == "redis" else request.getfixturevalue("rabbitmq")
    prepare(site, BROKER_URL=server.url)
    return CeleryTestBroker(LocalContainer(server))


@pytest.fixture
def celery_backend_cluster():
    """Results live in PostgreSQL."""


@pytest.fixture
def celery_worker_cluster(site, celery_broker, celery_setup_app):
    celery_setup_app.conf.update(EXCHANGE_SETTINGS)
    workers = [site.worker(wait=False) for _ in range(2)]
    return CeleryWorkerCluster(
        *(CeleryTestWorker(LocalContainer(each.wait_ready()), celery_setup_app) for each in workers)
    )
