"""Runs a model through every kernel that a flight needs, before any frame depends on it.

Compiling leaves over 100 MB behind in a process. So kernels that are not in the cache yet are compiled
by a child, which runs this module with the model on its standard input.
"""

import logging
import subprocess
import sys

import numpy as np

from overfly.onboard.pipeline.warmup import warm_up
from overfly.shared.kernels.jit.cache import on_first_miss
from overfly.shared.model import model_file
from overfly.shared.model.model import Model
from overfly.shared.pixels import Yuv420, to_bgr
from overfly.shared.recognizer import Recognizer

log = logging.getLogger(__name__)


def ready_recognizer(model: Model, threads: int) -> Recognizer:
    """A recogniser for `model` that has been tried, with its kernels compiled and loaded."""
    recognizer = Recognizer(model, threads)
    with on_first_miss(lambda: _compile_in_child(model)):
        _run_kernels(recognizer)
    return recognizer


def _compile_in_child(model: Model) -> None:
    log.info("Compiling kernels. This is needed only once.")
    # If it fails, the same work follows in this process, which can say what is wrong.
    subprocess.run(
        [sys.executable, "-P", "-m", __name__], input=model_file.encode(model), capture_output=True
    )


def _run_kernels(recognizer: Recognizer) -> None:
    speckles = np.random.default_rng(0).integers(0, 256, (24, 24, 3), np.uint8)  # a blank has no keypoints
    recognizer.classify(speckles.repeat(8, axis=0).repeat(8, axis=1), scale=1.5)
    if recognizer.model.is_scene:  # it never meets the map or a camera's buffers
        return
    warm_up(recognizer)
    for padding in (0, 32):  # numba compiles anew for each layout in which a camera may lend its buffer
        for writeable in (True, False):
            planes = [np.full((side, side + padding), 128, np.uint8)[:, :side] for side in (64, 32, 32)]
            for plane in planes:
                plane.flags.writeable = writeable
            frame = Yuv420(planes[0], planes[1], planes[2])
            recognizer.classify(frame)
            to_bgr(frame)


if __name__ == "__main__":
    _run_kernels(Recognizer(model_file.decode(sys.stdin.buffer.read())))
