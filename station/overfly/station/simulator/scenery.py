"""Ground at a place on the earth."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyproj
from numpy.typing import ArrayLike

from overfly.shared.pixels import Bytes
from overfly.station.simulator import landscape
from overfly.station.simulator.landscape.layout import RESOLUTION
from overfly.station.simulator.relief import Relief
from overfly.station.simulator.settings import SimulationError

ORIGIN = (50.85, 34.6)  # farmland near Sumy, where the method comes from
AREA = (400.0, 300.0)
_REACH = 20_000  # metres
SIDES = (100, 1000)  # of a synthetic landscape, in metres; the largest takes 700 MB to paint


@dataclass(frozen=True, eq=False)
class Scenery:
    """A picture with north up. Positions are metres east and north of its centre, the origin."""

    image: Bytes  # BGR
    resolution: float  # metres a pixel
    origin: tuple[float, float]  # latitude and longitude
    truth: Bytes | None = None  # an index into `classes` for each pixel, or 255
    classes: tuple[str, ...] = ()
    relief: Relief | None = None  # None for flat ground

    def __post_init__(self) -> None:
        check_origin(self.origin)

    @property
    def extent(self) -> tuple[float, float]:
        """Metres from west to east and from south to north."""
        return self.image.shape[1] * self.resolution, self.image.shape[0] * self.resolution

    @cached_property
    def projection(self) -> pyproj.Proj:
        return projection_about(self.origin)

    def to_earth(self, east: float, north: float) -> tuple[float, float]:
        """Convert metres east and north of the origin to latitude and longitude."""
        return self.projection(east, north, inverse=True)[::-1]

    def require_near(self, place: tuple[float, float]) -> None:
        """Raise SimulationError unless an aircraft at this latitude and longitude could reach the ground."""
        if (metres := np.hypot(*self.projection(*place[::-1]))) > _REACH + max(self.extent):
            raise SimulationError(
                f"The aircraft stands {metres / 1000:,.0f} km from the ground, whose middle is at "
                f"{self.origin[0]:.5f},{self.origin[1]:.5f}. Start the autopilot with its home there."
            )

    def to_pixels(self, longitudes_and_latitudes: ArrayLike) -> np.ndarray:
        """Points × (x, y) in the picture, whose first pixel has its centre at (0, 0)."""
        east, north = self.projection(*np.asarray(longitudes_and_latitudes, float).T)
        return np.column_stack([east, -north]) / self.resolution + centre_of(self.image)


def centre_of(image: np.ndarray) -> np.ndarray:
    """The (x, y) of an image's centre, in pixels."""
    return (np.array(image.shape[1::-1]) - 1) / 2


def projection_about(origin: tuple[float, float]) -> pyproj.Proj:
    """A projection to metres east and north of `origin`, which is a latitude and a longitude."""
    return pyproj.Proj(proj="aeqd", lat_0=origin[0], lon_0=origin[1], datum="WGS84")


def check_origin(origin: tuple[float, float]) -> None:
    """Raise SimulationError unless this latitude and longitude can be flown over."""
    # Nearer a pole, north turns noticeably from one side of a survey to the other.
    if not (abs(origin[0]) <= 85 and abs(origin[1]) <= 180):
        raise SimulationError(
            f"The origin is {origin[0]:g},{origin[1]:g}; give a latitude from -85 to 85, then a longitude "
            "from -180 to 180."
        )


def synthetic_ground(
    seed: int, origin: tuple[float, float] = ORIGIN, area: tuple[float, float] = AREA
) -> Scenery:
    """A generated landscape of `area` metres, centred on `origin`. Each seed gives another."""
    if not all(SIDES[0] <= side <= SIDES[1] for side in area):
        raise SimulationError(
            f"--area is {area[0]:g}x{area[1]:g}; the synthetic landscape takes {SIDES[0]} to {SIDES[1]} "
            "metres each way."
        )
    land = landscape.render(seed, round(area[0] / RESOLUTION), round(area[1] / RESOLUTION))
    return Scenery(land.image, land.resolution, origin, land.truth, land.classes)
