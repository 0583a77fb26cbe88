"""YUV420 of any range and matrix to BGR, in integers."""

import numpy as np

from overfly.shared.kernels.jit import kernel


@kernel
def yuv_to_bgr(luma: np.ndarray, blue: np.ndarray, red: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """A BGR image from the three planes of a YUV420 frame.

    `terms` is `pixels.colour_terms`, which leads to full-range BT.601; JPEG's matrix does the rest.
    """
    height, width = luma.shape
    black, yy, yu, yv, uu, uv, vu, vv = terms
    bgr = np.empty((height, 3 * width), np.uint8)
    tints = np.empty((3, width + 1), np.int32)  # what chroma adds to each channel, in 128ths
    row_of_luma = np.empty(width, np.int32)
    for row in range(height):
        if row % 2 == 0:
            for x in range((width + 1) // 2):
                u, v = np.int32(blue[row // 2, x]) - 128, np.int32(red[row // 2, x]) - 128
                grey, u, v = u * yu + v * yv + 64, u * (128 + uu) + v * uv, u * vu + v * (128 + vv)
                tints[0, 2 * x] = tints[0, 2 * x + 1] = grey + (1815 * u >> 10)
                tints[1, 2 * x] = tints[1, 2 * x + 1] = grey - (352 * u + 731 * v >> 10)
                tints[2, 2 * x] = tints[2, 2 * x + 1] = grey + (1436 * v >> 10)
        for x in range(width):
            row_of_luma[x] = (np.int32(luma[row, x]) - black) * (128 + yy)
        for x in range(width):
            for channel in range(3):
                bgr[row, 3 * x + channel] = min(
                    max(np.int32(row_of_luma[x] + tints[channel, x]) >> 7, 0), 255
                )
    return bgr.reshape(height, width, 3)
