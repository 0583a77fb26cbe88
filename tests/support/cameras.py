"""Helpers for live sources."""

import threading
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

FAKE_PI = str(Path(__file__).parent / "fake_pi")  # holds a fake picamera2


@contextmanager
def draining(source):
    """Iterate on a thread, as the daemon does. Yields the frames so far, without their pixels."""
    seen = []

    def drain():
        for frame in source:
            seen.append(replace(frame, pixels=None))

    thread = threading.Thread(target=drain, daemon=True)
    thread.start()
    try:
        yield seen
    finally:
        source.stop()
        thread.join(30)
    assert not thread.is_alive(), "the source did not stop"
