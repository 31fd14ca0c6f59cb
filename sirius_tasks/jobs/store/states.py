"""The states of a job, and the one table of moves between them."""

TRANSITIONS: dict[str, tuple[str, ...]] = {
    "queued": ("leased", "cancelling", "cancelled", "failed"),
    "leased": ("running", "queued", "cancelling", "cancelled"),
    "running": ("completed", "failed", "queued", "cancelling"),
    "cancelling": ("cancelled",),
    "completed": (),
    "failed": (),
    "cancelled": (),
}
STATES = tuple(TRANSITIONS)
ENDED = tuple(state for state, onward in TRANSITIONS.items() if not onward)
ACTIVE = tuple(state for state in STATES if state not in ENDED)

# A lane says in which index a job is found, so that a claim never steps over a job that it cannot take:
#   ready    due now                      owned    held by a worker under a lease
#   later    waiting for its time         ending   cancelled, and waiting for a worker that has its end hook
#   blocked  waiting for its key's turn   an ended job's lane is its state
LANES: dict[str, tuple[str, ...]] = {
    "queued": ("ready", "later", "blocked"),
    "leased": ("owned",),
    "running": ("owned",),
    "cancelling": ("owned", "ending"),
    **{state: (state,) for state in ENDED},
}


def may_become(target: str) -> str:
    """SQL that is true of a job which the table allows to move to `target`."""
    sources = ", ".join(f"'{state}'" for state, onward in TRANSITIONS.items() if target in onward)
    return f"state IN ({sources})"
