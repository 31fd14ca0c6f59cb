"""Job operations with the caller's permissions checked, shared by the API and the console.

A kind's scope governs submitting, cancelling and retrying. A token sees its own jobs, and all with `read`.
A job belongs to the project that its payload names. What is bound to a project reaches only that project's jobs.
"""

import re
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any
from uuid import UUID

from sqlalchemy.orm import Session

from sirius_tasks import jobs
from sirius_tasks.core.access import SCOPES, principal_of
from sirius_tasks.core.errors import Refused
from sirius_tasks.jobs import Job
from sirius_tasks.jobs.states import Lane
from sirius_tasks.jobs.store.control import bulk, cancels
from sirius_tasks.jobs.store.reading.search import Filters
from sirius_tasks.jobs.store.waiting.reasons import Waiting
from sirius_tasks.schemas.refs import plain_ref

ACTING_SCOPES = tuple(scope for scope in SCOPES if scope not in ("read", "request"))
_BEYOND_PROJECTS = ("catalog", "admin")
_JOB_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
HOOK_WAIT_SECONDS = 1.0  # for a worker to run the on_end hook of a cancelled job, so that the answer is `cancelled`


def submit(session: Session, kind: str, payload: Mapping[str, Any] | None, **options: Any) -> tuple[Job, bool]:
    scope = jobs.find_kind_or_task(session, kind).scope
    principal_of(session).require(scope, project=_project_for(scope, payload or {}))
    return jobs.submit(session, kind, payload, client=principal_of(session).name, **options)


def submit_many(
    session: Session, kind: str, payloads: Sequence[Mapping[str, Any]], **options: Any
) -> tuple[list[Job], bool]:
    principal_of(session).require(scope := jobs.find_kind(session, kind).scope)
    for payload in payloads:
        principal_of(session).require(scope, project=_project_for(scope, payload))
    return jobs.submit_many(session, kind, payloads, client=principal_of(session).name, **options)


def get(session: Session, job_id: UUID) -> Job:
    caller, job = principal_of(session), jobs.get_job(session, job_id)
    caller.require(*(SCOPES if job.client == caller.name else ["read"]), project=_project_of(job.payload))
    return job


def may_act(session: Session, job: Job) -> bool:
    """Whether the caller may cancel or retry this job."""
    try:
        _require_to_act(session, job)
    except Refused:
        return False
    return True


def kinds_to_act_on(session: Session) -> list[str]:
    """The kinds whose jobs the caller may cancel or retry, in some project at least."""
    caller = principal_of(session)
    return [
        kind.name
        for kind in jobs.list_kinds(session)
        if (caller.has(kind.scope, project=None) if kind.scope in _BEYOND_PROJECTS else caller.has(kind.scope))
    ]


def dependencies(session: Session, job_id: UUID, skip: int = 0) -> Iterator[Job]:
    """The job's dependencies that the caller may see."""
    if principal_of(session).has("read", project=None):
        return jobs.job_dependencies(session, job_id, skip)
    return islice((job for job in jobs.job_dependencies(session, job_id) if _may_see(session, job)), skip, None)


def why_waiting(session: Session, found: Sequence[Job]) -> dict[UUID, Waiting]:
    """Why each job waits, without naming a job that the caller may not see."""
    return {
        job_id: replace(why, job=None, detail=_masked(session, why.detail))
        if why.job and _is_hidden(session, why.job)
        else why
        for job_id, why in jobs.why_waiting(session, found).items()
    }


def screened(session: Session, job: Job) -> Job:
    """The job, naming no dependency that the caller may not see as the cause of its error or its cancel."""
    if job.error and job.error["code"] in ("dependency_failed", "deadline_exceeded"):
        job = replace(job, error={**job.error, "detail": _masked(session, job.error["detail"])})
    return replace(job, cancelled_by=_masked(session, job.cancelled_by)) if job.cancelled_by else job


def find(session: Session, *, limit: int = 100, **filters: Any) -> list[Job]:
    return jobs.find_jobs(session, limit=limit, **_visible(session, filters))


