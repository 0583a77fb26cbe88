"""Finds spots that another picture of the same ground will show too, and gives each a 256-bit descriptor.

A spot is the strongest blob of a small square, however faint, so bare fields get as many as roofs. Edges and
crop rows, which look the same along their length, are no blobs.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from overfly.shared.kernels.bits import two_nearest
from overfly.shared.kernels.jit import kernel
from overfly.shared.pixels import Bytes, Pixels, Yuv420, size_of

SIDE = 800  # pixels along the picture that is searched
SQUARE = 20  # pixels; each square gives one spot
RADIUS = 15  # pixels round a spot that its descriptor looks at
FAINTEST = 0.02  # of the Hessian's determinant: below it lie rounding and sensor noise
_DISTINCT = 40  # bits; two looks at one spot often differ by nearly so many
_LEVELS, _SHRINK, _BLUR = 3, 1.3, cv2.getGaussianKernel(9, 1.6, cv2.CV_32F)

# Points on a sunflower spiral cover a disc evenly. Each bit compares the brightness at two of them.
_TURNS = np.arange(96) + 0.5
POINTS = (RADIUS - 1) * np.sqrt(_TURNS / len(_TURNS)) * np.exp(1j * math.pi * (3 - math.sqrt(5)) * _TURNS)
PAIRS = np.array([(i % 96, (i + step) % 96) for i, step in enumerate(np.repeat([13, 21, 34, 47], 64))])


class Features(NamedTuple):
    """A picture's spots, a row each."""

    pixels: np.ndarray  # x, y in the frame as it was given
    angles: np.ndarray  # radians toward the brighter side; it turns with the picture
    descriptors: np.ndarray  # four 64-bit words
    unique: np.ndarray  # whether no other spot of the picture looks much the same


def grey_of(pixels: Pixels) -> Bytes:
    """A grey copy, a little larger than is searched. It shares no memory with the camera's buffer."""
    plane = pixels.y if isinstance(pixels, Yuv420) else pixels
    grey = cv2.cvtColor(plane, cv2.COLOR_BGR2GRAY) if plane.ndim == 3 else plane
    while max(grey.shape) >= 2 * SIDE and min(grey.shape) > 1:
        height, width = grey.shape
        grey = cv2.resize(grey, (width // 2, height // 2), interpolation=cv2.INTER_AREA)
    return grey.copy() if grey is plane else grey


def find_features(grey: Bytes, size: tuple[int, int]) -> Features:
    """The spots of `grey`, which is a copy of a frame of this width and height."""
    found, picture = [], grey
    for level in range(_LEVELS):
        shrink = min(1.0, SIDE / max(size_of(grey))) / _SHRINK**level
        width, height = (max(1, round(side * shrink)) for side in size_of(grey))
        picture = cv2.resize(picture, (width, height))
        smooth = cv2.sepFilter2D(picture, cv2.CV_32F, _BLUR, _BLUR)
        spots = blobs(smooth)
        angles, descriptors = describe(smooth, spots, POINTS, PAIRS)
        unique = two_nearest(descriptors, descriptors)[2] >= _DISTINCT  # the nearest is itself
        pixels = (spots + 0.5) * (size[0] / width, size[1] / height)
        found.append((pixels.astype(np.float32), angles, descriptors, unique))
    return Features(*map(np.concatenate, zip(*found, strict=True)))


@kernel
def blobs(smooth: np.ndarray) -> np.ndarray:
    """x, y of the highest peak of the Hessian's determinant in each square, RADIUS inside the picture."""
    height, width = smooth.shape
    spots, count = np.empty(((height // SQUARE + 1) * (width // SQUARE + 1), 2)), 0
    # A row of squares at a time, with a row of pixels more above and below: and each column's best peak.
    strength = np.zeros((SQUARE + 2, width), np.float32)
    peaks, peak_rows = np.empty(width, np.float32), np.zeros(width, np.int32)
    for top in range(RADIUS, height - RADIUS, SQUARE):
        rows = min(SQUARE, height - RADIUS - top)
        for j in range(rows + 2):
            above, row, below, out = smooth[top + j - 2], smooth[top + j - 1], smooth[top + j], strength[j]
            for x in range(width - 2):
                middle = row[x + 1] + row[x + 1]
                twist = np.float32(0.25) * (above[x] - above[x + 2] - below[x] + below[x + 2])
                bend = (row[x] + row[x + 2] - middle) * (above[x + 1] + below[x + 1] - middle)
                out[x + 1] = bend - twist * twist
        for x in range(width):
            peaks[x] = FAINTEST
        for j in range(1, rows + 1):
            above, row, below = strength[j - 1], strength[j], strength[j + 1]
            for x in range(width - 2):  # with no branches, so that it is vectorised
                value, best, at = row[x + 1], peaks[x + 1], peak_rows[x + 1]
                higher = (value > best) & (value > row[x]) & (value > row[x + 2])
                higher &= (value > above[x + 1]) & (value > below[x + 1])
                peaks[x + 1], peak_rows[x + 1] = value if higher else best, np.int32(j) if higher else at
        for left in range(RADIUS, width - RADIUS, SQUARE):
            best, x, y = np.float32(FAINTEST), 0, 0
            for i in range(left, min(left + SQUARE, width - RADIUS)):
                if peaks[i] > best or (peaks[i] == best and peak_rows[i] < y):
                    best, x, y = peaks[i], i, peak_rows[i]
            if x:  # the top of a parabola through the peak and its neighbours
                west, east = strength[y, x - 1], strength[y, x + 1]
                north, south = strength[y - 1, x], strength[y + 1, x]
                spots[count, 0] = x + 0.5 * (east - west) / (2 * best - east - west)
                spots[count, 1] = top - 1 + y + 0.5 * (south - north) / (2 * best - south - north)
                count += 1
    return spots[:count]


@kernel
def describe(
    smooth: np.ndarray, spots: np.ndarray, points: np.ndarray, pairs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each spot's angle, and with `points` turned by it, a bit for whether each pair's first is darker."""
    angles, descriptors = np.empty(len(spots), np.float32), np.zeros((len(spots), 4), np.uint64)
    values, offset = np.empty(len(points), np.float32), 0j
    for point in points:
        offset += point
    offset /= len(points)
    for i in range(len(spots)):
        centre, pull = complex(spots[i, 0] + 0.5, spots[i, 1] + 0.5), 0j
        for point in points:
            place = centre + point
            pull += (point - offset) * smooth[np.uint64(place.imag), np.uint64(place.real)]
        angle = math.atan2(pull.imag, pull.real)
        angles[i], turn = angle, complex(math.cos(angle), math.sin(angle))
        for k in range(len(points)):
            place = centre + points[k] * turn
            values[k] = smooth[np.uint64(place.imag), np.uint64(place.real)]
        for word in range(4):
            bits = np.uint64(0)
            for bit in range(64):
                first, second = np.uint64(pairs[64 * word + bit, 0]), np.uint64(pairs[64 * word + bit, 1])
                bits |= np.uint64(values[first] < values[second]) << np.uint64(bit)
            descriptors[i, word] = bits
    return angles, descriptors
