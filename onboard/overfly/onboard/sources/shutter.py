"""Keeps a Pi camera's pictures sharp, and locks its exposure only once it sees the ground from above."""

from collections.abc import Callable
from typing import Any, TypeAlias

from overfly.shared.geo.earth import metres_between
from overfly.shared.geo.pose import Pose

PoseAt: TypeAlias = Callable[[float], Pose | None]

_SETTLING = 30  # frames of level flight that exposure and white balance get before they are locked
_ALOFT, _LANDED = 10.0, 2.0  # metres above take-off; aloft, the aircraft's shadow no longer fills the view
_CLIMBING = 0.5  # metres a second
_SPAN = 0.5  # seconds over which motion is measured
_BLUR = 1.5  # pixels that the ground may move during an exposure
_LONGEST, _UNKNOWN = 5000, 2000  # microseconds: for vibration and turns; and while the motion is unknown
_MOST_GAIN = 8.0  # past this the picture would darken, which is worse than blur
_SLACK = 1.25  # a factor, above any sensor's least gain, within which the shutter is left alone
_AUTOMATIC = {"ExposureTime": 0, "AnalogueGain": 0.0, "ColourGains": (0.0, 0.0)}


class Shutter:
    """Decides the camera's exposure controls from each frame's metadata and the aircraft's motion.

    libcamera has no control for the longest automatic exposure, and in poor light it takes the whole frame.
    So past the limit the shutter is fixed, and automatic gain alone follows the light.
    """

    def __init__(self, lock: bool) -> None:
        self.controls: dict[str, Any] = {}  # those in force, to be set again when the camera is reopened
        self._lock, self._settled = lock, 0
        self._locked: float | None = None  # the shutter time times the gain

    def see(
        self, metadata: dict[str, Any], moment: float, focal_length: float, poses: PoseAt
    ) -> dict[str, Any]:
        """The controls to change after a frame taken at `moment`. `focal_length` is in pixels."""
        if not (shutter := metadata.get("ExposureTime")) or "AnalogueGain" not in metadata:
            return {}
        light = shutter * metadata["AnalogueGain"] * metadata.get("DigitalGain", 1.0)
        limit, landed = self._follow(poses(moment - _SPAN), poses(moment), focal_length)
        limit = round(max(limit, (self._locked or light) / _MOST_GAIN))
        fixed = self.controls.get("ExposureTime", 0)
        changes: dict[str, Any] = {}
        if self._locked and landed:  # the next flight has light of its own
            self._locked, changes = None, dict(_AUTOMATIC)
        elif self._locked:
            if fixed > limit * _SLACK:
                changes = {"ExposureTime": limit, "AnalogueGain": self._locked / limit}
        elif self._lock and self._settled >= _SETTLING:
            self._locked = light
            changes = {name: metadata[name] for name in _AUTOMATIC if name in metadata}
            changes["AnalogueGain"] = light / shutter
        elif not fixed:
            if shutter > limit * _SLACK**2:
                changes = {"ExposureTime": limit}
        elif light <= min(fixed, limit) * _SLACK:  # gain can fall no further
            changes = {"ExposureTime": 0}
        elif not 1 / _SLACK < fixed / limit < _SLACK:
            changes = {"ExposureTime": limit if light > limit * _SLACK else 0}
        self.controls |= changes
        return changes

    def _follow(self, before: Pose | None, now: Pose | None, focal_length: float) -> tuple[float, bool]:
        """The longest sharp exposure in microseconds, and whether the aircraft is known to be down."""
        if not (before and now) or before.height is None or now.height is None:
            return _UNKNOWN, False
        level = now.height >= _ALOFT and abs(now.height - before.height) < _CLIMBING * _SPAN
        self._settled = self._settled + 1 if level else 0
        speed = metres_between((before.latitude, before.longitude), (now.latitude, now.longitude)) / _SPAN
        pixels_a_second = focal_length * speed / max(now.height, _LANDED)
        return _BLUR * 1e6 / max(pixels_a_second, _BLUR * 1e6 / _LONGEST), now.height < _LANDED
