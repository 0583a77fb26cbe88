"""The `[autopilot]` table of the configuration."""

from typing import Annotated

import msgspec


class AutopilotOptions(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How to reach the autopilot, and what to ask of it."""

    connection: str | None = None  # /dev/ttyAMA0, udpin:HOST:PORT, udpout:HOST:PORT or tcp:HOST:PORT
    baud: Annotated[int, msgspec.Meta(ge=1200, le=12_000_000)] = 921_600
    system: Annotated[int, msgspec.Meta(ge=1, le=255)] | None = None  # needed if several aircraft are heard
    rate: Annotated[float, msgspec.Meta(ge=1, le=200)] = 20.0  # positions and attitudes asked for a second
    gimbal: bool | None = None  # whether our camera rides on the aircraft's MAVLink gimbal
    note_interval: Annotated[float, msgspec.Meta(ge=0, le=3600)] = 5.0  # seconds between notes; 0 sends none
