"""The statements that change a stored job, by name. docs/architecture.md draws the state machine.

Those of dependencies and pauses, which move a job only between the lanes of the state `queued`, are in waiting/.

Most take many jobs at once: `ids` is an array, and each array beside it has one element for each id.
"""

from sirius_tasks.jobs.job_record import Started
from sirius_tasks.jobs.states import may_become
from sirius_tasks.jobs.store import outbox
from sirius_tasks.jobs.store.adopted.revocations import REVOKER
from sirius_tasks.jobs.store.connection import Statement
from sirius_tasks.jobs.store.counting import COUNTED_FIELDS, count_ended
from sirius_tasks.jobs.store.default_deadline import DEADLINE, STILL_PENDING
from sirius_tasks.jobs.store.fence import for_this_job, held, owned
from sirius_tasks.jobs.store.inputs import KEPT_AFTER_FAILURE
from sirius_tasks.jobs.store.records import JOB_FIELDS
from sirius_tasks.jobs.store.startable import CLAIM_ORDER, is_open, may_start, next_in_queue, next_to_start, not_paused
from sirius_tasks.jobs.store.stats import SEEN_LATELY
from sirius_tasks.jobs.store.wakeups import WAKE_FOR_JOB, wake
from sirius_tasks.schemas.job_state import JobState

LEASE_EXPIRED = "lease_expires_at <= clock_timestamp()"
_HOOK_IS_DUE = f"lane = 'ending' AND run_at <= now() AND (worker IS NULL OR {LEASE_EXPIRED})"
_LINE = "CASE WHEN jobs.app = '' THEN kind ELSE queue END"  # as in the index jobs_ending
FENCE_SQLSTATE = "ST002"

_SKIP_LOCKED = "FOR NO KEY UPDATE SKIP LOCKED"
_NEW_LEASE = "lease_expires_at = clock_timestamp() + make_interval(secs => :lease)"
# One JSON array costs the driver less than a column for each field.
_STARTED = f"json_build_array({', '.join(Started.__struct_fields__)})::text AS job"
_OWNED = {"worker": "text", "ids": "uuid[]", "attempts": "int[]"}


def unlocked(condition: str, rest: str = "") -> str:
    """SQL that is true of the jobs which meet `condition` and which nobody else has locked.

    FOR UPDATE would also skip a job whose row a foreign key's check has merely read.
    """
    return f"id = ANY (ARRAY(SELECT id FROM sirius_tasks.jobs WHERE {condition} {rest} {_SKIP_LOCKED}))"


def next_hook(columns: str, kind: str | None = None, lock: str = "") -> str:
    """A query for the next job whose on_end hook is due: of `kind`, which is SQL, or else in :queue of :app.

    Any worker of an app can end a task, so the latter also takes the jobs of the queues that no worker serves.
    It steps through the index from queue to queue.
    """
    jobs = "FROM sirius_tasks.jobs WHERE app = " + ("''" if kind else ":app")
    first = f"SELECT {columns} {jobs} AND {_LINE} = {kind or 'line'} AND {_HOOK_IS_DUE} ORDER BY run_at LIMIT 1 {lock}"
    if kind:
        return first
    lines = f"SELECT {_LINE} {jobs} AND lane = 'ending'"
    return f"""
        WITH RECURSIVE ending (line) AS (
            ({lines} ORDER BY 1 LIMIT 1)
            UNION ALL SELECT ({lines} AND {_LINE} > line ORDER BY 1 LIMIT 1) FROM ending WHERE line IS NOT NULL
        )
        SELECT first.* FROM ending, LATERAL ({first}) first WHERE line = :queue OR line IS NOT NULL AND (
            SELECT true FROM sirius_tasks.job_workers
            WHERE app = :app AND line = ANY (queues) AND taking_work AND {SEEN_LATELY} LIMIT 1
        ) IS NULL LIMIT 1
    """


# Waiting

# A job with a concurrency key joins the end of that key's line.
RELEASE_DUE = Statement(
    "release_due",
    f"""
    WITH lined_up AS (
        UPDATE sirius_tasks.jobs SET lane = 'blocked', position = DEFAULT
        WHERE {unlocked("lane = 'scheduled' AND run_at <= now()", "ORDER BY run_at LIMIT 10000")}
        RETURNING concurrency_key
    ), requests AS ({outbox.add_each(outbox.Topic.NEXT_IN_KEY, "SELECT DISTINCT concurrency_key FROM lined_up")})
    UPDATE sirius_tasks.jobs SET lane = 'ready'
    WHERE {unlocked("lane = 'later' AND run_at <= now()", "ORDER BY run_at LIMIT 10000")}
    RETURNING {WAKE_FOR_JOB}
    """,
)


