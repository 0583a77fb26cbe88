"""What a running daemon has put on its card so far."""

from contextlib import suppress

import msgspec

from overfly.onboard.daemon.map_outputs import Saved
from overfly.onboard.recorder import Recording, carry, layout
from overfly.shared.errors import OverflyError
from overfly.shared.geo.zone_map import ZoneMap


def saved_map(card):
    """The map that a restart would carry on with; None until one is saved."""
    for path in card.glob(f"*/{carry.NAME}"):
        carried = msgspec.msgpack.decode(path.read_bytes()[4:], type=carry.Carried)
        return ZoneMap.of(msgspec.msgpack.decode(carried.state, type=Saved).map)
    return None


def saved_records(card, topic, since=0.0):
    """Of the newest flight, decoded."""
    for flight in layout.flights(card)[-1:]:
        with suppress(OverflyError):  # its first segment is still empty
            return [msgspec.json.decode(record.data) for record in Recording(flight).records({topic}, since)]
    return []
