"""One flight: at any moment, what the camera sees and what the aircraft's sensors say."""

import math
from collections.abc import Callable

import numpy as np

from overfly.shared.geo.pose import Attitude, Pose
from overfly.shared.pixels import Bytes
from overfly.station.simulator.camera import SimulatedCamera, ground_resolution
from overfly.station.simulator.route import Route
from overfly.station.simulator.scenery import Scenery
from overfly.station.simulator.settings import LOWEST, Settings, SimulationError

LONGEST = 24 * 3600  # seconds
LEAN = math.radians(30)  # right of the nose, as in a crosswind, so that a tilt is both pitch and roll
_LANDED = 0.2  # metres from the ground to the camera of an aircraft that stands on it
WAVES = 16  # a sensor's error wanders: it is a sum of this many slow waves


class Survey:
    """A flight over some ground, which gives the photo and the pose at any time.

    Time is in seconds from the start. Before it and after `duration` the aircraft hovers.
    """

    def __init__(self, ground: Scenery, settings: Settings) -> None:
        self.ground, self.settings = ground, settings
        summit = ground.relief.limits[1] if ground.relief else 0.0
        if settings.height - summit < LOWEST:
            raise SimulationError(
                f"At --height {settings.height:g} the aircraft would not clear the ground, which rises "
                f"{summit:.0f} m above take-off. Give a --height of {math.ceil(summit + LOWEST)} or more."
            )
        # Lines are spaced for the highest ground, of which a frame shows least.
        finest = ground_resolution(settings) * (1 - summit / settings.height)
        width, height = np.multiply(settings.size, finest).tolist()
        self.route = Route(ground.extent, (width, height), settings.overlap)
        self.duration = self.route.length / settings.speed
        if self.duration > LONGEST:
            raise SimulationError(
                f"The survey would take {self.duration / 3600:.0f} hours; the limit is {LONGEST // 3600}. "
                "Give a greater --height or --speed, or a smaller --area."
            )
        self._camera = SimulatedCamera(ground, settings)
        tilt = math.radians(settings.tilt)
        roll = math.asin(math.sin(tilt) * math.sin(LEAN))
        self._pitch, self._roll = (
            -math.degrees(math.acos(math.cos(tilt) / math.cos(roll))),
            math.degrees(roll),
        )
        rng = np.random.default_rng(settings.seed)
        self._gps_error = _wandering(rng, 2, settings.gps_noise)
        self._attitude_error = _wandering(rng, 3, settings.attitude_error)
        bearing = rng.uniform(0, math.tau)
        self._gps_bias = settings.gps_bias * np.array([math.sin(bearing), math.cos(bearing)])

    def true_state(self, time: float) -> tuple[float, float, Attitude]:
        """Metres east and north of the origin, and the attitude."""
        point = self.route.at(time * self.settings.speed)
        return point.east, point.north, Attitude(point.heading, self._pitch, self._roll)

    def photo(self, time: float) -> Bytes:
        return self._camera.photo(*self.true_state(time))

    def photo_from(self, stated: Pose, time: float) -> Bytes:
        """The photo of an aircraft that flies its own route, and states this pose with errors."""
        east, north = self.ground.projection(stated.longitude, stated.latitude) - self._gps_error(time)
        angles = np.array([stated.attitude.yaw or 0, stated.attitude.pitch, stated.attitude.roll])
        attitude = Attitude(*(angles - self._attitude_error(time)))
        return self._camera.photo_anywhere(east, north, max(stated.height or 0, _LANDED), attitude)

    def truth(self, time: float) -> Bytes:
        return self._camera.truth(*self.true_state(time))

    def pose(self, time: float) -> Pose:
        """The pose that the aircraft reports at this time, including its sensors' errors."""
        east, north, attitude = self.true_state(time)
        error = self._gps_error(time) + self._gps_bias
        angles = self._attitude_error(time) + np.array([attitude.yaw, attitude.pitch, attitude.roll])
        latitude, longitude = self.ground.to_earth(east + error[0], north + error[1])
        return Pose(
            latitude=latitude,
            longitude=longitude,
            height=self.settings.height,
            attitude=Attitude(*(math.remainder(angle, 360) for angle in angles)),
            accuracy=max(self.settings.gps_noise, 0.02),  # what the best receivers state
        )

    def velocity(self, time: float) -> tuple[float, float]:
        """Metres a second, east and north."""
        speed = self.settings.speed if 0 <= time < self.duration else 0
        heading = math.radians(self.route.at(time * self.settings.speed).heading)
        return speed * math.sin(heading), speed * math.cos(heading)


def _wandering(rng: np.random.Generator, count: int, deviation: float) -> Callable[[float], np.ndarray]:
    """So many independent errors of that standard deviation, as a function of time."""
    periods, phases = rng.uniform(5, 60, (count, WAVES)), rng.random((count, WAVES))
    size = deviation * math.sqrt(2 / WAVES)
    return lambda time: size * np.sin(2 * np.pi * (time / periods + phases)).sum(axis=1)
