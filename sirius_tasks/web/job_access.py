"""Job operations with the caller's permissions checked, shared by the API and the console.

A kind's scope governs submitting, cancelling and retrying. A token sees its own jobs, and all with `read`.
A job belongs to the project that its payload names. A token bound to a project reaches only that project's jobs.
"""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

from sqlalchemy.orm import Session

from sirius_tasks import jobs
from sirius_tasks.core.access import SCOPES, principal_of
from sirius_tasks.core.errors import Forbidden
from sirius_tasks.jobs import Job

ACTING_SCOPES = tuple(scope for scope in SCOPES if scope != "read")
_BEYOND_PROJECTS = ("catalog", "admin")


def submit(session: Session, kind: str, payload: Mapping[str, Any] | None, **options: Any) -> tuple[Job, bool]:
    _require_kind(session, kind, payload or {})
    return jobs.submit(session, kind, payload, client=principal_of(session).name, **options)


def get(session: Session, job_id: UUID) -> Job:
    caller, job = principal_of(session), jobs.get_job(session, job_id)
    _require_project(session, job.payload)
    if job.client != caller.name:
        caller.require("read")
    return job


def find(session: Session, *, client: str | None = None, **filters: Any) -> list[Job]:
    caller = principal_of(session)
    if client not in (None, caller.name):
        caller.require("read")
    whose = client if caller.has("read") else caller.name
    return jobs.find_jobs(session, client=whose, project=caller.project, **filters)


def cancel(session: Session, job_id: UUID) -> Job:
    job = get(session, job_id)
    _require_kind(session, job.kind, job.payload)
    return jobs.cancel_job(session, job_id)


def retry(session: Session, job_id: UUID) -> Job:
    job = get(session, job_id)
    _require_kind(session, job.kind, job.payload)
    return jobs.retry_job(session, job_id)


def _require_kind(session: Session, kind: str, payload: Mapping[str, Any]) -> None:
    caller, scope = principal_of(session), jobs.find_kind(session, kind).scope
    caller.require(scope)
    if caller.project is not None and scope in _BEYOND_PROJECTS:
        raise Forbidden(f"{kind} lies outside any project, and the token {caller.name} is bound to one. Use another.")
    _require_project(session, payload)


def _require_project(session: Session, payload: Mapping[str, Any]) -> None:
    caller = principal_of(session)
    if caller.project not in (None, payload.get("project")):
        raise Forbidden(
            f"The token {caller.name} is bound to the project {caller.project}, which this job's payload does not "
            "name as its project. Use another token."
        )
