"""The map as last saved, which a restart within the same flight carries on from."""

import zlib
from pathlib import Path

import msgspec

from overfly.onboard.pose.autopilot.flight import Flight
from overfly.onboard.recorder.layout import VERSION
from overfly.shared.files import write_atomically

NAME = "map.state"
_MAX_BYTES = 256 * 2**20


class Carried(msgspec.Struct, frozen=True, kw_only=True):
    """A saved map, with the moment of the flight at which it was saved."""

    version: int = VERSION
    flight: Flight
    nanoseconds: int  # the recording's clock at that moment of the flight
    state: bytes


def save(folder: Path, carried: Carried) -> None:
    """Write it into a flight's folder, atomically and with a checksum."""
    data = bytearray()
    msgspec.msgpack.Encoder().encode_into(carried, data, 4)  # a long flight's map is too large to copy about
    data[:4] = _checksum(memoryview(data)[4:])
    write_atomically(folder / NAME, data)


def load(folder: Path, flight: Flight) -> Carried | None:
    """None unless it is sound and surely of this flight."""
    try:
        if (folder / NAME).stat().st_size > _MAX_BYTES:
            return None
        data = memoryview((folder / NAME).read_bytes())
        if data[:4] != _checksum(data[4:]):
            return None
        carried = msgspec.msgpack.decode(data[4:], type=Carried)
    except (OSError, msgspec.DecodeError):
        return None
    return carried if carried.version == VERSION and flight.continues(carried.flight) else None


def _checksum(body: memoryview) -> bytes:
    return zlib.crc32(body).to_bytes(4, "little")
