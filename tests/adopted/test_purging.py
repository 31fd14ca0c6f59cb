"""Celery's purge, for an adopted app."""

from sirius_tasks.jobs.store.control.cancels import cancel_waiting_tasks


def test_purged_task_says_what_cancelled_it(site, task):
    waiting = task.routed.delay()
    with site.transaction() as session:
        assert cancel_waiting_tasks(session, "shop", ["slow"]) == 1
    assert site.job(waiting.id).cancelled_by == "Celery's purge"
