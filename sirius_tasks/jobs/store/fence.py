"""The fence: the one condition under which a worker may change a job that it has leased."""


def for_this_job(values: str) -> str:
    """SQL for the element of the array `values` that stands where the row's id stands in :ids.

    A join would do the same, but its plan could go wrong. This one is always a look-up by primary key.
    """
    return f"({values})[array_position(:ids, id)]"


EACH_GIVEN = f"id = ANY (:ids) AND attempt = {for_this_job(':attempts')}"


def held(jobs: str = EACH_GIVEN) -> str:
    """The part of the fence that needs no lock. It is enough for reading. `jobs` is SQL for ids and attempts."""
    return f"{jobs} AND worker = :worker"


def owned(jobs: str = EACH_GIVEN, *, wait: bool = True) -> str:
    """SQL that is true of each of these jobs that :worker holds, in the matching attempt, under an unexpired lease.

    The subquery locks the row first, so the clock is read after any wait for that lock. It reads clock_timestamp(),
    because now() stands still inside a transaction. With `wait` off, a row that someone else has locked is skipped.
    """
    return f"""(
        {held(jobs)} AND (
            SELECT lease_expires_at FROM sirius_tasks.jobs locked WHERE locked.id = jobs.id
            FOR NO KEY UPDATE {"" if wait else "SKIP LOCKED"}
        ) > clock_timestamp()
    )"""
