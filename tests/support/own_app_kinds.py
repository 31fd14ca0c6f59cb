"""A service that keeps its own Celery app. Only workers import this, since the app becomes the current one."""

from concurrent.futures import ThreadPoolExecutor

from celery import Celery, shared_task

from sirius_tasks import job

app = Celery("service", broker="memory://")


@shared_task(name="service.legacy")
def legacy():
    pass


@job("calling.legacy", attempts=1)
def call_legacy(run):
    legacy.delay()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(lambda: legacy.delay()).result()
    with app.connection() as connection, connection.SimpleQueue("celery") as queue:
        return [queue.get_nowait().headers["task"] for _ in range(queue.qsize())]
