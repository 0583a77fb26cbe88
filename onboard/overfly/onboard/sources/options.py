"""The `[camera]` table of the configuration."""

from typing import Annotated

import msgspec

Side = Annotated[int, msgspec.Meta(ge=16, le=8192)]


class SourceOptions(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What is asked of a live camera, and what is known of it."""

    size: tuple[Side, Side] = (1920, 1080)  # asked of a camera
    frame_rate: Annotated[float, msgspec.Meta(gt=0, le=240)] = 30.0  # asked of a camera
    lock_exposure: bool = False  # picamera2: keep exposure and white balance as they settle in level flight
    deadline: Annotated[float, msgspec.Meta(gt=0, le=600)] = 2.0  # seconds without a frame that make a stall
    # V4L2 and streams: seconds from the exposure to the stamp, if they have been measured.
    latency: Annotated[float, msgspec.Meta(ge=0, le=10)] | None = None
    # picamera2: degrees across the whole sensor. Raspberry Pi's fixed-lens modules need none.
    sensor_field_of_view: Annotated[float, msgspec.Meta(gt=0, lt=180)] | None = None

    def delay(self, typical: float) -> tuple[float, float]:
        """The latency and its error. A typical one may be out by as much again."""
        return (typical, typical) if self.latency is None else (self.latency, 0.0)