# For a test that does not want to wait.
MAKE_DUE = Statement("make_due", "UPDATE sirius_tasks.jobs SET run_at = now() WHERE id = :id RETURNING true", id="uuid")


def unblock(chosen: str) -> str:
    """SQL that takes the jobs whose ids the query `chosen` gives out of the lane `blocked`."""
    # IS TRUE keeps the planner from reading all blocked jobs to find a few.
    return f"""
        UPDATE sirius_tasks.jobs SET lane = CASE WHEN run_at <= clock_timestamp() THEN 'ready' ELSE 'later' END
        WHERE (lane = 'blocked') IS TRUE AND id = ANY (ARRAY({chosen}))
        RETURNING {WAKE_FOR_JOB}
    """


# After the database's clock was set back. A living owner renews its lease within half a second.
SHORTEN_WAITS = Statement(
    "shorten_waits",
    f"""
    UPDATE sirius_tasks.jobs SET
        lease_expires_at = CASE WHEN worker IS NOT NULL THEN now() + make_interval(secs => :lease) END,
        run_at = least(run_at, now())
    WHERE {unlocked("lane = 'owned' OR lane = 'ending' OR (lane = 'later' AND error IS NOT NULL)")}
    """,
    lease="float8",
)


# Claiming

_LEASED = "id, kind, attempt, group_size, limit_key, priority, position"
_NEXT_DUE = unlocked(may_start(":kind"), f"{CLAIM_ORDER} LIMIT :count")


def _lease(chosen: str) -> str:
    """SQL that leases the chosen jobs.

    An adopted task's job also gets its number of attempts, which its sender need not know, and any revocation.
    """
    return f"""
        UPDATE sirius_tasks.jobs SET
            state = 'leased', lane = 'owned', revision = revision + 1, worker = :worker, {_NEW_LEASE},
            max_attempts = CASE WHEN app = '' THEN max_attempts ELSE coalesce((
                SELECT attempts FROM sirius_tasks.job_kinds task WHERE task.name = jobs.kind AND task.app = jobs.app
            ), 1) END,
            cancelled_by = CASE WHEN app <> '' THEN ({REVOKER}) END
        WHERE {may_become(JobState.LEASED)} AND {chosen}
    """


def lease(chosen: str) -> str:
    """As `_lease`, with a commit that does not wait for the disk. A lease that a crash forgets cannot start."""
    return f"{_lease(chosen)} RETURNING {_LEASED}, set_config('synchronous_commit', 'off', true)"


# If wake_others is set and due jobs remain, wake one more process. Each woken process repeats this.
LEASE = Statement(
    "lease",
    f"""
    WITH taken AS ({lease(_NEXT_DUE)})
    SELECT {_LEASED}, CASE WHEN :wake_others AND (
        {next_to_start("true", ":kind", "OFFSET :count LIMIT 1")}
    ) THEN {wake(":kind")} END FROM taken
    """,
    kind="text",
    count="int",
    worker="text",
    lease="float8",
    wake_others="bool",
)

# The same for an adopted app's queue, across the tasks :kinds.
_BEST_IN_QUEUE = f"""
    SELECT id FROM ({next_in_queue(lock=_SKIP_LOCKED)}) due
    ORDER BY priority DESC, position LIMIT :count
"""
LEASE_IN_QUEUE = Statement(
    "lease_in_queue",
    f"""
    WITH taken AS ({lease(f"id = ANY (ARRAY({_BEST_IN_QUEUE}))")})
    SELECT {_LEASED}, CASE WHEN :wake_others AND (
        SELECT count(*) > :count FROM ({next_in_queue(":count + 1")}) due
    ) THEN {wake(":app || '/' || :queue")} END FROM taken
    """,
    app="text",
    queue="text",
    kinds="text[]",
    count="int",
    worker="text",
    lease="float8",
    wake_others="bool",
)

# For the next link of a chain, which is stored and started in the commit that completes this one.
LEASE_NEXT_LINK = Statement(
    "lease_next_link",
    _lease(f"{unlocked('id = :next_id')} AND {is_open()}"),
    next_id="uuid",
    worker="text",
    lease="float8",
)

_STILL_LEASED = "id = ANY (:ids) AND worker = :worker AND state = 'leased'"


