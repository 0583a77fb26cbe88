"""Made-up maps and messages, for the ground side."""

import numpy as np

from overfly.shared.geo.zones import (
    FIRST_PIECE,
    NO_ZONE,
    PATCH,
    GroundZone,
    MapChanges,
    MapGrid,
    Patch,
    Piece,
)
from overfly.shared.messages import Status

HEADER = {"version": 1, "session": "test", "sequence": 1, "time": 0.0}


def dotted(count, classes=("water", "forest"), grid=None, revision=1, radius=9):
    """A snapshot of round zones, one in each patch. The first is south-west of the origin."""
    grid, across = grid or MapGrid(47.0, 8.0, 1.0), int(np.ceil(np.sqrt(count)))
    away = np.hypot(*(np.mgrid[:PATCH, :PATCH] - 15.5))
    zones, patches = [], []
    for number in range(1, count + 1):
        y, x = (place - 1 for place in divmod(number - 1, across))
        inside, label = away < radius - number % 3, (number - 1) % len(classes)
        longitude, latitude = grid.to_degrees((x + 0.5) * PATCH, (y + 0.5) * PATCH)
        place = round(latitude * 1e7), round(((longitude + 180) % 360 - 180) * 1e7)
        size = int(inside.sum())
        zones.append(GroundZone(number, classes[label], *place, size * 100, 50 + number % 50, 3, 25))
        cells = np.where(inside, FIRST_PIECE, NO_ZONE).astype(np.uint8).tobytes()
        patches.append(Patch.of(x, y, cells, (Piece(number, label, size, 528, 80, 3, 25),)))
    return MapChanges(
        revision=revision,
        next_id=count + 1,
        whole=True,
        grid=grid,
        classes=tuple(classes),
        zones=tuple(zones),
        patches=tuple(patches),
    )


def status(**fields):
    return Status(**HEADER | {"state": "running"} | fields)
