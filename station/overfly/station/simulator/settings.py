"""The settings of a simulated flight."""

from dataclasses import dataclass

from overfly.shared.errors import OverflyError


class SimulationError(OverflyError):
    """A flight that cannot be simulated."""


LOWEST = 2  # metres between the aircraft and the ground
_LIMITS = {
    "height": (LOWEST, 20_000, "metres"),
    "speed": (0.5, 500, "metres a second"),
    "tilt": (0, 30, "degrees"),
    "gps_noise": (0, 100, "metres"),
    "gps_bias": (0, 100, "metres"),
    "control_points": (0, 100, "points"),
    "attitude_error": (0, 20, "degrees"),
    "light": (-6, 6, "stops"),
    "overlap": (0, 0.9, "of a frame"),
    "field_of_view": (10, 90, "degrees"),
    "rate": (0.1, 60, "frames a second"),
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    """The simulated aircraft and camera. Raises SimulationError for a value out of range."""

    height: float = 120.0  # metres above take-off
    speed: float = 15.0  # metres a second
    tilt: float = 0.0  # degrees that the aircraft leans, with its camera fixed to it
    gps_noise: float = 0.0  # standard deviation in metres, each way
    gps_bias: float = 0.0  # metres, the same way throughout
    attitude_error: float = 0.0  # standard deviation in degrees, of yaw, pitch and roll each
    light: float = 0.0  # stops brighter than the picture of the ground
    overlap: float = 0.3  # between neighbouring lines
    field_of_view: float = 80.0  # degrees across the frame's width
    size: tuple[int, int] = (800, 600)  # of a frame
    rate: float = 2.0  # frames a second
    control_points: int = 0  # that are marked in written photos
    seed: int = 0

    def __post_init__(self) -> None:
        for name, (least, most, unit) in _LIMITS.items():
            if not least <= (value := getattr(self, name)) <= most:
                raise SimulationError(
                    f"--{name.replace('_', '-')} is {value:g}; give {least} to {most} {unit}."
                )
        width, height = self.size
        if not 64 <= height <= width <= 4096:
            raise SimulationError(
                f"--size is {width}x{height}; give 64 to 4096 pixels each way, the longer side first."
            )