def _hand_back(name: str, chosen: str) -> Statement:
    """Requeues leased jobs that have not started, and gives a rate its starts back. Returns those still leased."""
    sql = f"""
        WITH queued AS (
            UPDATE sirius_tasks.jobs SET
                state = 'queued', lane = 'ready', revision = revision + 1, worker = NULL, lease_expires_at = NULL
            WHERE {chosen}
            RETURNING id, {WAKE_FOR_JOB}
        ), unused_starts AS (
            DELETE FROM sirius_tasks.job_rate_starts WHERE ctid = ANY (ARRAY(
                SELECT (array_agg(ctid ORDER BY expires_at DESC))[1] FROM sirius_tasks.job_rate_starts
                WHERE job_id IS NOT NULL AND job_id = ANY (ARRAY(SELECT id FROM queued)) GROUP BY job_id
            ))
        )
        SELECT id::text FROM sirius_tasks.jobs WHERE {_STILL_LEASED} AND id <> ALL (ARRAY(SELECT id FROM queued))
    """
    return Statement(name, sql, ids="uuid[]", worker="text")


HAND_BACK = _hand_back("hand_back", _STILL_LEASED)
HAND_BACK_UNLOCKED = _hand_back("hand_back_unlocked", unlocked(_STILL_LEASED))


def _start(fence: str) -> str:
    return f"""
        UPDATE sirius_tasks.jobs SET
            state = 'running', attempt = attempt + 1, revision = revision + 1, progress = NULL,
            started_at = clock_timestamp(), {_NEW_LEASE}
        WHERE {may_become(JobState.RUNNING)} AND {fence} AND {not_paused("jobs.kind")}
        RETURNING {_STARTED}
    """


# The attempt is on disk before the handler is called, so a job that kills its worker runs out of attempts.
START = Statement("start", _start(owned()), lease="float8", **_OWNED)
START_UNLOCKED = Statement("start_unlocked", _start(owned(wait=False)), lease="float8", **_OWNED)

# For a start whose answer was lost. `attempts` are those from before it. It waits for a start that is under way.
UNDO_START = Statement(
    "undo_start",
    f"""
    UPDATE sirius_tasks.jobs SET
        state = 'queued', lane = 'ready', attempt = {for_this_job(":attempts")}, revision = revision + 1,
        worker = NULL, lease_expires_at = NULL
    WHERE {may_become(JobState.QUEUED)} AND id = ANY (:ids) AND worker = :worker
    """,
    **_OWNED,
)


def _claim_ending(name: str, chosen: str, **types: str) -> Statement:
    """Leases a job for its on_end hook, so that only one process runs the hook, and another does if that one dies."""
    sql = f"""
        UPDATE sirius_tasks.jobs SET
            worker = :worker, {_NEW_LEASE}, revision = revision + 1,
            hook_crashes = CASE WHEN worker IS NULL THEN 0 ELSE hook_crashes + 1 END
        WHERE {chosen} RETURNING hook_crashes, {_STARTED}
    """
    return Statement(name, sql, worker="text", lease="float8", **types)


CLAIM_ENDING = _claim_ending("claim_ending", f"id = ({next_hook('id', ':kind', _SKIP_LOCKED)})", kind="text")
CLAIM_ENDING_IN_QUEUE = _claim_ending(
    "claim_ending_in_queue", f"id = ({next_hook('id', lock=_SKIP_LOCKED)})", app="text", queue="text"
)
# IS TRUE keeps the planner from reading the whole lane to find one job.
CLAIM_THIS_ENDING = _claim_ending(
    "claim_this_ending", unlocked("id = :id AND (lane = 'ending' AND worker IS NULL) IS TRUE"), id="uuid"
)


# Running

# It returns each job that is still held. One whose row is locked is not renewed this time, and holds up no other.
RENEW = Statement(
    "renew",
    f"""
    WITH renewed AS (
        UPDATE sirius_tasks.jobs SET {_NEW_LEASE}, progress = coalesce({for_this_job(":progress")}::json, progress)
        WHERE {owned(wait=False)}
    )
    SELECT id, state FROM sirius_tasks.jobs WHERE {held()} AND lease_expires_at > clock_timestamp()
    """,
    lease="float8",
    progress="text[]",
    **_OWNED,
)

# By a worker's main process, for an adopted task that holds Python's interpreter lock, and so stops its own heartbeat.
# It covers the jobs that one of :processes has started in the last :seconds, each its own.
RENEW_FOR_PROCESSES = Statement(
    "renew_for_processes",
    f"""
    UPDATE sirius_tasks.jobs SET {_NEW_LEASE} WHERE id = ANY (ARRAY(
        SELECT id FROM sirius_tasks.jobs, unnest(:processes, :seconds) busy (process, seconds)
        WHERE lane = 'owned' AND app <> '' AND state <> 'leased' AND starts_with(worker, process)
            AND started_at > clock_timestamp() - make_interval(secs => seconds)
            AND lease_expires_at BETWEEN clock_timestamp() AND clock_timestamp() + make_interval(secs => :lease * 0.7)
        FOR NO KEY UPDATE OF jobs SKIP LOCKED
    ))
    """,
    processes="text[]",
    seconds="float8[]",
    lease="float8",
)

