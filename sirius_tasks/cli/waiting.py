"""Waiting for a job, and turning its end into an exit code."""

import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from sirius_tasks.cli.output import ExitCode, console, emit, json_mode, note, say
from sirius_tasks.core.text import printable
from sirius_tasks.schemas.job_state import JobState

if TYPE_CHECKING:
    from sirius_tasks.client import RemoteJob

Key = Annotated[str | None, typer.Option("--key", help="Idempotency key: the same command again is the same job.")]
NoWait = Annotated[bool, typer.Option("--no-wait", help="Return once the job is accepted.")]

_QUIET_SECONDS = 15


def finish(job: "RemoteJob", no_wait: bool = False, document: Mapping[str, Any] | None = None) -> "RemoteJob":
    """Returns the job once it has completed. Otherwise it ends the command, with `document` or {"job": job} as its
    JSON: with exit code 0 after --no-wait, and as `fail` does where the job failed or was cancelled.
    """
    if no_wait:
        emit(document or {"job": job}, lambda: say(f"Accepted. Follow it with: sirius-tasks jobs wait {job.id}"))
        raise typer.Exit(ExitCode.DONE)
    if wait(job).state != JobState.COMPLETED:
        fail(job, document)
    return job


def wait(job: "RemoteJob", timeout: float | None = None) -> "RemoteJob":
    """Waits for the job's end, whichever it is, with a progress bar on a terminal. After `timeout` it has not ended."""
    try:
        with suppress(TimeoutError):
            if sys.stderr.isatty() and not json_mode():
                _wait_with_bar(job, timeout)
            else:
                _wait_quietly(job, timeout)
    except BaseException:
        note(f"The job goes on. Follow it with: sirius-tasks jobs wait {job.id}")
        raise
    return job


def was_handed_on(job: "RemoteJob") -> bool:
    """Whether it is a Celery task's job that completed without a success: it was retried, replaced or ignored."""
    return bool(job.get("task_id")) and job.state == JobState.COMPLETED and job.result["state"] != "SUCCESS"


def fail(job: "RemoteJob", document: Mapping[str, Any] | None = None) -> NoReturn:
    """Ends the command for a job that did not complete: exit code 2 for bad input, 3 while it is pending, else 4."""
    error = job.error or {}
    if not job.ended:
        code, detail = "pending", f"The job is still {job.state}. Follow it with: sirius-tasks jobs wait {job.id}"
        exit_code = ExitCode.INCOMPLETE
    elif was_handed_on(job):
        code, exit_code = "pending", ExitCode.INCOMPLETE
        detail = "The task was ignored, or replaced by a workflow whose last step has no job yet. It has no result."
    elif job.state == JobState.CANCELLED:
        code, detail, exit_code = "cancelled", f"The job {job.id} was cancelled.", ExitCode.FAILED
        detail += f" {job.irreversible}" if job.irreversible else ""
    elif error.get("refused"):
        code, detail, exit_code = error["code"], error["detail"], ExitCode.REFUSED
    else:
        code, exit_code = error["code"], ExitCode.FAILED
        detail = f"The job failed: {error['detail'].rstrip('.')}. See: sirius-tasks jobs show {job.id}"
    emit({**(document or {"job": job}), "code": code, "detail": detail})
    note(f"Error: {detail}" if job.ended else detail)
    raise typer.Exit(exit_code)


def _activity(job: "RemoteJob") -> str:
    if job.state == JobState.QUEUED:
        return f"waiting: {job.waiting['detail']}" if job.waiting else "waiting"
    return str((job.progress or {}).get("note") or job.state)


def _wait_quietly(job: "RemoteJob", timeout: float | None) -> None:
    """Waits for the job.

    If that takes a while it prints one line, so that a missing worker is no silent hang in a log.
    """
    if timeout is None or timeout > _QUIET_SECONDS:
        with suppress(TimeoutError):
            job.wait(_QUIET_SECONDS)
            return
        note(f"Job {job.id}: {_activity(job)}")
        timeout = timeout and timeout - _QUIET_SECONDS
    job.wait(timeout)


def _wait_with_bar(job: "RemoteJob", timeout: float | None) -> None:
    from rich import progress

    label = progress.TextColumn("{task.description}", markup=False)
    columns = (progress.SpinnerColumn(), label, progress.BarColumn(), progress.TaskProgressColumn())
    with progress.Progress(*columns, progress.TimeElapsedColumn(), console=console(stderr=True), transient=True) as bar:
        task = bar.add_task(printable(job.kind), total=None)

        def draw(job: "RemoteJob") -> None:
            done = job.progress or {}
            text = printable(" ".join(f"{job.kind}: {_activity(job)}".split()))[:70]
            bar.update(task, description=text, completed=done.get("done"), total=done.get("total"))

        job.wait(timeout, watch=draw)
