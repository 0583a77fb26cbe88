"""Telling one flight from another without the computer's wall clock, which a Pi does not keep."""

from pathlib import Path

import msgspec

_SAME_BOOT = 2.0  # seconds by which two estimates of the autopilot's start may differ
LONGEST_GAP = 120.0  # unseen seconds after which the aircraft may have landed and flown again


class Flight(msgspec.Struct, frozen=True, kw_only=True):
    """One moment of a flight, which lasts from an arming or a boot of the autopilot to the next."""

    system: int
    armed: bool
    uptime: float  # the autopilot's, in seconds
    host_boot: str | None  # names this boot of our own computer
    booted_at: float  # the autopilot's start on that boot's monotonic clock
    booted_utc: float | None  # and by its GPS
    arming: int | None = None  # its stamp of the latest arming, if it gives one

    def continues(self, earlier: "Flight") -> bool:
        """Whether both moments surely belong to one flight."""
        if not (self.armed and earlier.armed and self.system == earlier.system):
            return False
        if earlier.arming not in (None, self.arming):
            return False
        if not 0 <= self.uptime - earlier.uptime <= LONGEST_GAP:
            return False
        if self.host_boot is not None and self.host_boot == earlier.host_boot:
            return abs(self.booted_at - earlier.booted_at) < _SAME_BOOT
        if self.booted_utc is None or earlier.booted_utc is None:
            return False
        return abs(self.booted_utc - earlier.booted_utc) < _SAME_BOOT


def host_boot() -> str | None:
    """Linux's id for this boot of the computer, or None elsewhere."""
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:  # not Linux
        return None
