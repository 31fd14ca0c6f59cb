"""Which handler or hook the calling code runs in, so that `delay()` can write through its session."""

from collections.abc import Callable
from contextvars import ContextVar

from sqlalchemy.orm import Session


class Inside:
    """Use it in a `with` around a handler or hook. An `async def` handler has no session that a plain call can use."""

    def __init__(self, client: str, get_session: Callable[[], Session] | None) -> None:
        self.client = client
        self.get_session = get_session

    def __enter__(self) -> None:
        self._token = INSIDE.set(self)

    def __exit__(self, *_: object) -> None:
        INSIDE.reset(self._token)


INSIDE: ContextVar[Inside | None] = ContextVar("sirius_tasks_inside", default=None)

# A thread that a handler starts does not inherit INSIDE. This tells it from code that is in no job at all.
process_runs_jobs = False
