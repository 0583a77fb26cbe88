"""One picture on its way through the pipeline."""

from dataclasses import dataclass

from overfly.shared.geo.lens import Lens
from overfly.shared.geo.pose import Pose
from overfly.shared.pixels import Pixels


@dataclass(frozen=True, slots=True)
class Frame:
    """A picture's pixels, with its time and whatever its source states of it."""

    pixels: Pixels
    time: float  # the middle of the exposure, in seconds on the source's clock (time.monotonic when live)
    index: int  # counts every frame the source captured, dropped ones too
    name: str | None = None  # a photo's path from the flight's folder, with forward slashes
    utc: float | None = None  # Unix time of the exposure, when the source states it
    lens: Lens | None = None  # when the source knows it
    pose: Pose | None = None  # when the source itself states one, as a geotagged photo does
    ground_resolution: float | None = None  # metres a pixel, when the source states it
    orientation: int = 1  # the EXIF orientation that was applied to a photo's pixels
    scale: float | None = None  # the scale that was set for the flight that recorded it
    reduction: int = 1  # a photo was decoded this many times smaller
    time_error: float = 0.0  # seconds by which `time` may be out: one standard deviation
