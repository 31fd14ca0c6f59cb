"""`jobs`: submitting and following jobs of any kind."""

import json
import re
import sys
import time
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from uuid import UUID

import typer

from sirius_tasks.cli import job_kinds, waiting
from sirius_tasks.cli.commands import add_group
from sirius_tasks.cli.connection import connect
from sirius_tasks.cli.input_files import read_limited
from sirius_tasks.cli.output import ago, details, emit, json_mode, note, say, table
from sirius_tasks.cli.waiting import Key, NoWait
from sirius_tasks.core.text import some
from sirius_tasks.schemas.job_state import JobState

if TYPE_CHECKING:
    from sirius_tasks.client import RemoteJob

JobId = Annotated[str, typer.Argument(metavar="JOB", help="The job's id, or Celery's.")]
OneJob = Annotated[
    str | None, typer.Argument(metavar="[JOB]", help="The job's id, or Celery's. Without it, give filters.")
]

Kinds = Annotated[list[str] | None, typer.Option(help="Only this kind. Repeatable.")]
States = Annotated[list[str] | None, typer.Option(help="Only this state. Repeatable.")]
OfClient = Annotated[str | None, typer.Option(help="Only this client's jobs.")]
Since = Annotated[str | None, typer.Option(help="Only jobs submitted or ended since then: 2h, or 2030-01-31T08:00Z.")]
WithError = Annotated[str | None, typer.Option(help="Only this error code, or errors whose detail holds this text.")]
WithKey = Annotated[str | None, typer.Option(help="Only this idempotency key, or the batch with this key.")]
Unretried = Annotated[bool, typer.Option("--unretried", help="Only failed or cancelled jobs without a successor.")]
AtMost = Annotated[int | None, typer.Option(min=1, help="Only the newest so many.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Count the jobs that match, and change nothing.")]

_PAGE = 1000
_TABLE_ROWS = 50
_PAYLOAD_FILE_BYTES = 4 << 20  # indentation and UTF-16 make a file larger than its payload


def register(app: typer.Typer) -> None:
    commands: dict[str, Any] = {
        "submit": submit,
        "list": list_jobs,
        "show": show,
        "wait": wait,
        "cancel": cancel,
        "retry": retry,
    }
    about = "Submit, follow, cancel and retry jobs, and pause their kinds."
    add_group(app, "jobs", about, **commands, **job_kinds.COMMANDS)


def submit(
    kind: str,
    payload: Annotated[str, typer.Argument(help="JSON, @FILE, or - for stdin.")] = "{}",
    input: Annotated[list[Path] | None, typer.Option(help="A file or folder to send along. Repeatable.")] = None,
    priority: Annotated[int, typer.Option(help="Within a kind, higher runs first.")] = 0,
    run_at: Annotated[str | None, typer.Option(help="Not before this time, as in 2030-01-31T08:00Z.")] = None,
    concurrency_key: Annotated[str | None, typer.Option(help="Jobs that share it run one at a time.")] = None,
    delay: Annotated[float | None, typer.Option(min=0, help="Not before this many seconds from now.")] = None,
    after: Annotated[list[UUID] | None, typer.Option(help="Not before this job has completed. Repeatable.")] = None,
    on_failure: Annotated[
        str | None, typer.Option(help="If one of those fails: wait (default), run or cancel.")
    ] = None,
    key: Key = None,
    no_wait: NoWait = False,
) -> None:
    """Submit a job and wait for its end."""
    document, start = _read_payload(payload), _read_time(run_at, "--run-at")
    files = input[0] if input and len(input) == 1 else input or None
    job = connect().submit(
        kind,
        document,
        key=key,
        input=files,
        priority=priority,
        run_at=start,
        delay=delay,
        concurrency_key=concurrency_key,
        after=after,
        on_failure=on_failure,
    )
    _follow(job, no_wait)


