"""What one command costs, with the children that it waits for."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from typing import NamedTuple

OVERFLY = [sys.executable, "-c", "from overfly.cli.main import main; main()"]
# A child's peak memory starts at its parent's, so each command gets a parent that is nearly empty.
_PARENT = """import os, signal, sys, time
start = time.perf_counter()
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ)
signal.signal(signal.SIGTERM, lambda *_: os.kill(child, signal.SIGTERM))
_, status, used = os.wait4(child, 0)
print("\\n", used.ru_utime + used.ru_stime, time.perf_counter() - start, used.ru_maxrss / 1024)
sys.exit(status != 0)"""


class Cost(NamedTuple):
    cpu: float
    wall: float
    peak: float  # MiB
    output: str


def cost_of(command: Sequence[object], meanwhile: Callable[[subprocess.Popen], None] | None = None) -> Cost:
    """`meanwhile` plays the other side. When it returns, a command that is still going is stopped."""
    words = [sys.executable, "-S", "-c", _PARENT, *map(str, command)]
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(words, stdout=subprocess.PIPE, stderr=log, text=True) as process,
    ):
        if meanwhile:
            try:
                meanwhile(process)
            finally:
                process.terminate()
        output, _, figures = process.stdout.read().rstrip().rpartition("\n")
        if process.wait():
            log.seek(0)
            sys.exit(f"{' '.join(map(str, command[3:12]))} failed:\n{output[-2000:]}\n{log.read()}")
    return Cost(*map(float, figures.split()), output)
