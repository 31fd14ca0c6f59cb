"""Taking jobs of a kind that has a `Limit` or a `Rate`."""

import time
from typing import Any

from sirius_tasks.core.logging import get_logger
from sirius_tasks.jobs.kinds import Kind
from sirius_tasks.jobs.running.owner import Owner
from sirius_tasks.jobs.store.waiting import limits

MAX_KEYING_SECONDS = 1.0

log = get_logger(__name__)


def lease_limited(owner: Owner, kind: Kind, count: int) -> list[tuple[Any, ...]]:
    """Ask only for jobs that will start at once: a lease takes a place, whether or not its job runs."""
    spec = kind.spec
    if spec.limit_has_key:
        _compute_missing_keys(owner, kind)
    may_be_shared = {spec.limit_name, spec.rate_name} - {None, spec.name}
    if may_be_shared and limits.yield_to_sharing_kind(owner.control, spec):
        return []
    return limits.lease_within_limits(owner.control, spec, count, **owner.lease_values)


def _compute_missing_keys(owner: Owner, kind: Kind) -> None:
    """It happens here because the key's function is the user's code, which runs only where jobs run."""
    give_up = time.monotonic() + MAX_KEYING_SECONDS
    while time.monotonic() < give_up and (rows := limits.without_key(owner.control, kind.spec.name)):
        keys = {str(id): _key(kind, payload) for id, payload in rows}
        if failed := sum(key is None for key in keys.values()):
            log.warning("Payloads give no key for their limit, and share one", kind=kind.spec.name, jobs=failed)
        # If no key was stored, another process is working out the same keys.
        if not limits.store_keys(owner.control, {id: key or "" for id, key in keys.items()}):
            return


def _key(kind: Kind, payload: dict[str, Any]) -> str | None:
    try:
        return kind.limit.key_of(kind.load_payload(payload)) if kind.limit else None
    except Exception:
        return None