def list_jobs(
    kind: Kinds = None,
    state: States = None,
    client: OfClient = None,
    since: Since = None,
    error: WithError = None,
    key: WithKey = None,
    unretried: Unretried = False,
    limit: Annotated[int | None, typer.Option(min=1, help="By default 50 in a table, and all with --json.")] = None,
) -> None:
    """List jobs, newest first."""
    filters = _filters(kind, state, client, since, error, key, unretried)
    wanted = limit or (sys.maxsize if json_mode() else _TABLE_ROWS)
    jobs: list[dict[str, Any]] = []
    while len(jobs) < wanted:
        size, before = min(_PAGE, wanted - len(jobs)), jobs[-1]["id"] if jobs else None
        jobs += (page := connect().get("/v1/jobs", **filters, before=before, limit=size))
        if len(page) < size:
            break

    def show_table() -> None:
        table(jobs, "id", "kind", "state", "attempt", "client", empty="No jobs.", created=_age, note=_remark)
        if len(jobs) == wanted and not limit:
            note(f"These are the newest {wanted}. See more with --limit.")

    emit(jobs, show_table)


def show(job_id: JobId) -> None:
    """Show a job with its attempts, its first dependencies, and why it waits."""
    job = connect().job(job_id)
    attempts = connect().get(f"/v1/jobs/{job.id}/attempts")
    dependencies = connect().get(f"/v1/jobs/{job.id}/dependencies", limit=_TABLE_ROWS)

    def show_all() -> None:
        _describe(job)
        if dependencies:
            say()
            table(dependencies, "kind", "state", dependency=lambda each: each["id"])
        if attempts:
            say()
            table(attempts, "number", "worker", "outcome", started=lambda each: ago(each["started_at"]), error=_error)
        if failed := [each for each in attempts if each["traceback"] or each["log"]]:
            _show_failure(failed[-1])

    emit({**job, "attempts": attempts, "dependencies": dependencies}, show_all)


def wait(
    job_id: JobId,
    timeout: Annotated[float | None, typer.Option(min=0, help="Exit with 3 after this many seconds.")] = None,
) -> None:
    """Wait for a job's end. A Celery task is followed through its retries."""
    began = time.monotonic()
    job = waiting.wait(connect().job(job_id), timeout)
    while waiting.was_handed_on(job) and (later := connect().job(job["task_id"])).id != job.id:
        job = waiting.wait(later, timeout and max(0, timeout - (time.monotonic() - began)))
    if job.state != JobState.COMPLETED or waiting.was_handed_on(job):
        waiting.fail(job, document=job)
    emit(job, lambda: _describe(job))


def cancel(
    job_id: OneJob = None,
    kind: Kinds = None,
    state: States = None,
    client: OfClient = None,
    since: Since = None,
    error: WithError = None,
    key: WithKey = None,
    unretried: Unretried = False,
    limit: AtMost = None,
    dry_run: DryRun = False,
) -> None:
    """Cancel a job, or all unfinished ones that match. A running job is `cancelling` until its worker stops it."""
    filters = _filters(kind, state, client, since, error, key, unretried)
    if job_id is None:
        _report(connect().cancel_jobs(dry_run=dry_run, limit=limit, **filters), "cancel", "Cancelled", dry_run)
        return
    _refuse_beside_id(filters, limit, dry_run)
    job = connect().job(job_id).cancel()
    emit(job, lambda: say(f"The job {job.id} is {job.state}. {job.irreversible or ''}".strip()))


def retry(
    job_id: OneJob = None,
    kind: Kinds = None,
    state: States = None,
    client: OfClient = None,
    since: Since = None,
    error: WithError = None,
    key: WithKey = None,
    unretried: Unretried = False,
    limit: AtMost = None,
    dry_run: DryRun = False,
    no_wait: NoWait = False,
) -> None:
    """Retry a failed or cancelled job as a new job, and wait for its end.

    With filters it retries all failed jobs that match and have no successor, and does not wait.
    """
    filters = _filters(kind, state, client, since, error, key, unretried)
    if job_id is None:
        _report(connect().retry_jobs(dry_run=dry_run, limit=limit, **filters), "retry", "Retried", dry_run)
        return
    _refuse_beside_id(filters, limit, dry_run)
    _follow(connect().job(job_id).retry(), no_wait)


