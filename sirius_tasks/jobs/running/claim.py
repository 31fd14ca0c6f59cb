"""Taking jobs. A lease reserves a job and costs it nothing; the attempt is spent when it starts, behind the fence."""

import time
from collections import deque
from contextlib import suppress

from sirius_tasks.jobs.running.owner import Owner
from sirius_tasks.jobs.store.connection import Statement
from sirius_tasks.jobs.store.states import may_become
from sirius_tasks.jobs.store.wakeups import wake
from sirius_tasks.jobs.upkeep.rescuer import rescue_expired

# A batch holds about this much work, so that it delays neither an idle worker nor a more urgent job by more.
BATCH_SECONDS = 0.02
MAX_BATCH = 100

# FOR UPDATE would skip a job whose row a foreign key's check has merely looked at.
# The commit need not wait for the disk: a lease that a crash forgets leaves the job queued, and cannot be started.
# With $5, and more jobs due than were taken, it wakes another process, which does the same until all have joined in.
_LEASE = Statement(
    "lease",
    "text, int, text, float8, bool",
    f"""
    WITH taken AS (
        UPDATE sirius_tasks.jobs SET
            state = 'leased', lane = 'owned', revision = revision + 1,
            worker = $3, lease_expires_at = clock_timestamp() + make_interval(secs => $4)
        WHERE {may_become("leased")} AND id = ANY (ARRAY(
            SELECT id FROM sirius_tasks.jobs
            WHERE kind = $1 AND lane = 'ready' AND (deadline_at <= now()) IS NOT TRUE
            ORDER BY priority DESC, position LIMIT $2
            FOR NO KEY UPDATE SKIP LOCKED
        ))
        RETURNING priority, position, id, attempt
    )
    SELECT priority, position, id, attempt, set_config('synchronous_commit', 'off', true), CASE WHEN $5 AND (
        SELECT true FROM sirius_tasks.jobs WHERE kind = $1 AND lane = 'ready'
        ORDER BY priority DESC, position OFFSET $2 LIMIT 1
    ) THEN {wake("$1")} END FROM taken
    """,
)

_HAND_BACK = Statement(
    "hand_back",
    "text[], text",
    f"""
    UPDATE sirius_tasks.jobs SET
        state = 'queued', lane = 'ready', revision = revision + 1, worker = NULL, lease_expires_at = NULL
    WHERE id = ANY ($1::uuid[]) AND worker = $2 AND state = 'leased'
    RETURNING {wake("kind")}
    """,
)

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
        if lease is None and rescue_expired(self._owner.control, self._kind):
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
            self._owner.control.run(_HAND_BACK, ids, self._owner.name)

    def _lease_batch(self) -> None:
        first, now = self._size == 0, time.monotonic()
        fitting = int(self._size * BATCH_SECONDS / (now - self._taken_at))
        self._size = max(1, min(fitting, self._size * 4, MAX_BATCH))
        self._taken_at = now
        rows = self._owner.control.run(
            _LEASE, self._kind, self._size, self._owner.name, self._owner.lease_seconds, first
        )
        self._held.extend((row[2], row[3]) for row in sorted(rows, key=lambda row: (-row[0], row[1])))
        self._last_taken = len(rows)
