"""The page for the demo's flight, over the landscape that it flies."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import rasterio
from rasterio.transform import Affine

from overfly.onboard.recorder import RecorderOptions
from overfly.station.page.live import LiveFlight
from overfly.station.page.server import Page
from overfly.station.simulator.scenery import Scenery


@contextmanager
def demo_page(ground: Scenery, endpoint: str) -> Iterator[Page]:
    """Serve a page that follows the daemon at `endpoint`, with `ground` as its background."""
    (east, north), (rows, columns) = ground.extent, ground.image.shape[:2]
    place = Affine(ground.resolution, 0, -east / 2, 0, -ground.resolution, north / 2)
    with tempfile.TemporaryDirectory(prefix="overfly-") as folder:
        path = Path(folder, "landscape.tif")
        with rasterio.open(
            path, "w", "GTiff", columns, rows, 3, ground.projection.srs, place, "uint8"
        ) as file:
            file.write(ground.image.transpose(2, 0, 1)[::-1])
        with LiveFlight(endpoint, RecorderOptions(enabled=False)) as flight:
            flight.name = "Synthetic demo flight"
            with Page(flight, background=path) as page:
                yield page
