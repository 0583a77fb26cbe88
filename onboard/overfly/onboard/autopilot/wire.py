"""The few MAVLink messages that Overfly uses.

pymavlink's `common` dialect is not used, for three reasons. Where it has no bytecode yet, as after an
install by uv, importing it leaves over 60 MB behind, which the daemon cannot spare. After a false start
byte its parser drops the sound packets that follow, up to the false length. And it decodes every message,
so a log takes over ten times as long. The tests hold this table and its framing to pymavlink's.
"""

import re
import struct
from collections.abc import Iterator
from mmap import mmap
from typing import Any, NamedTuple

from pymavlink.generator.mavcrc import x25crc


class Kind(NamedTuple):
    id: int
    crc_extra: int
    layout: struct.Struct
    fields: tuple[str, ...]  # in the order of the wire; `x` in the layout skips what we do not use


def _kind(number: int, crc_extra: int, layout: str, fields: str) -> Kind:
    return Kind(number, crc_extra, struct.Struct("<" + layout), tuple(fields.split()))


HEARTBEAT = _kind(0, 50, "4xBBBBB", "type autopilot base_mode system_status mavlink_version")
SYSTEM_TIME = _kind(2, 137, "QI", "time_unix_usec time_boot_ms")
GPS_RAW_INT = _kind(24, 24, "28xB5xI", "fix_type h_acc")
GPS2_RAW = _kind(124, 87, "32xB", "fix_type")
ATTITUDE = _kind(30, 39, "Ifff", "time_boot_ms roll pitch yaw")
GLOBAL_POSITION_INT = _kind(33, 104, "Iii4xi", "time_boot_ms lat lon relative_alt")
COMMAND_LONG = _kind(76, 152, "ff20xHBB", "param1 param2 command target_system target_component")
TIMESYNC = _kind(111, 34, "qq", "tc1 ts1")
STATUSTEXT = _kind(253, 83, "B50s", "severity text")
FLIGHT_INFORMATION = _kind(264, 49, "Q", "arming_time_utc")  # despite its name, counted from the boot
GIMBAL_DEVICE_ATTITUDE_STATUS = _kind(285, 137, "4xffff16xH", "w x y z flags")

_RECEIVED = {
    kind.id: kind
    for kind in (
        HEARTBEAT,
        SYSTEM_TIME,
        GPS_RAW_INT,
        GPS2_RAW,
        ATTITUDE,
        GLOBAL_POSITION_INT,
        TIMESYNC,
        FLIGHT_INFORMATION,
        GIMBAL_DEVICE_ATTITUDE_STATUS,
    )
}
_V1, _V2 = 0xFE, 0xFD
_LONGEST_HEADER = 10
_V1_IDS = b"|".join(re.escape(bytes([number])) for number in _RECEIVED if number < 256)
_V2_IDS = b"|".join(re.escape(number.to_bytes(3, "little")) for number in _RECEIVED)
# Lengths under 96 leave room for extensions.
_START = re.compile(rb"\xfe[\0-\x5f]...(%b)|\xfd[\0-\x5f][\0\1]....(%b)" % (_V1_IDS, _V2_IDS), re.DOTALL)


class Message(NamedTuple):
    kind: Kind
    system: int
    component: int
    fields: dict[str, Any]


def scan(data: bytes | mmap) -> Iterator[tuple[int, int, Message | None]]:
    """Our messages in MAVLink 1 or 2, found by header and checksum, with where each starts and ends.

    Everything else is passed over. None marks a packet that runs past the end of the data.
    """
    position = 0
    while match := _START.search(data, position):
        start, payload = match.span()
        end, position = payload + data[start + 1], start + 1
        kind = _RECEIVED[int.from_bytes(match[1] or match[2], "little")]
        if end + 2 > len(data):
            yield start, len(data), None
        elif data[end : end + 2] == _checksum(data[start + 1 : end], kind):
            position, sender = end + 2, start + (3 if data[start] == _V1 else 5)
            # MAVLink 2 leaves out a payload's trailing zeros.
            values = kind.layout.unpack_from(data[payload:end].ljust(kind.layout.size, b"\0"))
            fields = dict(zip(kind.fields, values, strict=True))
            yield start, position, Message(kind, data[sender], data[sender + 1], fields)


class Parser:
    """`scan` for bytes that come in pieces."""

    def __init__(self) -> None:
        self._rest = b""

    def feed(self, data: bytes) -> list[Message]:
        data, messages = self._rest + data, []
        keep = max(0, len(data) - _LONGEST_HEADER)
        for start, end, message in scan(data):
            if message is None:
                keep = min(keep, start)
            else:
                messages.append(message)
                keep = max(end, len(data) - _LONGEST_HEADER)
        self._rest = data[keep:]
        return messages


def pack(kind: Kind, sequence: int, system: int, component: int, *values: Any) -> bytes:
    """One MAVLink 2 packet, from values in the order of `kind.fields`."""
    payload = kind.layout.pack(*values).rstrip(b"\0") or b"\0"
    body = bytes([len(payload), 0, 0, sequence % 256, system, component]) + kind.id.to_bytes(3, "little")
    return bytes([_V2]) + body + payload + _checksum(body + payload, kind)


def _checksum(body: bytes, kind: Kind) -> bytes:
    return x25crc(body + bytes([kind.crc_extra])).crc.to_bytes(2, "little")
