"""The link across a modelled telemetry radio, in simulated time."""

import random

import pytest
from msgspec.structs import replace
from pymavlink.dialects.v20 import common as mavlink
from tests.support.maps import dotted, status
from tests.support.radio_flight import RadioFlight
from tests.support.scripted_autopilot import packed

from overfly.shared.geo.zones import FIRST_PIECE, NO_ZONE, PATCH, FrameZone, MapChanges, Patch
from overfly.shared.link import keys
from overfly.shared.messages import UNSENT, Map, Zones
from overfly.shared.radio import tunnel


@pytest.fixture
def folder(tmp_path):
    keys.pair(tmp_path)
    return tmp_path


def survey(seconds, rewritten):
    """A new zone every other second. Each second, so many patches change, as when poses are corrected."""
    draw, whole = random.Random(0), dotted(seconds // 2)
    yield 0, replace(whole, zones=(), patches=())
    for second in range(1, seconds):
        seen = second // 2 + 1
        numbers = {seen - 1, *draw.sample(range(seen), min(seen, rewritten))}
        patches = []
        for old in (whole.patches[number] for number in numbers):
            cells = bytearray(old.cells())
            for place in draw.sample(range(PATCH * PATCH), 40):
                cells[place] = draw.choice((NO_ZONE, FIRST_PIECE))
            patches.append(Patch.of(old.x, old.y, bytes(cells), old.pieces))
        zones = tuple(replace(whole.zones[number], sightings=second) for number in numbers)
        yield second, MapChanges(revision=second + 1, next_id=seen + 1, zones=zones, patches=tuple(patches))
        yield second, status(sequence=second, time=second, frames=second, latency_ms=draw.random())


@pytest.mark.parametrize("rewritten", [1, 30])
def test_the_map_crosses_a_lossy_radio_and_an_outage_and_leaves_the_telemetry_alone(folder, rewritten):
    """Thirty patches a second are several times what the radio carries."""
    flight = RadioFlight(folder, outages=[(50, 80)], loss=0.1)
    flight.fly(140, survey(140, rewritten))
    assert flight.catch_up(limit=40) is not None
    clear, held_up = flight.delays(flight.shown)
    assert len(clear) > 45 and max(clear) <= 15 and max(held_up) <= 15
    assert flight.telemetry_share() >= 0.95
    assert sum(len(packet) for _, packet in flight.radio.tunnelled["down"]) <= 1000 * flight.now


@pytest.mark.parametrize("px4", [False, True])
def test_a_budget_that_the_radio_has_no_room_for_gives_way(folder, px4):
    flight = RadioFlight(folder, telemetry=2800, budget=3000, px4=px4)
    flight.fly(80, survey(80, 30))
    assert flight.telemetry_share() >= 0.95
    assert len(flight.shown) > 30


def test_nothing_is_tunnelled_unless_a_paired_station_is_asking(folder):
    flight = RadioFlight(folder)
    paired, flight.station, down = flight.station, None, flight.radio.tunnelled["down"]
    flight.fly(5, [(0, dotted(400, classes=("a secret pond",)))])
    keys.pair(folder / "other")
    flight.station = replace(keys.load(folder / "other", "ground"), trusted=paired.trusted)
    flight.fly(25)
    assert not down and not flight.heard and flight.transport.refused > 5
    assert "other keys" in flight.connection.carrier.refusal

    flight.station, flight.connection = paired, None
    flight.fly(35)
    assert flight.mirror.map.zones and flight.board.peers
    flight.station = flight.connection = None  # it vanishes without a word
    flight.fly(50)
    assert down[-1][0] < 38.5 and not flight.board.peers

    recording, count = [packet for _, packet in flight.radio.tunnelled["up"]], len(down)
    for restart in False, True:
        if restart:
            flight.start_daemon()
        for packet in recording:
            flight.radio.to_daemon += packet
            flight.fly(flight.now + 0.1)
    assert len(down) == count and not flight.board.peers


def test_a_station_that_leaves_says_so_and_finds_a_restarted_daemon(folder):
    flight = RadioFlight(folder, loss=0)
    flight.fly(10, [(0, dotted(5))])
    flight.start_daemon()
    flight.fly(11, [(10, dotted(9))])
    assert flight.catch_up(limit=15) is not None
    flight.station = None
    flight.fly(flight.now + 1)
    assert not flight.board.peers


def test_other_tunnels_and_noise_on_the_line_change_nothing(folder):
    flight, draw = RadioFlight(folder), random.Random(0)
    flight.state.change_map(dotted(40))
    ends = (flight.radio.to_daemon, (1, tunnel.DAEMON)), (flight.radio.to_ground, tunnel.STATION)
    for length in range(256):  # the field may claim more than the 128 bytes that there are
        for line, target in ends:
            line += packed(mavlink.MAVLink_tunnel_message(*target, 0, length, draw.randbytes(128)), 9, 9)
            line += draw.randbytes(20)
        flight.fly(flight.now + 0.1)
    assert flight.mirror.map == flight.state.map
    assert flight.connection.malformed == flight.board.malformed == 0


def test_frames_zones_wait_until_the_map_has_crossed(folder):
    flight, draw = RadioFlight(folder), random.Random(0)
    outline = [(draw.randrange(999), draw.randrange(999)) for _ in range(60)]
    frame = Zones(
        **UNSENT, frame=0, name=None, utc=None, size=(999, 999), zones=[FrameZone("water", 1, 1, outline, [])]
    )
    flight.fly(40, [(0, dotted(400)), *((tenth / 10, frame) for tenth in range(400))])
    order = [message for _, message in flight.heard if isinstance(message, Map | Zones)]
    first = next(place for place, message in enumerate(order) if isinstance(message, Zones))
    assert first > 5 and order[first - 1].complete
