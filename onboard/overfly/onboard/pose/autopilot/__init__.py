"""The MAVLink link to the autopilot: pose, time, the flight's identity, and notes to the pilot."""

from overfly.onboard.pose.autopilot.flight import Flight
from overfly.onboard.pose.autopilot.link import Autopilot, AutopilotHealth
from overfly.onboard.pose.autopilot.options import AutopilotOptions
from overfly.onboard.pose.autopilot.ports import AutopilotError

__all__ = ["Autopilot", "AutopilotError", "AutopilotHealth", "AutopilotOptions", "Flight"]
