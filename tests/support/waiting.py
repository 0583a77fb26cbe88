"""Waiting for a condition, with a deadline that a busy machine can meet."""

import time


def until(condition, seconds=60.0):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition did not come true in time"
        time.sleep(0.01)
    return value
