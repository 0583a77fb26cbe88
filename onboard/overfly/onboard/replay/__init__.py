"""A recorded flight through the daemon's pipeline."""

from overfly.onboard.replay.flight import ReplayOptions, replay

__all__ = ["ReplayOptions", "replay"]
