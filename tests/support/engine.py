"""What the engine's tests share."""

from pathlib import Path
from uuid import uuid4

from sqlalchemy import text

from sirius_tasks.jobs import cancel_job, enqueue, job_attempts, retry_job
from tests.support import kinds
from tests.support.waiting import wait_until

LEASE = 2


def prepare(site, **settings):
    """A site for the kinds in kinds.py alone, with a short lease."""
    site.set(**{"IMPORTS": kinds.__name__, "LEASE_SECONDS": LEASE, "VALKEY_URL": None, **settings})
    site.sql(kinds.TABLES)
    return site


class Gate:
    """Holds a handler at its `pause` until the test opens it."""

    def __init__(self, site):
        self.path = site.folder / f"gate-{uuid4().hex}"
        self.payload = {"gate": str(self.path)}

    def reached(self, attempt=1):
        """The id of the process that has got there."""
        file = Path(f"{self.path}.reached-{attempt}")
        return int(wait_until(lambda: file.exists() and file.read_text(), interval=0.01))

    def open(self, attempt=None):
        Path(f"{self.path}.open-{attempt}" if attempt else self.path).touch()


def enqueue_many(site, kind, payloads, **options):
    with site.in_process(), site.transaction() as session:
        return [enqueue(session, kind, payload, client="test", **options) for payload in payloads]


def effects(site, job):
    return [what for (what,) in site.sql("SELECT what FROM effects WHERE job = :id ORDER BY n", id=job.id)]


def attempts(site, job):
    with site.transaction() as session:
        return job_attempts(session, job.id)


def cancel(site, job):
    with site.transaction() as session:
        return cancel_job(session, job.id)


def retry(site, job):
    with site.transaction() as session:
        return retry_job(session, job.id)


def count_jobs(site, where="true"):
    with site.engine.connect() as connection:
        return connection.scalar(text(f"SELECT count(*) FROM sirius_tasks.jobs WHERE {where}"))


def wait_for_all(site, timeout=180):
    wait_until(lambda: count_jobs(site, "ended_at IS NULL") == 0, timeout, lambda: site.logs()[-4000:])