def cancel(session: Session, job_id: UUID) -> Job:
    job = get(session, job_id)
    _require_to_act(session, job)
    job = jobs.cancel_job(session, job_id, run_hook=cancels.server_runs_hook(session, job.kind))
    give_up = time.monotonic() + HOOK_WAIT_SECONDS
    while job.lane is Lane.ENDING and time.monotonic() < give_up:
        session.commit()
        time.sleep(HOOK_WAIT_SECONDS / 20)
        job = jobs.get_job(session, job_id)
    return job


def retry(session: Session, job_id: UUID) -> Job:
    _require_to_act(session, get(session, job_id))
    return jobs.retry_job(session, job_id)


def retry_all(session: Session, *, dry_run: bool, limit: int | None = None, **filters: Any) -> bulk.Selection:
    selection = _permitted(session, bulk.select_to_retry(session, _narrowing(session, filters), limit))
    if not dry_run:
        bulk.retry_all(session, selection)
    return selection


def cancel_all(session: Session, *, dry_run: bool, limit: int | None = None, **filters: Any) -> bulk.Selection:
    selection = _permitted(session, bulk.select_to_cancel(session, _narrowing(session, filters), limit))
    if not dry_run:
        bulk.cancel_all(session, selection)
    return selection


def _may_see(session: Session, job: Job) -> bool:
    caller = principal_of(session)
    return caller.has(*(SCOPES if job.client == caller.name else ["read"]), project=_project_of(job.payload))


def _masked(session: Session, text: str) -> str:
    return _JOB_ID.sub(lambda id: "(hidden)" if _is_hidden(session, UUID(id[0])) else id[0], text)


def _is_hidden(session: Session, job_id: UUID) -> bool:
    if principal_of(session).has("read", project=None):
        return False
    return not any(_may_see(session, job) for job in jobs.find_jobs(session, ids=[job_id]))


def _narrowing(session: Session, filters: dict[str, Any]) -> Filters:
    if not any(filters.values()):
        raise Refused(
            "That would take every job. Give a job's id, or a filter: kind, state, client, since, error, key or "
            "unretried.",
            code="empty_filter",
        )
    for kind in filters.get("kinds", ()):
        jobs.find_kind_or_task(session, kind)  # in an incident, a misspelt kind must not look like nothing to do
    return _visible(session, filters)


def _permitted(session: Session, selection: bulk.Selection) -> bulk.Selection:
    """Refuses a kind that the caller may not act on anywhere, and leaves out jobs of other projects and refs."""
    caller, scopes = (
        principal_of(session),
        {kind: jobs.find_kind_or_task(session, kind).scope for kind in selection.kinds},
    )
    for scope in scopes.values():
        caller.require(scope, **({"project": None} if scope in _BEYOND_PROJECTS else {}))
    if all(caller.has(scope, project=None, ref=None) for scope in scopes.values()):
        return selection
    allowed = [
        (job.id, job.kind)
        for start in range(0, len(selection.ids), bulk.BATCH)
        for job in jobs.find_jobs(session, ids=selection.ids[start : start + bulk.BATCH], limit=None)
        if caller.has(scopes[job.kind], **_place_of(job, scopes[job.kind]))
    ]
    return bulk.Selection([job_id for job_id, _ in allowed], dict(sorted(Counter(kind for _, kind in allowed).items())))


def _visible(session: Session, filters: Any) -> Filters:
    caller, client = principal_of(session), filters.get("client")
    if client not in (None, caller.name):
        caller.require("read")
    visible: Filters = filters | {"projects": caller.projects("read")}
    if not caller.has("read"):
        visible |= {"client": caller.name, "projects": caller.projects(*SCOPES)}
    return visible


def _require_to_act(session: Session, job: Job) -> None:
    scope = jobs.find_kind_or_task(session, job.kind).scope
    principal_of(session).require(scope, **_place_of(job, scope))


def _place_of(job: Job, scope: str) -> dict[str, str | None]:
    """The project in which the caller needs the scope and, for a scan, the ref."""
    place = {"project": _project_for(scope, job.payload)}
    if job.kind == "evidence.publish":
        ref = job.payload.get("ref")
        place["ref"] = ref and plain_ref(ref)
    return place


def _project_for(scope: str, payload: Mapping[str, Any]) -> str | None:
    """The project in which the caller needs the scope."""
    return None if scope in _BEYOND_PROJECTS else _project_of(payload)


def _project_of(payload: Mapping[str, Any]) -> str | None:
    project = payload.get("project")
    return project if isinstance(project, str) else None
