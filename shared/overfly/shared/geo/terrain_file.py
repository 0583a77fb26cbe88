"""The terrain file: a DEM in a form that the aircraft reads without GDAL (docs/reference/model-file.md)."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta

from overfly.shared.envelope import Envelope
from overfly.shared.errors import OverflyError
from overfly.shared.geo.earth import metres_per_degree, wrap
from overfly.shared.geo.terrain import Terrain

SUFFIX = ".oft"
MAX_NODES = 2048  # along a side
MAX_BYTES = 2 * MAX_NODES**2 + 1024
_COUNTS = 65535
_TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


class TerrainError(OverflyError):
    """A terrain file or a DEM that cannot be used."""


_ENVELOPE = Envelope("terrain", 1, MAX_BYTES, TerrainError, "Make one from a DEM with `overfly terrain`.")


class _StoredTerrain(msgspec.Struct, forbid_unknown_fields=True):
    west: Annotated[float, Meta(ge=-180, le=180)]
    south: Annotated[float, Meta(ge=-90, le=90)]
    east_step: Annotated[float, Meta(ge=1e-9, le=360)]
    north_step: Annotated[float, Meta(ge=1e-9, le=180)]
    columns: Annotated[int, Meta(ge=1, le=MAX_NODES)]
    rows: Annotated[int, Meta(ge=1, le=MAX_NODES)]
    lowest: Annotated[float, Meta(ge=-10_000, le=10_000)]  # metres, at a count of 0
    span: Annotated[float, Meta(ge=0, le=10_000)]  # metres more, at the highest count
    counts: bytes

    def __post_init__(self) -> None:
        if len(self.counts) != 2 * self.columns * self.rows:
            raise ValueError(f"{len(self.counts)} bytes cannot be {self.columns} × {self.rows} heights")
        if self.south + (self.rows - 1) * self.north_step > 90 or (self.columns - 1) * self.east_step > 360:
            raise ValueError("it runs off the earth")


def encode(terrain: Terrain) -> bytes:
    """The bytes of a terrain's file. Heights are kept to a 65,535th of their range."""
    lowest, span = float(terrain.heights.min()), float(np.ptp(terrain.heights))
    counts = np.rint((terrain.heights - lowest) / (span or 1) * _COUNTS).astype("<u2")
    west, south, east_step, north_step = map(float, terrain[:4])
    rows, columns = counts.shape
    stored = _StoredTerrain(west, south, east_step, north_step, columns, rows, lowest, span, counts.tobytes())
    return _ENVELOPE.wrap(msgspec.msgpack.encode(stored))


def decode(blob: bytes, name: str = "The terrain") -> Terrain:
    """The terrain in a file's bytes, with every shape and bound checked; or TerrainError, using `name`."""
    if blob.startswith(_TIFF):
        raise TerrainError(
            f"{name} is a GeoTIFF, which the base install cannot read. On a computer with Overfly's extra "
            f"`ground`, run `overfly terrain DEM.tif`, and give the terrain{SUFFIX} that it writes."
        )
    try:
        stored = msgspec.msgpack.decode(_ENVELOPE.unwrap(blob, name), type=_StoredTerrain)
    except ValueError as error:
        raise TerrainError(f"{name} is not a valid terrain: {error}. {_ENVELOPE.remedy}") from error
    counts = np.frombuffer(stored.counts, "<u2").reshape(stored.rows, stored.columns)
    heights = counts * np.float32(stored.span / _COUNTS) + np.float32(stored.lowest)
    return Terrain(stored.west, stored.south, stored.east_step, stored.north_step, heights)


def load(path: Path) -> Terrain:
    """Read a terrain file or, with rasterio, a GeoTIFF DEM. Raises an OverflyError if it is not sound."""
    try:
        blob = _ENVELOPE.read(path)
    except OSError as error:
        raise TerrainError(f"Cannot read the terrain {path}: {error.strerror}.") from error
    if blob.startswith(_TIFF) and find_spec("rasterio"):
        from overfly.shared.geo.dem import convert

        return convert(path)
    return decode(blob, str(path))


def covers(terrain: Terrain, longitude: float, latitude: float) -> bool:
    """Whether the place lies within a step of its nodes."""
    node = np.array(terrain.to_nodes(longitude, latitude))
    return bool(((node >= -1) & (node <= terrain.heights.shape[::-1])).all())


def describe(terrain: Terrain) -> str:
    """A sentence on its size, place and relief."""
    rows, columns = terrain.heights.shape
    latitude = terrain.south + (rows - 1) * terrain.north_step / 2
    longitude = wrap(terrain.west + (columns - 1) * terrain.east_step / 2)
    east, north = np.multiply(metres_per_degree(latitude), (terrain.east_step, terrain.north_step))
    return (
        f"{columns * east:,.0f} × {rows * north:,.0f} m about {latitude:.5f},{longitude:.5f}, with a height "
        f"every {north:.0f} m and {np.ptp(terrain.heights):,.0f} m from the lowest to the highest."
    )
