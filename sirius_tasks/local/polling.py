"""The pause between two looks at a program that is starting or stopping."""

import time

_SHORTEST_SECONDS = 0.02
_LONGEST_SECONDS = 0.5


def pause(waiting_since: float) -> None:
    """Sleeps for a tenth of the wait so far, since on a busy host each look slows the program that it waits for."""
    time.sleep(min(max((time.monotonic() - waiting_since) / 10, _SHORTEST_SECONDS), _LONGEST_SECONDS))
