"""The private stack behind `sirius-tasks up`, and what operators run by hand."""

from collections.abc import Mapping


def ensure_stack() -> Mapping[str, str]:
    """Starts the private stack if need be, and gives its settings by full name."""
    from sirius_tasks.local import stack

    return stack.ensure()
