"""Finds the MAVLink messages that Overfly uses, for pymavlink to decode.

pymavlink's own parser is not used. After a false start byte it drops the sound packets that follow, up to
the false length, and it decodes every message, where we need few of them.
"""

import re
from collections.abc import Iterator
from mmap import mmap
from typing import Any, TypeAlias

from pymavlink.dialects.v20 import common as mavlink

Message: TypeAlias = Any  # one of pymavlink's classes, each with fields of its own

_RECEIVED = (
    mavlink.MAVLINK_MSG_ID_HEARTBEAT,
    mavlink.MAVLINK_MSG_ID_SYSTEM_TIME,
    mavlink.MAVLINK_MSG_ID_GPS_RAW_INT,
    mavlink.MAVLINK_MSG_ID_GPS2_RAW,
    mavlink.MAVLINK_MSG_ID_ATTITUDE,
    mavlink.MAVLINK_MSG_ID_GLOBAL_POSITION_INT,
    mavlink.MAVLINK_MSG_ID_RADIO_STATUS,
    mavlink.MAVLINK_MSG_ID_TIMESYNC,
    mavlink.MAVLINK_MSG_ID_FLIGHT_INFORMATION,
    mavlink.MAVLINK_MSG_ID_GIMBAL_DEVICE_ATTITUDE_STATUS,
)
_V1_IDS = b"|".join(re.escape(bytes([number])) for number in _RECEIVED if number < 256)
_V2_IDS = b"|".join(re.escape(number.to_bytes(3, "little")) for number in _RECEIVED)
_TUNNEL = re.escape(mavlink.MAVLINK_MSG_ID_TUNNEL.to_bytes(3, "little"))
# Lengths under 96 leave room for extensions; TUNNEL has up to 133. A group is the flag of a signed packet.
_HEADER = re.compile(
    rb"\xfe[\0-\x5f]...(?:%b)|\xfd[\0-\x5f](?:\0|(\x01))....(?:%b)|\xfd[\0-\x85](?:\0|(\x01))....%b"
    % (_V1_IDS, _V2_IDS, _TUNNEL),
    re.DOTALL,
)
_CHECKSUM = 2
_decode = mavlink.MAVLink(None).decode


def scan(data: bytes | mmap) -> Iterator[tuple[int, int, Message | None]]:
    """Our messages in MAVLink 1 or 2, found by header and checksum, with where each starts and ends.

    Everything else is passed over. None marks a packet that runs past the end of the data.
    """
    position = 0
    while match := _HEADER.search(data, position):
        start, payload = match.span()
        signature = mavlink.MAVLINK_SIGNATURE_BLOCK_LEN if match.lastindex else 0
        end, position = payload + data[start + 1] + _CHECKSUM + signature, start + 1
        if end > len(data):
            yield start, len(data), None
            continue
        try:
            message = _decode(bytearray(data[start:end]))
        except mavlink.MAVError:
            continue
        position = end
        yield start, end, message


class Parser:
    """`scan` for bytes that come in pieces."""

    def __init__(self) -> None:
        self._rest = b""

    def feed(self, data: bytes) -> list[Message]:
        """The messages that these bytes complete."""
        data, messages = self._rest + data, []
        keep = tail = max(0, len(data) - mavlink.HEADER_LEN_V2)
        for start, end, message in scan(data):
            if message is None:
                keep = min(keep, start)
            else:
                messages.append(message)
                keep = max(end, tail)
        self._rest = data[keep:]
        return messages
