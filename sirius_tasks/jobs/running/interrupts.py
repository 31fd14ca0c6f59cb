"""Stopping a handler from outside: at its timeout, for a cancel, at shutdown, or when its lease is lost."""

import faulthandler
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn, TypeVar

from sirius_tasks.jobs.child_processes import kill_children
from sirius_tasks.jobs.outcomes import Outcome, timed_out

# A timer's signal also reaches a handler that keeps every other thread from running, as a regular expression can.
INTERRUPT = signal.SIGALRM

UNWIND_SECONDS = 3.0  # for a handler that was told to stop, before its process is replaced

T = TypeVar("T")


class Interrupted(BaseException):
    """Unwinds a handler. It is no Exception, so that `except Exception` lets it through."""


class Watch:
    """One attempt, as the handler's thread and the heartbeat's thread both see it."""

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self.started_at = time.monotonic()
        self.outcome: Outcome | None = None  # why it was stopped, which overrides whatever the handler does next
        self.stopped_at = 0.0
        # The heartbeat holds this while it interrupts the handler. The runner takes it when the handler returns and
        # never releases it, so that no interruption can come later.
        self.turn = threading.Lock()
        self._exposed = False

    def call(self, function: Callable[[], T]) -> T:
        threads = threading.enumerate()
        try:
            self._exposed = True
            signal.setitimer(signal.ITIMER_REAL, self.timeout)
            return function()
        finally:
            self._exposed = False
            signal.setitimer(signal.ITIMER_REAL, 0)
            if self.outcome is not None:
                # A handler has not stopped while its threads work on. If they do, the heartbeat ends the process.
                # join() would not do: once interrupted, it takes a living thread for ended.
                while any(not thread.daemon and thread not in threads for thread in threading.enumerate()):
                    time.sleep(0.01)

    def stop(self, outcome: Outcome) -> None:
        if self.outcome is None:
            self.stopped_at = time.monotonic()
            self.outcome = outcome
            # Before the handler unwinds: once it has reaped its child, the grandchildren cannot be found.
            kill_children()

    def abort(self, outcome: Outcome) -> NoReturn:
        self.stop(outcome)
        raise Interrupted

    def check(self) -> None:
        if self.outcome is None and time.monotonic() - self.started_at >= self.timeout:
            self.stop(timed_out(self.timeout))
        if self.outcome is not None:
            raise Interrupted

    def on_signal(self) -> None:
        if self._exposed:
            self._exposed = False
            self.check()
            self._exposed = True

    @contextmanager
    def shielded(self) -> Iterator[None]:
        """Holds an interruption back until the end of the block."""
        self.check()
        exposed, self._exposed = self._exposed, False
        try:
            yield
        finally:
            self._exposed = exposed
        self.check()


def exit_if_stuck_for(seconds: float) -> None:
    """The last resort, which needs no Python: a call that never lets go of the interpreter ends the process."""
    faulthandler.dump_traceback_later(seconds + UNWIND_SECONDS, exit=True, file=sys.__stderr__ or 2)
