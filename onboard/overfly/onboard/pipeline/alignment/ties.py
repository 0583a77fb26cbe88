"""The equations of tie points: a spot of one picture, carried by way of the ground, must meet the other's."""

import math

import numpy as np

from overfly.shared.kernels.jit import kernel

# A tie's derivatives, by: each camera's north, east, up and turns about north, east, down; each lens's zoom
# and bend; and the heights of the four nodes of the ground round it.
FIRST, SECOND, LENSES, GROUND, WIDTH = 0, 6, 12, 16, 20
_NOISE = 0.5  # pixels
_ROUGHNESS = 0.004  # in heights: how far open ground lies from the coarse surface
_SLANT = 0.25  # the least cosine from straight down, or from the camera's axis, at which a tie counts


@kernel
def tie_misses(
    starts: np.ndarray,
    pairs: np.ndarray,
    baselines: np.ndarray,
    rays: np.ndarray,
    ground: np.ndarray,
    shares: np.ndarray,
    cameras: np.ndarray,
    rotations: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """By how many pixels each tie misses in the second picture, and the derivatives of that.

    Link k has the ties from starts[k] to starts[k + 1], joins the cameras pairs[k], and the second of those
    lies baselines[k] east and north of the first. A camera's row is z, zoom, bend and pixels a unit of ray.
    `shares` are those of each tie's four nodes in its `ground` height.
    The first miss is across the line on which height moves the spot, and the second along it.
    """
    misses, slopes = np.zeros((len(rays), 2)), np.zeros((len(rays), 2, WIDTH), np.float32)
    ray, seen, rows, by_ray = np.empty(3), np.empty(3), np.empty((2, 3)), np.empty(3)
    for link in range(len(pairs)):
        one, two = cameras[pairs[link, 0]], cameras[pairs[link, 1]]
        out, back = rotations[pairs[link, 0]], rotations[pairs[link, 1]]
        zoom_one, zoom_two = math.exp(one[1]), math.exp(two[1])
        for tie in range(starts[link], starts[link + 1]):
            first, second = rays[tie, 0] ** 2 + rays[tie, 1] ** 2, rays[tie, 2] ** 2 + rays[tie, 3] ** 2
            shrink, grow = 1 / (zoom_one * (1 + one[2] * first)), zoom_two * (1 + two[2] * second)
            for k in range(3):
                ray[k] = out[k, 0] + (out[k, 1] * rays[tie, 0] + out[k, 2] * rays[tie, 1]) * shrink
            length = (one[0] - ground[tie]) / ray[2]
            seen[0], seen[1] = length * ray[0] - baselines[link, 1], length * ray[1] - baselines[link, 0]
            seen[2] = two[0] - ground[tie]
            depth = back[0, 0] * seen[0] + back[1, 0] * seen[1] + back[2, 0] * seen[2]
            reach = math.sqrt(seen[0] ** 2 + seen[1] ** 2 + seen[2] ** 2)
            if not (ray[2] > _SLANT and length > 0 and depth > _SLANT * reach):
                continue
            x = (back[0, 1] * seen[0] + back[1, 1] * seen[1] + back[2, 1] * seen[2]) / depth
            y = (back[0, 2] * seen[0] + back[1, 2] * seen[1] + back[2, 2] * seen[2]) / depth
            rise_x = rise_y = 0.0
            for k in range(3):
                rows[0, k] = two[3] * grow * (back[k, 1] - x * back[k, 0]) / depth
                rows[1, k] = two[3] * grow * (back[k, 2] - y * back[k, 0]) / depth
                rise_x, rise_y = rise_x + rows[0, k] * ray[k], rise_y + rows[1, k] * ray[k]
            rise = math.hypot(rise_x, rise_y)
            cosine, sine = (rise_x / rise, rise_y / rise) if rise > 1e-9 else (1.0, 0.0)
            for row, (a, b) in enumerate(((-sine, cosine), (cosine, sine))):
                misses[tie, row] = two[3] * (a * (grow * x - rays[tie, 2]) + b * (grow * y - rays[tie, 3]))
                north, east = a * rows[0, 0] + b * rows[1, 0], a * rows[0, 1] + b * rows[1, 1]
                down, slope = a * rows[0, 2] + b * rows[1, 2], slopes[tie, row]
                up = (north * ray[0] + east * ray[1]) / ray[2]
                by_ray[0], by_ray[1], by_ray[2] = length * north, length * east, -length * up
                slope[FIRST], slope[FIRST + 1], slope[FIRST + 2] = north, east, up
                slope[FIRST + 3] = ray[1] * by_ray[2] - ray[2] * by_ray[1]
                slope[FIRST + 4] = ray[2] * by_ray[0] - ray[0] * by_ray[2]
                slope[FIRST + 5] = ray[0] * by_ray[1] - ray[1] * by_ray[0]
                slope[SECOND], slope[SECOND + 1], slope[SECOND + 2] = -north, -east, down
                slope[SECOND + 3] = east * seen[2] - down * seen[1]
                slope[SECOND + 4] = down * seen[0] - north * seen[2]
                slope[SECOND + 5] = north * seen[1] - east * seen[0]
                slope[LENSES] = by_ray[0] * out[0, 0] + by_ray[1] * out[1, 0] + by_ray[2] * out[2, 0]
                slope[LENSES + 1] = slope[LENSES] * first / (1 + one[2] * first)
                slope[LENSES + 2] = two[3] * grow * (a * x + b * y)
                slope[LENSES + 3] = slope[LENSES + 2] * second / (1 + two[2] * second)
                for k in range(4):
                    slope[GROUND + k] = (-up - down) * shares[tie, k]
    return misses, slopes


@kernel
def tie_weights(starts: np.ndarray, misses: np.ndarray, rises: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What to multiply each equation by, and each link's median miss across and along.

    `rises` are the pixels by which each tie would move if the ground rose by the camera's height.
    A tie counts less the worse it fits (Cauchy's weights), measured against its own link: so a link that is
    still far out pulls as a whole, and a false match or a tree's crown hardly at all.
    """
    weights, medians = np.empty((len(misses), 2)), np.zeros((len(starts) - 1, 2))
    for link in range(len(medians)):
        start, end = starts[link], starts[link + 1]
        for row in range(2):
            for tie in range(start, end):  # the median, without the time that compiling a sort takes
                smaller = 0
                for other in range(start, end):
                    smaller += abs(misses[other, row]) < abs(misses[tie, row])
                if smaller <= (end - start) // 2:
                    medians[link, row] = max(medians[link, row], abs(misses[tie, row]))
        across = max(_NOISE, medians[link, 0])
        for tie in range(start, end):
            along = max(math.hypot(across, _ROUGHNESS * rises[tie]), 0.7 * medians[link, 1])
            sound = 1 / (1 + (misses[tie, 0] / (2 * across)) ** 2)
            weights[tie, 0] = math.sqrt(sound) / across
            weights[tie, 1] = math.sqrt(sound / (1 + (misses[tie, 1] / (2 * along)) ** 2)) / along
    return weights, medians
