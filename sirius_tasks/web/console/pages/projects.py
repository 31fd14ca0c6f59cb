"""Projects: each one's latest gate, and one project's trend, scans and policy."""

from datetime import UTC

from flask import Blueprint, render_template, url_for

from sirius_tasks.evidence import services as evidence
from sirius_tasks.schemas.evidence import ScanQuerySchema
from sirius_tasks.schemas.evidence_enums import ScanStatus
from sirius_tasks.web.auth import principal, requires
from sirius_tasks.web.console.charts import Column, stacked_bars
from sirius_tasks.web.console.parameters import parameters
from sirius_tasks.web.session import db

_SCANS = 20

blueprint = Blueprint("projects", __name__)


@blueprint.get("/projects")
@requires("read", project_bound=True)
def index() -> str:
    return render_template("projects.html", projects=evidence.list_projects(db(), principal()))


@blueprint.get("/projects/<path:name>")
@requires("read", project_bound=True)
def show(name: str) -> str:
    session, caller = db(), principal()
    query = parameters(ScanQuerySchema(only=("ref", "gate", "before")))
    refs = evidence.list_refs(session, caller, name)
    policy = evidence.get_policy(session, caller, name).policy
    # The newest scan is mostly a pull request's, which says little about the project.
    featured = query.get("ref", policy.baseline)
    newest = evidence.list_scans(session, caller, project=name, ref=featured, limit=1)
    latest = next(iter(newest if "ref" in query else newest or refs), None)
    if latest and all(scan.ref != latest.ref for scan in refs):
        refs.insert(0, latest)
    ref = latest.ref if latest else featured
    scans = evidence.list_scans(session, caller, project=name, limit=_SCANS + 1, **query)
    return render_template(
        "project.html",
        name=name,
        refs=refs,
        ref=ref,
        latest=latest,
        chart=stacked_bars([_column(scan) for scan in evidence.trend(session, caller, name, ref, limit=40)]),
        scans=scans[:_SCANS],
        more=len(scans) > _SCANS,
        policy=policy,
        changes=evidence.project_changes(session, caller, name, limit=5),
    )


def _column(scan: evidence.ScanSummary) -> Column:
    return Column(
        f"{scan.created_at.astimezone(UTC):%d %b %H:%M}",
        scan.unsuppressed,
        link=url_for("console.scans.show", scan_id=scan.id),
        incomplete=scan.status != ScanStatus.COMPLETE,  # marked, so that its low bar is not mistaken for progress
    )
