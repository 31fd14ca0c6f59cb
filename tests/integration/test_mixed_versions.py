"""Older and newer code on one database, as during a rolling upgrade."""

import pytest

from sirius_tasks.core.errors import Refused
from tests.support.engine import cancel, effects, prepare
from tests.support.waiting import wait_until

NEWER_KINDS = """
from sirius_tasks import job
from tests.support import kinds

job("newer.plain", attempts=2, concurrency_key="newer")(lambda run: {"ran": True})
job("newer.hooks", on_submit=kinds.submitted, on_end=kinds.ended)(lambda run: None)
job("newer.checked", payload=kinds.Sum)(lambda run: None)
job("newer.elsewhere", queue="reports")(lambda run: None)
"""


def test_worker_refuses_a_newer_schema(site):
    prepare(site).sql("UPDATE sirius_tasks.alembic_version SET version_num = '9999'")
    worker = site.worker(wait=False)
    assert worker.wait() == 2
    assert "newer than this release" in worker.log()


def test_mixed_versions_share_a_database_and_submitters_know_kinds_from_the_table(site):
    prepare(site)
    (site.folder / "newer.py").write_text(NEWER_KINDS)
    older = site.worker()
    with pytest.raises(Refused, match=r"newer\.plain is unknown"):
        site.enqueue("newer.plain")
    newer = site.worker("--include", "newer", "-Q", "default")
    for _ in range(6):
        job = site.wait(site.enqueue("newer.plain"))
        assert (job.result, job.max_attempts, job.concurrency_key) == ({"ran": True}, 2, "newer")
        assert job.worker.startswith(newer.name)
    assert "unregistered" not in older.log()

    invalid = site.wait(site.enqueue("newer.checked", {"numbers": "x"}))
    assert (invalid.state, invalid.attempt, invalid.error["code"]) == ("failed", 1, "invalid_payload")
    assert effects(site, site.wait(site.enqueue("newer.hooks"))) == ["submitted", "completed"]
    not_its_queue = site.enqueue("newer.elsewhere")

    assert newer.stop() == 0
    hooked = site.enqueue("newer.hooks")
    assert cancel(site, hooked).state == "cancelling"
    assert site.job(not_its_queue).state == "queued"
    site.worker("--include", "newer")
    assert (site.wait(hooked).state, effects(site, hooked)) == ("cancelled", ["submitted", "cancelled"])
    assert site.wait(not_its_queue).state == "completed"


def test_payload_that_a_newer_submitter_accepted_waits_for_a_newer_worker(site):
    source = """
from marshmallow import Schema, fields
from sirius_tasks import job

job("mail", attempts=1, payload=Schema.from_dict({name: fields.Raw() for name in %r}))(lambda run: run.payload)
"""
    for name, known in (("older", ["to"]), ("newer", ["to", "cc"])):
        (site.folder / f"{name}.py").write_text(source % (known,))
    prepare(site, IMPORTS="older").worker(concurrency=1)
    site.web(IMPORTS="newer")
    job = site.client().submit("mail", {"to": "a", "cc": "b"})
    assert wait_until(lambda: site.job(job).error)["code"] == "payload_not_accepted"
    site.worker(concurrency=1, IMPORTS="newer")
    job = site.wait(job)
    assert (job.state, job.attempt, job.result) == ("completed", 1, {"to": "a", "cc": "b"})
