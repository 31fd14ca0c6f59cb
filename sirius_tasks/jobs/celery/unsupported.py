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
