"""The kernels between a frame's pixels and the ground. Offsets are metres east and north of the camera."""

import math
from typing import NamedTuple

import numpy as np

from overfly.shared.geo.lens import MAX_OBLIQUITY
from overfly.shared.geo.terrain import FLAT, Terrain
from overfly.shared.kernels.jit import kernel

REACH = math.tan(math.radians(MAX_OBLIQUITY))  # how far out the ground is mapped, in heights
_DEEPEST = 4.0  # heights; ground further below the camera than this is not mapped


class Projection(NamedTuple):
    """A view as the kernels take it."""

    height: float  # metres above the ground beneath the camera
    rotation: np.ndarray  # turns a ray (forward, right, down) into north, east, down
    distortion: np.ndarray  # OpenCV's k1, k2, p1, p2, k3, k4, k5, k6
    to_pixels: np.ndarray  # 2 × 3: takes a distorted (right, down, 1) to pixels
    widest: float  # right² + down² of the frame's outermost ray
    size: tuple[int, int]
    terrain: np.ndarray  # Terrain.heights
    node: tuple[float, float]  # the camera's column and row in it
    nodes_a_metre: tuple[float, float]


def ground_at(terrain: Terrain, longitude: float, latitude: float) -> float:
    """`Terrain.at` for one place, in a fraction of the time that arrays take."""
    return 0.0 if terrain is FLAT else _ground(terrain.heights, *terrain.to_nodes(longitude, latitude))


@kernel
def _ground(terrain: np.ndarray, x: float, y: float) -> float:
    rows, columns = terrain.shape
    x, y = min(max(x, 0.0), columns - 1.0), min(max(y, 0.0), rows - 1.0)
    left, low = np.uint64(x), np.uint64(y)
    right, high = np.uint64(min(x + 1, columns - 1.0)), np.uint64(min(y + 1, rows - 1.0))
    x, y = x - left, y - low
    below = terrain[low, left] * (1 - x) + terrain[low, right] * x
    return below * (1 - y) + (terrain[high, left] * (1 - x) + terrain[high, right] * x) * y


@kernel
def ground_to_pixels(
    view: Projection, corners: np.ndarray, east: np.ndarray, north: np.ndarray
) -> np.ndarray:
    """Where the frame shows each of the offsets (east, north) from each corner: corners × 3 × offsets.

    The three are the pixel's x and y, and tan² of its angle from straight down, or −1 if it is unseen.
    """
    seen, drops = np.empty((len(corners), 3, len(east))), np.full(len(east), view.height)
    k1, k2, p1, p2, k3, k4, k5, k6 = view.distortion
    a, b, c, d, e, f, g, h, i = view.rotation.ravel()
    xx, xy, x0, yx, yy, y0 = view.to_pixels.ravel()
    (width, height), widest = view.size, view.widest
    terrain, (column, row), (across, along) = view.terrain, view.node, view.nodes_a_metre
    level = view.height + _ground(terrain, column, row)
    for k in range(len(corners)):
        left, low = corners[k, 0], corners[k, 1]
        if terrain.size > 1:
            for n in range(len(east)):
                drops[n] = level - _ground(
                    terrain, column + (left + east[n]) * across, row + (low + north[n]) * along
                )
        xs, ys, slopes = seen[k, 0], seen[k, 1], seen[k, 2]
        for n in range(len(east)):  # with no branches, so that it is vectorised
            out, on, drop = left + east[n], low + north[n], drops[n]
            forward = a * on + d * out + g * drop
            u, v = (b * on + e * out + h * drop) / forward, (c * on + f * out + i * drop) / forward
            r, slope = u * u + v * v, (out * out + on * on) / (drop * drop)
            radial = (1 + r * (k1 + r * (k2 + r * k3))) / (1 + r * (k4 + r * (k5 + r * k6)))
            right = u * radial + 2 * p1 * u * v + p2 * (r + 2 * u * u)
            down = v * radial + p1 * (r + 2 * v * v) + 2 * p2 * u * v
            x, y = xx * right + xy * down + x0, yx * right + yy * down + y0
            shown = (drop > 0) & (slope <= REACH**2) & (forward > 0) & (r <= widest)
            shown &= (x >= 0) & (x < width) & (y >= 0) & (y < height)
            xs[n], ys[n], slopes[n] = x, y, slope if shown else -1.0
    return seen


@kernel
def rays_to_ground(view: Projection, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each ray lands, drawn in to REACH if it lands further off or never; and whether it was within."""
    offsets, within, turn = np.empty((len(rays), 2)), np.empty(len(rays), np.bool_), view.rotation
    terrain, (column, row), (across, along) = view.terrain, view.node, view.nodes_a_metre
    level = view.height + _ground(terrain, column, row)
    for i in range(len(rays)):
        north = turn[0, 0] + turn[0, 1] * rays[i, 1] + turn[0, 2] * rays[i, 2]
        east = turn[1, 0] + turn[1, 1] * rays[i, 1] + turn[1, 2] * rays[i, 2]
        down = turn[2, 0] + turn[2, 1] * rays[i, 1] + turn[2, 2] * rays[i, 2]
        least = math.sqrt(north * north + east * east) / REACH + 1e-12
        within[i], east, north = down >= least, east / max(down, least), north / max(down, least)
        drop = view.height
        if terrain.size > 1:  # step down the ray until it is under the ground, then halve the step
            drop, step = 0.0, view.height / 8
            while step > 1e-5 * view.height and drop < _DEEPEST * view.height:
                below = drop + step
                if level - below > _ground(
                    terrain, column + east * below * across, row + north * below * along
                ):
                    drop = below
                else:
                    step /= 2
        offsets[i, 0], offsets[i, 1] = east * drop, north * drop
    return offsets, within
