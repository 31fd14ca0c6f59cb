"""Telling workers that there is something to claim.

A submitter only sends a PostgreSQL notification. That is delivered after its commit and never after a rollback, and
it needs no broker. Each worker listens, and turns what it hears into as few Celery messages as it has use for.
"""

CHANNEL = "sirius_tasks"

# In place of a kind: a concurrency key's turn may have to be given.
TURNS = ""


def wake(kind: str) -> str:
    """SQL that wakes the workers of a kind, which is itself given as SQL."""
    return f"pg_notify('{CHANNEL}', {kind})"
