"""Taking jobs. A lease reserves a job and costs it nothing; the attempt is spent when it starts, behind the fence."""

import time
from collections import deque
from contextlib import suppress

from sirius_tasks.jobs.running.owner import Owner
from sirius_tasks.jobs.store import transitions
from sirius_tasks.jobs.store.takeover import take_over_expired

# A batch holds about this much work, so that it delays neither an idle worker nor a more urgent job by more.
BATCH_SECONDS = 0.02
MAX_BATCH = 100

Lease = tuple[str, int]  # the job's id, and the attempts that it has used


class Leases:
    """The jobs of one kind that a runner has leased and not yet started."""

    def __init__(self, owner: Owner, kind: str) -> None:
        self._owner = owner
        self._kind = kind
        self._held: deque[Lease] = deque()
        self._size = 0
        self._last_taken = 0
        self._taken_at = 0.0

    def claim_next_job(self) -> Lease | None:
        """Highest priority first, then oldest. When nothing is due, it takes over jobs whose lease has expired."""
        lease = self.next_due()
        if lease is None and take_over_expired(self._owner.control, self._kind):
            lease = self.next_due()
        return lease

    def next_due(self) -> Lease | None:
        if not self._held:
            self._lease_batch()
        return self._next_held()

    @property
    def batching(self) -> bool:
        return self._last_taken > 1

    def _next_held(self) -> Lease | None:
        # The heartbeat thread may empty the queue at any moment.
        with suppress(IndexError):
            return self._held.popleft()
        return None

    def hand_back(self) -> None:
        if ids := [id for id, _ in iter(self._next_held, None)]:
            self._owner.control.run(transitions.HAND_BACK, ids=ids, worker=self._owner.name)

    def _lease_batch(self) -> None:
        first, now = self._size == 0, time.monotonic()
        fitting = int(self._size * BATCH_SECONDS / (now - self._taken_at))
        self._size = max(1, min(fitting, self._size * 4, MAX_BATCH))
        self._taken_at = now
        rows = self._owner.control.run(
            transitions.LEASE, kind=self._kind, count=self._size, wake_others=first, **self._owner.lease_values
        )
        self._held.extend((row[2], row[3]) for row in sorted(rows, key=lambda row: (-row[0], row[1])))
        self._last_taken = len(rows)
