"""Work that comes round: stored schedules, which make a job in each slot, and chores, which make none."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

from sqlalchemy import case, delete, func
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from sirius_tasks.jobs.kinds import REGISTRY, Seconds, find_kind, to_seconds
from sirius_tasks.jobs.store.models import schedules

SCHEDULE_CLIENT = "schedule"

ChoreFunction = TypeVar("ChoreFunction", bound=Callable[[Session], object])


@dataclass(frozen=True)
class Chore:
    function: Callable[[Session], object]
    every: float


CHORES: dict[str, Chore] = {}


def chore(name: str, *, every: Seconds) -> Callable[[ChoreFunction], ChoreFunction]:
    """Has one worker call `function(session)` in each slot, in a transaction. A failed call waits for the next."""

    def register(function: ChoreFunction) -> ChoreFunction:
        CHORES[name] = Chore(function, to_seconds(every, "every"))
        return function

    return register


def schedule(
    session: Session, name: str, kind: str, payload: Mapping[str, Any], *, every: Seconds, client: str
) -> None:
    """Stores or replaces a schedule. Its first job comes after `every`."""
    find_kind(session, kind)
    if kind in REGISTRY:
        REGISTRY[kind].load_payload(dict(payload))
    seconds = to_seconds(every, "every")
    _store(session, name, seconds, first_in=seconds, kind=kind, payload=dict(payload), client=client)


def unschedule(session: Session, name: str) -> None:
    session.execute(delete(schedules).where(schedules.c.name == name))


def record_schedules(session: Session) -> None:
    """Stores the slots of this process's chores, and of its kinds that have `every`."""
    for name, kind in sorted(REGISTRY.items()):
        if kind.every is None:
            unschedule(session, f"kind:{name}")
        else:
            _store(session, f"kind:{name}", kind.every, first_in=0, kind=name, payload={}, client=SCHEDULE_CLIENT)
    for name in sorted(CHORES):
        _store(session, name, CHORES[name].every, first_in=0)


def _store(session: Session, name: str, every: float, first_in: float, **values: Any) -> None:
    first = func.clock_timestamp() + timedelta(seconds=first_in)
    # Storing the same interval again, as each worker does when it starts, must not move the slots.
    next_at = case((schedules.c.every == every, schedules.c.next_at), else_=first)
    session.execute(
        insert(schedules)
        .values(name=name, every=every, next_at=first, **values)
        .on_conflict_do_update(index_elements=["name"], set_={"every": every, "next_at": next_at, **values})
    )
