"""A job that outlasts its lease and the broker's patience."""

from celery import Celery

from sirius_tasks.jobs.celery.waker import HOPS_HEADER
from tests.support.engine import effects, prepare
from tests.support.servers import RabbitMQ


def test_job_that_runs_ten_leases_long_is_left_alone_also_past_the_brokers_acknowledgement_timeout(site):
    with RabbitMQ("-rabbit consumer_timeout 2000 -rabbit channel_tick_interval 500") as rabbitmq:
        prepare(site, LEASE_SECONDS=1.5, BROKER_URL=rabbitmq.url)
        worker = site.worker(concurrency=1)
        long = site.enqueue("test.write", {"seconds": 15})
        site.wait(long, "running")
        with Celery(broker=rabbitmq.url, set_as_current=False) as sender:
            sender.send_task("test.echo", queue="sirius_tasks.queue.default", headers={HOPS_HEADER: 0})
        behind = site.enqueue("test.echo")
        assert (site.wait(long).attempt, effects(site, long)) == (1, ["done"])
        assert site.wait(behind).state == "completed"
        assert "PRECONDITION_FAILED" not in worker.log()