def _filters(
    kind: list[str] | None,
    state: list[str] | None,
    client: str | None,
    since: str | None,
    error: str | None,
    key: str | None,
    unretried: bool,
) -> dict[str, Any]:
    # The server reads a span such as 2h. A time without a zone means this machine's, which only we know.
    if since and re.match(r"\d{4}-", since) and (moment := _read_time(since, "--since")):
        since = moment.isoformat()
    given = {"kind": kind, "state": state, "client": client, "since": since, "error": error, "key": key}
    return {name: value for name, value in (given | {"unretried": unretried or None}).items() if value is not None}


def _refuse_beside_id(filters: dict[str, Any], limit: int | None, dry_run: bool) -> None:
    if filters or limit or dry_run:
        raise typer.BadParameter("filters, --limit and --dry-run are for many jobs. Leave them out, or the job's id.")


def _report(result: dict[str, Any], verb: str, past: str, dry_run: bool) -> None:
    def show_counts() -> None:
        say(
            f"Would {verb} {some(result['matched'], 'job')}."
            if dry_run
            else f"{past} {some(result['changed'], 'job')}."
        )
        details({f"  {kind}": f"{count:,}" for kind, count in result["kinds"].items()})
        if result["skipped"]:
            note(f"Skipped {some(result['skipped'], 'job')}:")
            for each in result["skipped_examples"]:
                note(f"  {each['id']}: {each['detail']}")

    emit({**result, "dry_run": dry_run}, show_counts)


def _follow(job: "RemoteJob", no_wait: bool) -> None:
    waiting.finish(job, no_wait, document=job)
    emit(job, lambda: _describe(job))


def _show_failure(attempt: dict[str, Any]) -> None:
    for title, text in (("Last log lines", attempt["log"]), ("Traceback", attempt["traceback"])):
        if text:
            say(f"\n{title} of attempt {attempt['number']}:")
            for line in text.splitlines():
                say(f"  {line}")


def _describe(job: "RemoteJob") -> None:
    progress = job.progress or {}
    amount = "/".join(str(progress[name]) for name in ("done", "total") if progress.get(name) is not None)
    details(
        {
            "Job": job.id,
            "Kind": job.kind,
            "Task": job.get("task_id") and f"{job['task_id']}, in the queue {job['queue']} of {job['app']}",
            "State": job.state,
            "Waiting": job.waiting and job.waiting["detail"],
            "Client": job["client"],
            "Attempt": job.attempt or None,
            "Retry of": job["retry_of"],
            "Retried as": job["successor"],
            "Created": _age(job),
            "Due": ago(job["run_at"]) if job.state == JobState.QUEUED else None,
            "Ended": ago(job["ended_at"]),
            "Cancelled by": job.get("cancelled_by"),
            "Irreversible": job.irreversible,
            "Progress": None if job.ended else f"{amount} {progress.get('note') or ''}".strip(),
            "Error": _error(job),
            "Result": job.result,
        }
    )


def _remark(job: dict[str, Any]) -> str:
    if job["waiting"]:
        return f"waits: {job['waiting']['reason']}"
    if job["successor"]:
        return f"retried as {job['successor']}"
    if job.get("task_id") and job["result"]:
        return str(job["result"].get("note", ""))[:60]
    return job["error"]["code"] if job["error"] and job["state"] == JobState.FAILED else ""


def _age(job: dict[str, Any]) -> str:
    return ago(job["created_at"])


def _error(record: dict[str, Any]) -> str:
    return "{detail} ({code})".format_map(record["error"]) if record["error"] else ""


def _read_payload(argument: str) -> Any:
    from sirius_tasks.core.errors import Refused

    source: str | bytes = argument
    name, rule = "payload", "a payload may have 64 KiB of JSON. Send large data with --input."
    if argument == "-":
        source = read_limited(None, _PAYLOAD_FILE_BYTES, rule)
    elif argument.startswith("@"):
        source = read_limited(Path(name := argument[1:]), _PAYLOAD_FILE_BYTES, rule)
    try:
        return json.loads(source)
    except (ValueError, RecursionError) as error:
        raise Refused(f"""{name}: not valid JSON: {error}. Give an object such as '{{"id": 7}}'.""") from None


def _read_time(argument: str | None, option: str) -> datetime | None:
    try:
        return None if argument is None else datetime.fromisoformat(argument).astimezone()
    except (ValueError, OverflowError):
        raise typer.BadParameter("give a time such as 2030-01-31T08:00Z.", param_hint=option) from None
