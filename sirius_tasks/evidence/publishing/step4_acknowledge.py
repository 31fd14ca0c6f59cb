"""Step 4 of a publication: tells the scanner that it may drop a result."""

from sirius_tasks.core.errors import TaskError
from sirius_tasks.evidence.publishing.scanner_client import UnknownRun
from sirius_tasks.evidence.publishing.step1_bind import Binding
from sirius_tasks.jobs import Defer


def acknowledge(binding: Binding) -> str | None:
    """Returns None on success, or else why it failed. Call it only once the evidence is known to be committed."""
    if not binding.reachable:
        return f"Only a worker on {binding.scanner_host} can reach the scanner that has the result."
    try:
        with binding.connect() as remote:
            remote.acknowledge(binding.result_digest)
    except UnknownRun:
        return None  # The evidence is committed, so a 404 can only mean that the result was already dropped.
    except (TaskError, Defer) as error:
        return str(error)
    return None
