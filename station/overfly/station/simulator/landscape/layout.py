"""What lies where: parcels, the roads and hedges between them, a river and lakes. Lengths are in pixels."""

import itertools
from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from overfly.shared.pixels import Bytes
from overfly.station.simulator.landscape.noise import noise

CLASSES = ("field", "forest", "grass", "road", "water")
FIELD, FOREST, GRASS, ROAD, WATER = range(len(CLASSES))
RESOLUTION = 0.25
LARGEST_PARCEL = 430
ROAD_WIDTHS = (40, 30, 24)  # the main road, the roads off it, and tracks
VERGE = 10


@dataclass(frozen=True, slots=True)
class Parcel:
    """One field or wood, and what covers it."""

    outline: np.ndarray  # points × (x, y)
    cover: int
    furrows: float  # their direction, in radians


@dataclass(frozen=True, slots=True)
class Layout:
    """The plan of a landscape, before it is painted."""

    cover: Bytes  # at ground level: trees will overhang it
    parcels: list[Parcel]
    roads: list[tuple[np.ndarray, int]]  # centre line and width, the widest last
    hedges: list[np.ndarray]


def lay_out(rng: np.random.Generator, width: int, height: int) -> Layout:
    """A random plan for a landscape of this many pixels."""
    parcels, borders = _divide(rng, width, height)
    cover = np.full((height, width), GRASS, np.uint8)
    for parcel in parcels:
        cv2.fillPoly(cover, [parcel.outline], parcel.cover)
    roads, hedges = [], []
    for line, depth in sorted(borders, key=lambda border: -border[1]):
        if depth < 2 or (depth == 2 and rng.random() < 0.4):
            roads.append((line, ROAD_WIDTHS[depth]))
        elif rng.random() < 0.4:
            hedges.append(line)
    tarmac = np.zeros_like(cover)
    for line, road_width in roads:
        cv2.polylines(cover, [line], False, GRASS, road_width + 2 * VERGE)
        cv2.polylines(tarmac, [line], False, 1, road_width)
    to_water = _distance_to_water(rng, tarmac)
    cover[to_water < 22 + noise(rng, cover.shape, (90, 9))] = GRASS
    cover[to_water <= 0] = WATER
    cover[tarmac > 0] = ROAD
    return Layout(cover, parcels, roads, hedges)


def _divide(
    rng: np.random.Generator, width: int, height: int
) -> tuple[list[Parcel], list[tuple[np.ndarray, int]]]:
    """Cut the land in two, again and again. Each cut ends on an earlier one, which makes the junctions."""
    phases = rng.uniform(0, 2 * np.pi, (2, 2))

    def bend(line: shapely.Geometry) -> np.ndarray:
        points = shapely.get_coordinates(shapely.segmentize(line, 10))
        across = points[:, ::-1]
        waves = 42 * np.sin(across / 270 + phases[0]) + 9 * np.sin(across / 105 + phases[1])
        return np.rint(points + waves).astype(np.int32)

    plots, borders = [], []
    pending = [(shapely.box(-55, -55, width + 55, height + 55), rng.normal(0, 0.3), 0)]
    while pending:
        plot, angle, depth = pending.pop()
        corners = shapely.get_coordinates(plot)
        axes = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        extent = np.ptp(corners @ axes.T, axis=0)
        if extent.argmax():
            axes, angle = np.array([axes[1], -axes[0]]), angle + np.pi / 2
        if depth > 2 and extent.max() < LARGEST_PARCEL * rng.uniform(0.8, 1.3):
            plots.append((bend(plot), angle))
            continue
        through = np.array(plot.centroid.coords[0]) + axes[0] * extent.max() * rng.uniform(-0.12, 0.12)
        start, end = through + np.outer([-1, 1], axes[1]) * (width + height)
        half = shapely.Polygon([start, end, through + axes[0] * 9 * (width + height)])
        borders.append((bend(plot & shapely.LineString([start, end])), depth))
        pending += [(part, angle + rng.normal(0, 0.1), depth + 1) for part in (plot & half, plot - half)]
    covers = itertools.cycle([FIELD, FOREST, GRASS, FIELD, FOREST, FIELD, GRASS, FIELD])
    return [Parcel(plots[i][0], next(covers), plots[i][1]) for i in rng.permutation(len(plots))], borders


def _distance_to_water(rng: np.random.Generator, tarmac: Bytes) -> np.ndarray:
    """Negative in the river and the lakes, which keep clear of the roads as far as they can."""
    height, width = tarmac.shape
    roadside = cv2.blur(tarmac.astype(np.float32), (81, 81))
    rivers = [_river(rng, width, height) for _ in range(12)]
    river = min(rivers, key=lambda line: roadside[line[:, 1].clip(0, height - 1), line[:, 0] % width].sum())
    dry = np.ones_like(tarmac)
    cv2.polylines(dry, [river], False, 0)
    distance = cv2.distanceTransform(dry, cv2.DIST_L2, 5) - 22 + noise(rng, dry.shape, (110, 4))
    dry[tarmac > 0] = dry[[0, -1]] = dry[:, [0, -1]] = 0
    shore = noise(rng, dry.shape, (120, 0.2), (45, 0.05))
    for largest in (150, 70):
        _, room, _, centre = cv2.minMaxLoc(cv2.distanceTransform(dry, cv2.DIST_L2, 5))
        radius = min(largest, 0.65 * room)
        rows, columns = np.ogrid[:height, :width]
        lake = np.hypot(columns - centre[0], rows - centre[1], dtype=np.float32) - radius * (1 + shore)
        distance = np.minimum(distance, lake)
        dry[lake < 0] = 0
    return distance


def _river(rng: np.random.Generator, width: int, height: int) -> np.ndarray:
    x = np.arange(-50, width + 60, 10)
    y = np.interp(x, (0, width), rng.uniform(0.12, 0.88, 2) * height)
    y += 60 * np.sin(x / 130 + rng.uniform(0, 7)) + 16 * np.sin(x / 57 + rng.uniform(0, 7))
    return np.column_stack([x, y]).astype(np.int32)
