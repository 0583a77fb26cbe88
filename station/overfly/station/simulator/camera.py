"""A pinhole camera fixed under the aircraft, looking down with the top of its picture forward."""

import math

import cv2
import numpy as np

from overfly.shared.geo.pose import Attitude
from overfly.shared.pixels import Bytes
from overfly.station.simulator.scenery import Scenery, centre_of
from overfly.station.simulator.settings import Settings

GAMMA = 2.2
_RAY_SPACING = 8  # pixels between the rays that are traced to hills; the rest are interpolated


def focal_length(settings: Settings) -> float:
    """The simulated camera's focal length in pixels."""
    return settings.size[0] / 2 / math.tan(math.radians(settings.field_of_view) / 2)


def ground_resolution(settings: Settings) -> float:
    """The metres that a pixel covers in level flight over ground at take-off height."""
    return settings.height / focal_length(settings)


def body_axes(attitude: Attitude) -> np.ndarray:
    """The directions of the nose, the right wing and the belly, each as (east, north, up)."""
    axes = np.array([[0, 1, 0], [1, 0, 0], [0, 0, -1]], float)
    for axis, angle in ((2, attitude.yaw or 0), (1, attitude.pitch), (0, attitude.roll)):
        axes = axes @ cv2.Rodrigues(axes[axis] * math.radians(angle))[0].T
    return axes


def as_gimbal(attitude: Attitude) -> Attitude:
    """The camera's own angles, as a gimbal would state them."""
    nose, wing, belly = body_axes(attitude)
    if math.hypot(*belly[:2]) < 1e-6:
        return Attitude(attitude.yaw, -90, 0)
    angles = math.atan2(belly[0], belly[1]), math.asin(belly[2]), math.atan2(-wing[2], nose[2])
    return Attitude(*map(math.degrees, angles))


class SimulatedCamera:
    """Renders the photo, and its true classes, from any position and attitude over the ground."""

    def __init__(self, ground: Scenery, settings: Settings) -> None:
        self._ground, self._settings = ground, settings
        image = ground.image
        shrink = ground.resolution / ground_resolution(settings)
        if shrink < 0.75:  # finer detail would alias
            size = [max(1, round(side * shrink)) for side in image.shape[1::-1]]
            image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
        self._scene = cv2.convertScaleAbs(image, alpha=2 ** (settings.light / GAMMA))

    def photo(self, east: float, north: float, attitude: Attitude) -> Bytes:
        """The BGR photo from this position and attitude. It is black beyond the ground's edge."""
        return self._view(self._scene, (east, north, self._settings.height), attitude, cv2.INTER_LINEAR, 0)

    def photo_anywhere(self, east: float, north: float, above: float, attitude: Attitude) -> Bytes:
        """As `photo`, from any height, and with the ground mirrored beyond its edge."""
        return self._view(self._scene, (east, north, above), attitude, cv2.INTER_LINEAR, None)

    def truth(self, east: float, north: float, attitude: Attitude) -> Bytes:
        """The class of each pixel of that photo, or 255."""
        assert self._ground.truth is not None
        place = east, north, self._settings.height
        return self._view(self._ground.truth, place, attitude, cv2.INTER_NEAREST, 255)

    def _view(
        self,
        picture: Bytes,
        place: tuple[float, float, float],
        attitude: Attitude,
        sampling: int,
        beyond: int | None,
    ) -> Bytes:
        (width, height), (east, north, above) = self._settings.size, place
        border, fill = cv2.BORDER_REFLECT if beyond is None else cv2.BORDER_CONSTANT, (beyond or 0,) * 3
        nose, wing, belly = body_axes(attitude)
        first = focal_length(self._settings) * belly - (width - 1) / 2 * wing + (height - 1) / 2 * nose
        to_ray = np.column_stack([wing, -nose, first])
        (x, y), (across, down) = centre_of(picture), np.divide(picture.shape[1::-1], self._ground.extent)
        if relief := self._ground.relief:
            # One ray more on every side, laid where cv2.resize takes its samples to lie.
            step = _RAY_SPACING
            columns, rows = (np.arange(-0.5, side / step + 1.5) * step - 0.5 for side in (width, height))
            rays = np.tensordot(to_ray, np.array(np.broadcast_arrays(columns, rows[:, None], 1)), 1)
            met = relief.meet((east, north, above), rays)
            right, below = (
                cv2.resize(traced.astype(np.float32), None, fx=step, fy=step)[step:, step:][:height, :width]
                for traced in (x + across * met[0], y - down * met[1])
            )
            return cv2.remap(picture, right, below, sampling, borderMode=border, borderValue=fill)
        # The ray (e, n, u) meets flat ground at (east, north) + above × (e, n) / −u.
        to_ground = np.array([[above, 0, -east], [0, above, -north], [0, 0, -1]])
        to_picture = np.array([[across, 0, x], [0, -down, y], [0, 0, 1]])
        return cv2.warpPerspective(
            picture,
            to_picture @ to_ground @ to_ray,
            (width, height),
            flags=sampling | cv2.WARP_INVERSE_MAP,
            borderMode=border,
            borderValue=fill,
        )
