"""The frames that the stored models were asked about. Integers only, so no library's release changes them."""

import numpy as np

from overfly.shared.pixels import Yuv420

WIDTH, HEIGHT = 330, 250  # no whole number of tiles


def picture(seed):
    """Blocks of several sizes under fine noise, in three bands of rising brightness and roughness."""
    y, x, channel = np.indices((HEIGHT, WIDTH, 3), np.int64)

    def noise(side, salt):
        value = ((x // side) * 7919 + (y // side) * 104_729 + salt * 611_953 + seed * 15_485_863) % 1_000_003
        return (value * value % 1_000_003) ** 2 % 1_000_003 % 65 - 32

    band = x * 3 // WIDTH
    coarse = noise(23, channel) + noise(9, 3) + noise(4, 4) // 2
    fine = (noise(1, 5) + noise(2, 6 + channel)) * band**2 // 8
    return (60 + 65 * band + coarse + fine).clip(0, 255).astype(np.uint8)


def questions():
    """A frame and a scale for each way into the kernels."""
    bgr = picture(0)
    planes = [np.ascontiguousarray(p) for p in (bgr[..., 1], bgr[::2, ::2, 0], bgr[::2, ::2, 2])]
    return {
        "bgr": (bgr, 1),
        "bgr-0.4": (bgr, 0.4),
        "bgr-1.3": (bgr, 1.3),
        "yuv-full-601": (Yuv420(*planes), 1),
        "yuv-limited-709": (Yuv420(*planes, full_range=False, matrix="bt709"), 1),
        "yuv-0.7": (Yuv420(*planes), 0.7),
    }


def answers(recognizer):
    grids = {name: recognizer.classify(frame, scale=scale) for name, (frame, scale) in questions().items()}
    parts = ("labels", "memberships", "certainty")
    return {f"{name} {part}": getattr(grid, part) for name, grid in grids.items() for part in parts}