# A job that is being cancelled commits no checkpoint, and so cannot reach its protected boundary.
CHECKPOINT = Statement(
    "checkpoint",
    f"""
    UPDATE sirius_tasks.jobs SET
        checkpoint = :checkpoint, revision = revision + 1, submit_hook_due = false,
        protected = protected OR :protect, deadline_at = CASE WHEN NOT :protect THEN deadline_at END
    WHERE state = 'running' AND {owned()}
    RETURNING revision
    """,
    checkpoint="json",
    protect="bool",
    **_OWNED,
)


def request_cancel(chosen: str, by: str) -> str:
    """SQL that marks jobs as `cancelling`.

    A running job stays with its owner, whose next heartbeat sees the request. Any other waits for a worker.
    """
    return f"""
        UPDATE sirius_tasks.jobs SET
            state = 'cancelling', revision = revision + 1, cancelled_by = {by},
            lane = CASE WHEN state = 'running' THEN lane ELSE 'ending' END,
            worker = CASE WHEN state = 'running' THEN worker END,
            lease_expires_at = CASE WHEN state = 'running' THEN lease_expires_at END, run_at = least(run_at, now())
        WHERE {chosen} AND NOT protected AND {may_become(JobState.CANCELLING)}
        RETURNING {JOB_FIELDS}, CASE WHEN lane = 'ending' THEN {WAKE_FOR_JOB} END
    """


REQUEST_CANCEL = Statement("request_cancel", request_cancel("id = :id", by=":by"), id="uuid", by="text")
# For Celery's revoke. A job may start at any moment, so the statement that cancels it decides whether it is running.
CANCEL_TASKS = Statement(
    "cancel_tasks",
    request_cancel("task_id = ANY (:task_ids) AND app = :app AND (:terminate OR state <> 'running')", by=":by"),
    app="text",
    task_ids="text[]",
    terminate="bool",
    by="text",
)


# Ending an attempt


def _after_ending(*, from_outside: bool) -> str:
    """A column for RETURNING that does what follows every end of a job, whatever its state and whoever ends it.

    It calls functions, because a subquery that writes would cost time for each job, also where it has nothing to write.
    """
    drop_input = "sirius_tasks.drop_input(CASE WHEN state IN ('completed', 'cancelled') THEN input_id END)"
    return f"CASE WHEN ended_at IS NOT NULL THEN ARRAY[{outbox.add_for_ended(from_outside)}, {drop_input}] END"


def cancel_at_once(chosen: str, by: str) -> str:
    """SQL for the queries of a WITH that end jobs which nobody holds and which have no on_end hook."""
    return f"""
        cancelled AS (
            UPDATE sirius_tasks.jobs SET
                state = 'cancelled', lane = 'cancelled', revision = revision + 1, ended_at = clock_timestamp(),
                error = NULL, cancelled_by = {by}
            WHERE {chosen} AND NOT protected AND {may_become(JobState.CANCELLED)}
            RETURNING {COUNTED_FIELDS}, {_after_ending(from_outside=True)}
        ), counted AS ({count_ended("cancelled")})
    """


def _complete(fence: str, *, several: bool = True) -> str:
    result, progress = map(for_this_job, (":results", ":progress")) if several else (":result", ":progress")
    return f"""
        completed AS (
            UPDATE sirius_tasks.jobs SET
                state = 'completed', lane = 'completed', revision = revision + 1, lease_expires_at = NULL,
                ended_at = clock_timestamp(), error = NULL, message = NULL,
                result = {result}::json, progress = {progress}::json
            WHERE {may_become(JobState.COMPLETED)} AND {fence}
            RETURNING id, {COUNTED_FIELDS}, {_after_ending(from_outside=False)}
        ), counted AS ({count_ended("completed", several=several)})
    """


def _or_refuse(condition: str) -> str:
    """SQL that raises an error unless `condition` holds, so that a COMMIT may follow in the same request."""
    refusal = f"sirius_tasks.refuse('{FENCE_SQLSTATE}', 'The job was cancelled or taken over.')"
    return f"CASE WHEN {condition} THEN true ELSE {refusal} END"


# For a group of jobs, none of which may wait for another's row.
COMPLETE_UNLOCKED = Statement(
    "complete_unlocked",
    f"WITH {_complete(owned(wait=False))} SELECT id FROM completed",
    results="text[]",
    progress="text[]",
    **_OWNED,
)

