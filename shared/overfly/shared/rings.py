"""The paper's description: the mean of each ring round a tile's centre, within ±δ of the base class's."""

import msgspec
import numpy as np

from overfly.shared.arrays import check_array
from overfly.shared.kernels.bits import tolerance_bits
from overfly.shared.pixels import Pixels, to_bgr


class Rings(
    msgspec.Struct, frozen=True, eq=False, forbid_unknown_fields=True, tag_field="method", tag="paper"
):
    base: np.ndarray  # int32, the base class's mean features
    delta: int

    @property
    def bits(self) -> int:
        return len(self.base)

    def validate(self, tile: int) -> None:
        check_array("base", self.base, np.int32, (3,), within=(0, 255))

    def code(self, pixels: Pixels, tile: int, threads: int = 1) -> np.ndarray:
        """Rows × columns × words."""
        import cv2

        image = to_bgr(pixels)
        rows, columns = (-(-side // tile) for side in image.shape[:2])
        means = (
            cv2.resize(image, (columns, rows), interpolation=cv2.INTER_AREA).reshape(-1, 3).astype(np.int32)
        )
        return tolerance_bits(means, self.base - self.delta, self.base + self.delta).reshape(
            rows, columns, -1
        )
