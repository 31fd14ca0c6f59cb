"""The job kinds of the evidence family."""

from typing import Any

from sirius_tasks.evidence.findings.counts import tally_of
from sirius_tasks.evidence.publishing.binding import bind_sealed_result
from sirius_tasks.evidence.publishing.cleanup import CLEANUP_KIND, acknowledge_or_schedule_cleanup, clean_up
from sirius_tasks.evidence.publishing.publication import persist
from sirius_tasks.evidence.publishing.submission import close_scan, open_scan
from sirius_tasks.jobs import Run, job
from sirius_tasks.schemas.evidence import CleanupSchema, ScanRequestSchema


@job(
    "evidence.publish",
    payload=ScanRequestSchema,
    queue="evidence",
    scope="scan",
    attempts=6,
    timeout=3600,
    on_submit=open_scan,
    on_end=close_scan,
)
def publish_evidence(run: Run) -> dict[str, Any]:
    if not run.checkpoint.get("scanner_persisted"):
        persist(run, bind_sealed_result(run))
    scan = acknowledge_or_schedule_cleanup(run)
    return {"scan": str(scan.id), "status": scan.status, "findings": tally_of(scan).total(), "gate": scan.gate}


@job(CLEANUP_KIND, payload=CleanupSchema, queue="evidence", scope="admin", attempts=None, deadline=None, timeout=60)
def clean_up_result(run: Run) -> dict[str, str]:
    return {"outcome": clean_up(run.session, run.payload["scan"])}