# One round trip and one commit for this job's completion and the next one's start, if there is a next one.
COMPLETE_AND_START = Statement(
    "complete_and_start",
    f"""
    WITH {_complete(owned("id = :id AND attempt = :attempt"), several=False)},
    started AS ({_start(owned("id = :next_id AND attempt = :next_attempt", wait=False))})
    SELECT (SELECT job FROM started) AS job WHERE {_or_refuse("EXISTS (SELECT FROM completed)")}
    """,
    lease="float8",
    worker="text",
    id="uuid",
    attempt="int",
    result="text",
    progress="text",
    next_id="uuid",
    next_attempt="int",
)

# The same rows as COMPLETE_AND_START gives, for a request that cannot end with that statement.
READ_STARTED = Statement(
    "read_started",
    f"""
    SELECT {_STARTED} FROM sirius_tasks.jobs
    WHERE {held("id = :next_id AND attempt = :next_attempt + 1")}
    """,
    worker="text",
    next_id="uuid",
    next_attempt="int",
)


def _requeue_or_end(name: str, guard: str, from_outside: bool, **types: str) -> Statement:
    """Stores any outcome but a completion, for jobs that have not changed since they were read.

    `changes` has an object for each id, made by `changes.describe_change`.
    """
    sql = f"""
        WITH changed AS (
            UPDATE sirius_tasks.jobs SET
                (state, lane, attempt, worker, error, progress, group_size, run_at, ended_at) = (
                    SELECT given.state, given.lane, given.attempt, given.worker, given.error::json,
                        coalesce(given.progress::json, jobs.progress), coalesce(given.group_size, jobs.group_size),
                        coalesce(clock_timestamp() + make_interval(secs => given.delay), jobs.run_at),
                        CASE WHEN given.ended THEN clock_timestamp() END
                    FROM jsonb_to_record(:changes -> id::text) given (
                        state text, lane text, attempt int, worker text, error text, progress text, delay float8,
                        ended bool, group_size int
                    )
                ),
                revision = revision + 1, lease_expires_at = NULL,
                cancelled_by = :changes -> id::text ->> 'cancelled_by',
                deadline_at = {DEADLINE}, pending_deadline = {STILL_PENDING}
            WHERE {guard} AND revision = (:changes -> id::text ->> 'revision')::int
            RETURNING *, {_after_ending(from_outside=from_outside)}
        ), kept_attempts AS (
            INSERT INTO sirius_tasks.job_attempts (
                job_id, number, worker, started_at, ended_at, outcome, error, traceback, log
            )
            SELECT id, kept.number, kept.worker, started_at, clock_timestamp(), kept.outcome, kept.error::json,
                kept.traceback, kept.log
            FROM changed, jsonb_to_record(:changes -> id::text -> 'attempt_to_keep') kept (
                number int, worker text, outcome text, error text, traceback text, log text
            )
            WHERE kept.outcome IS NOT NULL
        ), kept_inputs AS (
            UPDATE sirius_tasks.job_inputs
            SET expires_at = clock_timestamp() + make_interval(secs => {KEPT_AFTER_FAILURE.total_seconds()})
            WHERE id = ANY (ARRAY(SELECT input_id FROM changed WHERE state = 'failed'))
        ), counted AS ({count_ended("changed")})
        SELECT {JOB_FIELDS}, CASE WHEN lane IN ('ready', 'ending') THEN {WAKE_FOR_JOB} END FROM changed
    """
    return Statement(name, sql, **{"ids": "uuid[]", "changes": "jsonb", **types})


# By the job's owner, when the attempt did not complete.
END_ATTEMPT = _requeue_or_end("end_attempt", owned(wait=False), from_outside=False, **_OWNED)
# Before END_ATTEMPT, where other writes commit with that.
HOLD_UNCHANGED = Statement(
    "hold_unchanged",
    "SELECT " + _or_refuse(f"EXISTS (SELECT FROM sirius_tasks.jobs WHERE {owned()} AND revision = :revision)"),
    revision="int",
    **_OWNED,
)
# By a worker's main process, which has seen the owner die.
RELEASE = _requeue_or_end("release", unlocked("id = ANY (:ids)"), from_outside=True)
TAKE_OVER = _requeue_or_end("take_over", unlocked(f"id = ANY (:ids) AND {LEASE_EXPIRED}"), from_outside=True)
EXPIRE = _requeue_or_end("expire", unlocked("id = ANY (:ids) AND deadline_at <= now()"), from_outside=True)
CANCEL_WAITING = _requeue_or_end("cancel_waiting", "id = ANY (:ids)", from_outside=True)
