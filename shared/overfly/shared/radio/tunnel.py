"""MAVLink's TUNNEL message, which autopilots route by its target and do not read."""

from typing import Any, TypeAlias

from pymavlink.dialects.v20 import common as mavlink

Component: TypeAlias = tuple[int, int]  # a system's id, and its component's

PAYLOAD_BYTES = 128
FRAME_BYTES = 17  # MAVLink 2's header and checksum, and TUNNEL's own fields
DAEMON = mavlink.MAV_COMP_ID_ONBOARD_COMPUTER
# Not system 255, which ArduPilot takes for the pilot's ground station.
STATION: Component = 254, mavlink.MAV_COMP_ID_USER1
_TYPE = mavlink.MAV_TUNNEL_PAYLOAD_TYPE_UNKNOWN  # the others are registered, or kept for local experiments


def send(link: mavlink.MAVLink, target: Component, payload: bytes) -> None:
    """Write one TUNNEL packet to `link`. The padding costs nothing: MAVLink 2 drops trailing zeros."""
    link.tunnel_send(*target, _TYPE, len(payload), payload.ljust(PAYLOAD_BYTES, b"\0"))


def payload_for(receiver: Component, message: Any) -> bytes | None:
    """The payload of a MAVLink message, if it is a TUNNEL packet of our kind to `receiver`."""
    if message.get_msgId() != mavlink.MAVLINK_MSG_ID_TUNNEL or message.payload_type != _TYPE:
        return None
    addressed = (message.target_system, message.target_component) == receiver
    return bytes(message.payload[: message.payload_length]) if addressed else None


def sender_of(message: Any) -> Component:
    """Who sent a MAVLink message."""
    return message.get_srcSystem(), message.get_srcComponent()
