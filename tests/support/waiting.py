import time


def wait_until(condition, timeout=60.0, what=None, interval=0.05):
    """Returns the condition's first true value. `what` (text or a function) explains a timeout."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            explanation = what() if callable(what) else what or condition.__qualname__
            raise AssertionError(f"Not true after {timeout} s: {explanation}")
        time.sleep(interval)
    return value
