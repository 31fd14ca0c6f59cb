"""`jobs`: submitting and following jobs of any kind."""

import json
import sys
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from uuid import UUID

import typer

from sirius_tasks.cli import waiting
from sirius_tasks.cli.commands import add_group
from sirius_tasks.cli.connection import connect
from sirius_tasks.cli.input_files import read_limited
from sirius_tasks.cli.output import ago, details, emit, json_mode, note, say, table
from sirius_tasks.cli.waiting import Key, NoWait
from sirius_tasks.schemas.jobs import JobState

if TYPE_CHECKING:
    from sirius_tasks.client import RemoteJob

JobId = Annotated[UUID, typer.Argument(metavar="JOB", help="The job's id.")]

_PAGE = 1000
_TABLE_ROWS = 50
_PAYLOAD_FILE_BYTES = 4 << 20  # indentation and UTF-16 make a file larger than its payload


def register(app: typer.Typer) -> None:
    about = "Submit, follow, cancel and retry jobs."
    add_group(app, "jobs", about, submit=submit, list=list_jobs, show=show, wait=wait, cancel=cancel, retry=retry)


def submit(
    kind: str,
    payload: Annotated[str, typer.Argument(help="JSON, @FILE, or - for stdin.")] = "{}",
    input: Annotated[list[Path] | None, typer.Option(help="A file or folder to send along. Repeatable.")] = None,
    priority: Annotated[int, typer.Option(help="Within a kind, higher runs first.")] = 0,
    run_at: Annotated[str | None, typer.Option(help="Not before this time, as in 2030-01-31T08:00Z.")] = None,
    concurrency_key: Annotated[str | None, typer.Option(help="Jobs that share it run one at a time.")] = None,
    key: Key = None,
    no_wait: NoWait = False,
) -> None:
    """Submit a job and wait for its end."""
    document, start = _read_payload(payload), _read_time(run_at)
    files = input[0] if input and len(input) == 1 else input or None
    job = connect().submit(
        kind, document, key=key, input=files, priority=priority, run_at=start, concurrency_key=concurrency_key
    )
    _follow(job, no_wait)


def list_jobs(
    kind: Annotated[list[str] | None, typer.Option(help="Only this kind. Repeatable.")] = None,
    state: Annotated[list[str] | None, typer.Option(help="Only this state. Repeatable.")] = None,
    client: Annotated[str | None, typer.Option(help="Only this client's jobs.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="By default 50 in a table, and all with --json.")] = None,
) -> None:
    """List jobs, newest first."""
    wanted = limit or (sys.maxsize if json_mode() else _TABLE_ROWS)
    jobs: list[dict[str, Any]] = []
    while len(jobs) < wanted:
        size, before = min(_PAGE, wanted - len(jobs)), jobs[-1]["id"] if jobs else None
        jobs += (page := connect().get("/v1/jobs", kind=kind, state=state, client=client, before=before, limit=size))
        if len(page) < size:
            break

    def show_table() -> None:
        table(jobs, "id", "kind", "state", "attempt", "client", empty="No jobs.", created=_age)
        if len(jobs) == wanted and not limit:
            note(f"These are the newest {wanted}. See more with --limit.")

    emit(jobs, show_table)


def show(job_id: JobId) -> None:
    """Show a job with its attempts."""
    job = connect().job(job_id)
    attempts = connect().get(f"/v1/jobs/{job_id}/attempts")

    def show_all() -> None:
        _describe(job)
        if attempts:
            say()
            table(attempts, "number", "worker", "outcome", started=lambda each: ago(each["started_at"]), error=_error)

    emit({**job, "attempts": attempts}, show_all)


def wait(
    job_id: JobId,
    timeout: Annotated[float | None, typer.Option(min=0, help="Exit with 3 after this many seconds.")] = None,
) -> None:
    """Wait for a job's end."""
    job = waiting.wait(connect().job(job_id), timeout)
    if job.state != JobState.COMPLETED:
        waiting.fail(job, document=job)
    emit(job, lambda: _describe(job))


def cancel(job_id: JobId) -> None:
    """Cancel a job. One that is running is `cancelling` until its worker has stopped it."""
    job = connect().job(job_id).cancel()
    emit(job, lambda: say(f"The job {job.id} is {job.state}."))


def retry(job_id: JobId, no_wait: NoWait = False) -> None:
    """Retry a failed or cancelled job as a new job, and wait for its end."""
    _follow(connect().job(job_id).retry(), no_wait)


def _follow(job: "RemoteJob", no_wait: bool) -> None:
    waiting.finish(job, no_wait, document=job)
    emit(job, lambda: _describe(job))


def _describe(job: "RemoteJob") -> None:
    progress = job.progress or {}
    amount = "/".join(str(progress[name]) for name in ("done", "total") if progress.get(name) is not None)
    details(
        {
            "Job": job.id,
            "Kind": job.kind,
            "State": job.state,
            "Client": job["client"],
            "Attempt": job.attempt or None,
            "Retry of": job["retry_of"],
            "Created": _age(job),
            "Due": ago(job["run_at"]) if job.state == JobState.QUEUED else None,
            "Ended": ago(job["ended_at"]),
            "Progress": None if job.ended else f"{amount} {progress.get('note') or ''}".strip(),
            "Error": _error(job),
            "Result": job.result,
        }
    )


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


def _read_time(argument: str | None) -> datetime | None:
    try:
        return None if argument is None else datetime.fromisoformat(argument).astimezone()
    except (ValueError, OverflowError):
        raise typer.BadParameter("give a time such as 2030-01-31T08:00Z.", param_hint="--run-at") from None
