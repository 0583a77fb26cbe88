"""Seeded ways to spoil bytes, and the values inside msgpack or JSON."""

import math
from random import Random
from typing import Any

_ODD_NUMBERS = (0, 1, -1, 2, 255, 256, 1024, 65535, 2**31 - 1, -(2**31), 2**53, 2**63 - 1, 2**64 - 1)
_ODD_VALUES = (
    *_ODD_NUMBERS,
    *(math.nan, math.inf, -math.inf, 1e308, 5e-324, 0.5, None, True),
    *("", "x" * 3000, "\x1b[2J\0", "<script>", b"", b"\xff" * 40, [], [[]] * 500, {}, {"type": "zones"}),
)
# Lengths and counts far larger than what follows them, and nesting without end.
_TRAPS = (
    b"\xdd\xff\xff\xff\xff",
    b"\xdf\x7f\xff\xff\xff",
    b"\xc6\xff\xff\xff\xff",
    b"\xff" * 8,
    b"\x91" * 3000,
)


def spoil_bytes(data: bytes, draw: Random) -> bytes:
    spoilt, at = bytearray(data), draw.randrange(len(data) or 1)
    match draw.randrange(7) if data else 6:
        case 0:
            del spoilt[at:]
        case 1:
            for _ in range(draw.choice((1, 1, 2, 20))):
                spoilt[draw.randrange(len(data))] ^= 1 << draw.randrange(8)
        case 2:
            trap = draw.choice(_TRAPS)
            spoilt[at : at + draw.choice((0, 1, len(trap)))] = trap
        case 3:
            spoilt[at : at + 512] = bytes(len(spoilt[at : at + 512]))  # a sector that was never written
        case 4:
            del spoilt[at : at + draw.randrange(1, 64)]
        case 5:
            spoilt[at:at] = data[draw.randrange(len(data)) :][:256]
        case _:
            return draw.randbytes(draw.randrange(200))
    return bytes(spoilt)


def spoil_value(value: Any, draw: Random) -> Any:
    """A copy with one part, at any depth, changed, dropped or repeated."""
    if isinstance(value, dict | list) and value and draw.random() < 0.93:
        copy = value.copy()
        key = draw.choice(list(copy)) if isinstance(copy, dict) else draw.randrange(len(copy))
        roll = draw.random()
        if roll < 0.05:
            del copy[key]
        elif roll < 0.1 and isinstance(copy, list):
            copy += [copy[key]] * draw.choice((1, 300))
        else:
            copy[key] = spoil_value(copy[key], draw)
        return copy
    if isinstance(value, bytes) and draw.random() < 0.8:
        return draw.choice((spoil_bytes(value, draw), draw.randbytes(len(value)), b"\xff" * len(value)))
    if isinstance(value, int) and 0 <= value < 2**62 and draw.random() < 0.7:
        return draw.choice((value + 1, value - 1, value * 2, draw.choice(_ODD_NUMBERS)))
    return draw.choice(_ODD_VALUES)
