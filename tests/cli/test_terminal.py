"""Only Overfly's own words reach stderr."""

import os
import subprocess
import sys

import pytest

# Each stands in for a verb, in a real process.
SCRIPT = """
import logging, os, signal, threading, time, warnings
from overfly.cli import main
def interrupt():
    signal.raise_signal(signal.SIGINT)
def verb(**_):
{}
main.build = lambda: verb
main.main()
"""
NOISE = """
    os.write(2, b"TIFF_Warning\\n")
    warnings.simplefilter("always")
    warnings.warn("deprecated")
    logging.getLogger("matplotlib").warning("building the font cache")
    logging.getLogger("overfly.x").warning("ours")
"""
INTERRUPTED = {
    "plainly": "    interrupt()",
    "as another error": """
    try:
        interrupt()
    except KeyboardInterrupt:
        pass
    raise ImportError("a C extension failed to load")""",
    "in a finaliser": """
    class Thing:
        def __del__(self):
            interrupt()
    Thing()
    for _ in range(6000):
        time.sleep(0.01)""",
    "with a thread that then fails": """
    try:
        interrupt()
    finally:
        threading.Thread(target=lambda: 1 / 0).start()""",
}


def run(body, **environment):
    command = [sys.executable, "-c", SCRIPT.format(body)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    return done.returncode, done.stderr


def test_libraries_are_silent_unless_asked():
    assert run(NOISE) == (0, "ours\n")
    said = run(NOISE, OVERFLY_DEBUG="1")[1]
    assert all(word in said for word in ("TIFF_Warning", "deprecated", "font cache"))


@pytest.mark.parametrize("how", INTERRUPTED)
def test_ctrl_c_prints_nothing(how):
    body = "    signal.signal(signal.SIGINT, signal.default_int_handler)\n" + INTERRUPTED[how]
    assert run(body) == (130, "")


def test_a_bug_still_shows_its_traceback():
    status, said = run("    1 / 0")
    assert status == 1 and "ZeroDivisionError" in said
