"""The first replay after installing: other cores compile its later kernels while it compiles the first.

Each child runs this module with the name of a stage, and leaves that stage's kernels in the cache.
"""

import gc
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from overfly.shared.kernels.jit.cache import on_first_miss


def _mapping() -> None:
    from overfly.onboard.pipeline.warmup import warm_up

    warm_up(None)


def _finishing() -> None:
    import numpy as np

    from overfly.shared.geo.zones import PATCH
    from overfly.station.finished.cells import MapCells
    from overfly.station.finished.finish import finish
    from overfly.station.finished.grid import DEGREES, CellGrid
    from overfly.station.finished.raster import ClassRaster

    # Two sheets, since numba compiles a slice of only one as another layout.
    grid, shape = CellGrid(DEGREES, (1e-5, 0, 0, 0, -1e-5, 0), 2 * PATCH, PATCH), (2, PATCH, PATCH)
    raster = ClassRaster(grid, np.array([[0, 0], [PATCH, 0]]), np.zeros(shape, np.uint8))
    finish(MapCells(raster, ("ground",), np.zeros(shape, np.int32), np.zeros((1, 4), np.int64), 0))


STAGES = {"mapping": _mapping, "finishing": _finishing}


@contextmanager
def compiling_ahead(*stages: str) -> Iterator[None]:
    """If a kernel is missing from the cache meanwhile, start a child for each of these STAGES.

    Nothing waits for them: whatever they have not compiled in time, this process compiles itself.
    """
    with ExitStack() as children:

        def start() -> None:
            for stage in stages if (os.cpu_count() or 1) > 1 else ():
                command, quiet = [sys.executable, "-P", "-m", __name__, stage], subprocess.DEVNULL
                child = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet)
                children.enter_context(child)
                children.callback(child.kill)

        with on_first_miss(start):
            yield


if __name__ == "__main__":
    gc.disable()  # it lives for seconds
    STAGES[sys.argv[1]]()
    os._exit(0)  # freeing the compiler's objects would keep a core from the others
