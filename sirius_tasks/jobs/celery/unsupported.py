"""What to tell a Celery user who tries something that does not carry over. docs/celery.md has the whole list."""

from sirius_tasks.core.errors import Refused


class Unsupported(Refused):
    code = "unsupported"


CANVAS = (
    "Jobs cannot be part of a chain, group or chord, or have links. Use dependencies: "
    "enqueue(session, kind, payload, client=..., after=[jobs]), and read their results with run.results()."
)
RATE_LIMIT = "A rate limit holds across all workers, so it is part of the kind: @job(..., rate=Rate(10, per=1))."
STAMPS = "Jobs have no stamps. Cancel by filter instead: sirius-tasks jobs cancel --kind KIND"
PURGE = "Waiting jobs are in PostgreSQL, not in the broker. Use: sirius-tasks jobs cancel --kind KIND --state queued"
MANY = "For one job for each payload, use: enqueue_many(session, kind, payloads, client=...)"
EAGER = "To run a job in a test, use: sirius_tasks.testing.perform(session, kind, payload)"
RETRY = "To be tried again, raise any exception. To wait without using an attempt, raise Defer(seconds)."
UPDATE_STATE = "Report progress with run.progress(done, total, note)."
ON_COMMIT = "To add a job exactly if your transaction commits, use: enqueue(connection, kind, payload, client=...)"
POSITIONAL = "A job's payload is a JSON object, so it takes keyword arguments only. Its handler reads run.payload."
PLAIN_TASK = "This app runs only job kinds. Define one with @sirius_tasks.job(name), or keep the task in your own app."
WAITING = "A job must not wait for another, which may need its process. Use after=[jobs] and run.results()."

_TIMEOUT = "A kind has one limit for each attempt: @job(..., timeout=seconds)."
_ROUTING = "A job goes to its kind's queue: @job(..., queue=name)."

# Options of apply_async and send_task.
CALL_OPTIONS = {
    **dict.fromkeys(("chain", "chord", "group_id", "link", "link_error"), CANVAS),
    "task_id": "A job's id is made when it is stored. To make a call safe to repeat, pass key=.",
    **dict.fromkeys(("time_limit", "soft_time_limit"), _TIMEOUT),
    **dict.fromkeys(("queue", "exchange", "routing_key"), _ROUTING),
    "shadow": "A job is shown under its kind's name.",
}

# Options of Celery's @app.task.
TASK_OPTIONS = {
    "bind": "A handler always gets a Run, with id, attempt and progress().",
    "base": "For what follows a job's submission or end, use on_submit= and on_end=.",
    "max_retries": "Use attempts=, which also counts the first.",
    **dict.fromkeys(
        ("autoretry_for", "dont_autoretry_for", "throws"), "Any exception but PermanentError is tried again."
    ),
    **dict.fromkeys(
        ("default_retry_delay", "retry_backoff", "retry_backoff_max", "retry_jitter"),
        "Use backoff=Backoff(seconds, max=seconds).",
    ),
    "rate_limit": RATE_LIMIT,
    **dict.fromkeys(("time_limit", "soft_time_limit"), _TIMEOUT),
    "expires": "Use deadline=.",
    **dict.fromkeys(("acks_late", "reject_on_worker_lost"), "A job whose worker dies always runs again."),
    **dict.fromkeys(("ignore_result", "track_started"), "A job's state and result are always stored."),
}
