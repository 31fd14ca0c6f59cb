"""A user's job kinds, written by the manual of release 0.1.0. That release and today's both run this file unchanged."""

import time

from marshmallow import Schema, fields
from sqlalchemy import text

from sirius_tasks import Defer, PermanentError, Run, job

TABLES = "CREATE TABLE public.shop_log (n serial, job uuid, what text)"


def log(session, job_id, what):
    session.execute(text("INSERT INTO public.shop_log (job, what) VALUES (:job, :what)"), {"job": job_id, "what": what})


def upgraded(run):
    """The test creates this table after the upgrade. Until then, some jobs stay unfinished."""
    return run.session.scalar(text("SELECT to_regclass('public.upgraded') IS NOT NULL"))


class Report(Schema):
    id = fields.Integer(required=True)
    pages = fields.Integer(load_default=3)


@job("shop.render", payload=Report, concurrency_key=lambda report: f"report-{report['id']}")
def render(run: Run):
    for page in range(run.checkpoint.get("page", 0) + 1, run.payload["pages"] + 1):
        while page == 3 and not upgraded(run):
            time.sleep(0.1)
        log(run.session, run.id, f"page {page}")
        run.commit(checkpoint={"page": page})
        run.progress(page, run.payload["pages"])
    return {"pages": run.payload["pages"]}


@job(
    "shop.read",
    on_submit=lambda session, job: log(session, job.id, "submitted"),
    on_end=lambda session, job: log(session, job.id, job.state),
)
def read(run: Run):
    return {file.name: file.read_text() for file in run.input.iterdir()} if run.input else run.payload


@job("shop.charge", attempts=2, queue="billing")
def charge(run: Run):
    if upgraded(run):
        return {"receipt": (run.input / "receipt.txt").read_text()}
    if run.attempt == 1:
        raise RuntimeError("The bank does not answer.")
    raise PermanentError("The card was declined.", code="declined")


@job("shop.later")
def later(run: Run):
    raise Defer(6 * 3600, "The warehouse is closed.")


@job("shop.tidy", every=24 * 3600)
def tidy(run: Run):
    return {}
