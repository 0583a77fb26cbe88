import cv2
import numpy as np
import pytest
import shapely

from overfly.onboard.pipeline.frame_zones import frame_zones
from overfly.shared.model.grid import UNKNOWN, TileGrid

CLASSES = "a", "b", "c"


def slow_zones(grid, interest):
    width, height = grid.size
    for label, name in enumerate(CLASSES):
        count, regions = cv2.connectedComponents(np.uint8(grid.labels == label), connectivity=4)
        for region in range(1, count if name in interest else 0):
            y, x = np.nonzero(regions == region)
            left, top, right, bottom = (np.ceil(v * grid.tile) for v in (x, y, x + 1, y + 1))
            shape = shapely.union_all(shapely.box(left, top, right.clip(0, width), bottom.clip(0, height)))
            yield (y[0], x[0]), name, shape, grid.memberships[y, x, label].mean()


@pytest.mark.parametrize("seed", range(40))
def test_zones_are_the_tiles_that_share_sides(seed):
    rng = np.random.default_rng(seed)
    rows, columns = rng.integers(1, 16, 2)
    tile = (8, 12.5)[seed % 2]
    labels = rng.choice(np.uint8([0, 1, 2, UNKNOWN]), (rows, columns), p=[0.65, 0.15, 0.1, 0.1])
    size = int(columns * tile - rng.integers(6)), int(rows * tile - rng.integers(6))
    grid = TileGrid(labels, rng.random((rows, columns, 3), np.float32), tile, size)
    zones, expected = frame_zones(grid, CLASSES, ("a", "c")), sorted(slow_zones(grid, ("a", "c")))
    for zone, (_, name, shape, membership) in zip(zones, expected, strict=True):
        polygon = shapely.Polygon(zone.outline, zone.holes)
        assert polygon.is_valid and polygon.equals(shape)
        assert (zone.name, zone.area) == (name, shape.area)
        assert zone.membership == pytest.approx(membership, abs=6e-4)


def test_unknown_ground_gives_no_zones():
    grid = TileGrid(np.full((3, 3), UNKNOWN, np.uint8), np.zeros((3, 3, 3), np.float32), 8, (24, 24))
    assert frame_zones(grid, CLASSES, CLASSES) == []
