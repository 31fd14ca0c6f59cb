"""job.failed and source.failed, made from the failures on the engine's outbox.

They give an error's code and never its text, which a handler may have filled with its payload.
"""

from collections import Counter
from collections.abc import Sequence

from sqlalchemy.orm import Session

from sirius_tasks.core.text import some
from sirius_tasks.jobs import Failure, Job, chore, find_jobs, take_failures
from sirius_tasks.schemas.webhooks import EventType
from sirius_tasks.webhooks.events import MAX_LISTED, Event, emit, enqueue_delivery, is_wanted, subscribers

# Failures are collected until none has come for QUIET_SECONDS, or the first has waited for LONGEST_SECONDS.
QUIET_SECONDS = 3
LONGEST_SECONDS = 30

# The kinds that read a source, and what each of them fills.
_SYNCS = {"templates.sync": "templates", "nse.ingest": "nse", "advisories.sync": "advisories", "rules.sync": "rules"}


@chore("webhooks.failures", every=5)
def report_failures(session: Session) -> None:
    if not (failures := take_failures(session, quiet=QUIET_SECONDS, longest=LONGEST_SECONDS)):
        return
    for webhook in subscribers(session, EventType.JOB_FAILED):
        if own := [each for each in failures if webhook.project in (None, each.project)]:
            enqueue_delivery(session, webhook, _summed_up(own))
    syncs = [each.id for each in failures if each.kind in _SYNCS]
    if syncs and is_wanted(session, EventType.SOURCE_FAILED):
        _report_sources(session, find_jobs(session, ids=syncs, limit=None))


def _summed_up(failures: Sequence[Failure]) -> Event:
    causes = Counter((each.kind, each.code) for each in failures).most_common(MAX_LISTED)
    projects, first = {each.project for each in failures}, failures[0]
    project = first.project if len(projects) == 1 else None
    data = {
        "count": len(failures),
        "causes": [{"kind": kind, "code": code, "count": count} for (kind, code), count in causes],
        "jobs": [each._asdict() for each in failures[:MAX_LISTED]],
    }
    lines = [f"Kind {kind}: {count:,} with {code}" for (kind, code), count in causes]
    lines.append(f"See: sirius-tasks jobs {f'show {first.id}' if len(failures) == 1 else 'list --state failed'}")
    summary = f"{some(len(failures), 'job')}{f' of {project}' if project else ''} failed."
    return Event(EventType.JOB_FAILED, summary, data, project, lines)


def _report_sources(session: Session, newest_first: Sequence[Job]) -> None:
    latest = {(_SYNCS[job.kind], _source_of(job)): job for job in newest_first[::-1] if not job.payload.get("dry_run")}
    for (fills, source), job in latest.items():
        code = job.error and job.error["code"]
        emit(
            session,
            EventType.SOURCE_FAILED,
            f"The {fills} source {source} could not be synced.",
            {"of": fills, "source": source, "job": job.id, "code": code},
            lines=[f"The error is {code}. See: sirius-tasks jobs show {job.id}"],
        )


def _source_of(job: Job) -> str:
    """The name under which `sources list` and the `status` commands show it."""
    given = next(filter(None, map(job.payload.get, ("name", "url", "urls", "names"))), None)
    if given is None:
        return f"input of {job.client}" if job.has_input else "osv"
    return ", ".join(map(str, given)) if isinstance(given, list) else str(given)
