"""A tiny flight that reaches every kernel of alignment and fusion, so that no real frame waits for one."""

import numpy as np

from overfly.onboard.frame import Frame
from overfly.onboard.pipeline.alignment.least_squares import LEAF, Equations, Solution
from overfly.onboard.pipeline.geometry.view import Camera
from overfly.onboard.pipeline.pipeline import Pipeline
from overfly.shared.geo.lens import Lens
from overfly.shared.geo.pose import Attitude, Pose
from overfly.shared.recognizer import Recognizer


def warm_up(recognizer: Recognizer | None) -> None:
    """Load or compile the pipeline's kernels now, and those of the recogniser if there is one."""
    ground = (
        np.random.default_rng(0).integers(0, 256, (64, 48, 3), np.uint8).repeat(4, axis=0).repeat(4, axis=1)
    )
    with Pipeline(recognizer, camera=Camera(scale=1.0, lens=Lens(field_of_view=90))) as pipeline:
        for index, top in enumerate((64, 24)):
            pose = Pose(latitude=1 + index * 4e-5, longitude=1.0, height=10.0, attitude=Attitude(0.0))
            pipeline.process(Frame(ground[top : top + 192], float(index), index, pose=pose))
        pipeline.flush()
    rows = 2 * LEAF  # so many that the solver halves them
    ones = np.ones((rows, 1, 1), np.float32)
    Solution(
        [Equations(np.zeros((rows, 1), np.int32), ones, np.zeros((rows, 1)), np.arange(rows) % 2)],
        np.eye(2),
        1,
    )
