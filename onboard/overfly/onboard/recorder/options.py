"""The `[recorder]` table of the configuration."""

import os
from pathlib import Path
from typing import Annotated

import msgspec


class RecorderOptions(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Where flights are recorded, and how much of the card they may take."""

    enabled: bool = True
    folder: str | None = None  # holds a folder for each flight
    frame_rate: Annotated[float, msgspec.Meta(ge=0, le=240)] = 2.0  # frames recorded a second
    jpeg_quality: Annotated[int, msgspec.Meta(ge=1, le=100)] = 90
    quota_mb: Annotated[float, msgspec.Meta(gt=0, le=1e12)] | None = None  # for all flights together
    keep_free_mb: Annotated[float, msgspec.Meta(ge=0, le=1e12)] = 100.0  # left for the rest of the system
    delete_oldest: bool = False  # make room by deleting earlier flights

    @property
    def path(self) -> Path:
        """The folder of all flights: as given, or else systemd's or the user's state folder."""
        if self.folder is not None:
            return Path(self.folder).expanduser()
        if systemd := os.environ.get("STATE_DIRECTORY"):
            return Path(systemd.split(":")[0], "recordings")
        try:
            state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
        except RuntimeError:  # a user without a home
            state = Path("/var/lib")
        return state / "overfly" / "recordings"
