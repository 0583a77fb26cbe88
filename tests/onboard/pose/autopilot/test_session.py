"""The conversation, on a made-up clock."""

import math
import random

import msgspec
import pytest
from pymavlink.dialects.v20 import common as mavlink
from pymavlink.quaternion import QuaternionBase
from tests.support.scripted_autopilot import (
    attitude,
    fix,
    flight_information,
    heartbeat,
    packed,
    position,
    strangers,
)

from overfly.onboard.config import load
from overfly.onboard.daemon.assembly import autopilot_of
from overfly.onboard.pose.autopilot import AutopilotOptions, Flight, wire
from overfly.onboard.pose.autopilot.session import Session
from overfly.onboard.pose.clock import RemoteClock


def tell(session, now, *packets):
    for packet in packets:
        for message in wire.Parser().feed(packet if isinstance(packet, bytes) else packed(packet)):
            session.hear(message, now)


def said(session, now, kind):
    return [m for m in mavlink.MAVLink(None).parse_buffer(session.say(now)) or [] if m.get_type() == kind]


def started(**options):
    session = Session(AutopilotOptions(system=1, **options))
    tell(session, 1000, heartbeat(), attitude(100, yaw=30), position(100))
    return session


def test_with_two_aircraft_and_no_system_neither_is_believed():
    session = Session(AutopilotOptions())
    tell(session, 0, strangers(1))
    assert session.ours(0.5) is None
    tell(session, 0.9, heartbeat(), position(1))
    assert session.ours(5) is None
    assert not said(session, 5, "COMMAND_LONG")


def test_an_aircraft_that_turns_up_late_does_not_cost_us_our_pose():
    session = Session(AutopilotOptions())
    tell(session, 0, heartbeat(), position(1))
    tell(session, 60, strangers(61))
    assert session.ours(61).system == 1
    assert len(session.ours(61).track) == 1


def test_rates_are_asked_for_again_only_while_they_are_low():
    session = started()
    requests = {m.param1: m.param2 for m in said(session, 1000, "COMMAND_LONG")}
    assert requests == {33: 50_000, 30: 50_000, 24: 1e6, 2: 1e6, 264: 200_000, 124: 1e6}
    for step in range(1, 41):
        tell(
            session,
            1000 + step / 20,
            attitude(100 + step / 20),
            *[position(100 + step / 20)] * (step % 20 == 0),
        )
    asked = [m.param1 for m in said(session, 1002, "COMMAND_LONG")]
    assert 33 in asked
    assert 30 not in asked


def test_what_not_every_aircraft_has_is_asked_for_three_times_or_until_it_comes():
    session, asked = started(), []
    for second in range(0, 20, 2):
        asked += [m.param1 for m in said(session, 1000 + second, "COMMAND_LONG")]
        if second:  # the first request was lost
            tell(session, 1001 + second, flight_information(101 + second, 1))
    assert (asked.count(264), asked.count(124)) == (2, 3)


def test_px4_gives_no_height_until_it_has_a_home():
    session = Session(AutopilotOptions(system=1))
    homeless = position(100, height=0)
    homeless.relative_alt = homeless.alt
    tell(session, 1000, heartbeat(autopilot=mavlink.MAV_AUTOPILOT_PX4), homeless, position(103))
    assert [session.vehicle.track.at(time).height for time in (100, 103)] == [None, 50]


def test_flights_are_told_apart_by_arming_and_boot():
    session = Session(AutopilotOptions(system=1))
    numbers = []
    for armed in False, True, True, False, True:
        tell(session, 1000, heartbeat(armed), position(100))
        numbers.append(session.flight_number)
    assert numbers == [0, 0, 0, 0, 1]
    tell(session, 1001, position(99.5))  # overtaken on the way
    tell(session, 1030, position(101))  # held up on the way
    assert session.flight_number == 1
    tell(session, 1031, position(3))
    assert session.flight_number == 2
    tell(session, 2000, position(200))  # rebooted out of earshot, and has been up for longer
    assert (session.flight_number, session.vehicle.clock.offset) == (3, 1800)


def test_positions_without_a_fix_are_not_believed():
    session = started()
    tell(session, 1001, fix(1), position(101))
    assert len(session.vehicle.track) == 1
    tell(session, 1002, fix(3, accuracy=0.8), position(102), attitude(102))
    assert session.vehicle.track.at(102).accuracy == pytest.approx(0.8)


@pytest.mark.parametrize(("flags", "yaw"), [(0, 50), (32, 50), (64, 20), (16, 20), (16 | 32, 50)])
def test_a_gimbal_counts_only_when_it_carries_our_camera(flags, yaw):
    q = QuaternionBase([0, math.radians(-80), math.radians(20)]).q
    status = packed(
        mavlink.MAVLink_gimbal_device_attitude_status_message(0, 0, 5, flags, q, 0, 0, 0, 0), 1, 154
    )
    fixed, carried = started(), started(gimbal=True)
    tell(fixed, 1000, status)
    tell(carried, 1000, status)
    assert fixed.vehicle.track.at(100).gimbal is None
    assert msgspec.structs.astuple(carried.vehicle.track.at(100).gimbal) == pytest.approx(
        (yaw, -80, 0), abs=1e-3
    )


@pytest.mark.parametrize(
    ("settings", "rides"),
    [
        ({}, True),
        ({"autopilot.gimbal": False}, False),
        ({"view.mount.pitch": -60}, False),
        ({"source": "picamera2"}, False),
    ],
)
def test_a_network_camera_is_taken_to_ride_on_a_gimbal_that_reports(settings, rides):
    config = load(None, {"source": "rtsp://camera/main", "autopilot.system": 1} | settings)
    autopilot = autopilot_of(config)
    tell(autopilot._session, 1000, heartbeat(), attitude(99), position(99), attitude(100), position(100))
    assert autopilot.at(1000).gimbal is None
    assert (285 in [m.param1 for m in said(autopilot._session, 1000, "COMMAND_LONG")]) == rides
    status = mavlink.MAVLink_gimbal_device_attitude_status_message(0, 0, 5, 0, [1, 0, 0, 0], 0, 0, 0, 0)
    tell(autopilot._session, 1000, status)
    assert (autopilot.at(1000).gimbal is not None) == rides


@pytest.mark.parametrize(("first", "second"), [((1, 1), (1, 2)), ((154, 0), (171, 0)), ((171, 0), (1, 172))])
def test_of_two_gimbals_the_first_carries_the_camera(first, second):
    session = started(gimbal=True)
    for (component, device), pitch in (second, -10), (first, -80), (second, -10):
        q = QuaternionBase([0, math.radians(pitch), 0]).q
        status = mavlink.MAVLink_gimbal_device_attitude_status_message(
            0, 0, 5, 0, q, 0, 0, 0, 0, 0, 0, device
        )
        tell(session, 1000, packed(status, 1, component))
    assert session.vehicle.track.at(100).gimbal.pitch == pytest.approx(-80, abs=1e-3)


def test_well_formed_packets_of_nonsense_raise_nothing():
    session, dice = started(gimbal=True), random.Random(0)
    kinds = [mavlink.mavlink_map[number] for number in (2, 30, 33, 285)]
    words = [b"\0\0\x80\x7f", b"\0\0\xc0\x7f", b"\xff\xff\x7f\x7f", b"\0\0\x80\x3f", bytes(4), bytes(4)]
    poses = 0
    for step in range(3000):  # infinity, NaN, the largest float, 1 and 0
        kind = dice.choice(kinds)
        payload = step.to_bytes(4, "little") + b"".join(dice.choices(words[3:] * 4 + words, k=12))
        packet = mavlink.MAVLink_message(kind.id, "")._pack(
            mavlink.MAVLink(None, 1, 1), kind.crc_extra, payload
        )
        tell(session, 1000 + step / 1e3, packet, position(step / 1e3))
        if pose := session.vehicle.track.at(step / 1e3):
            poses += 1
            assert math.isfinite(pose.latitude + pose.attitude.pitch + (pose.attitude.yaw or 0))
    assert poses


def test_notes_are_rate_limited_and_cut_between_characters():
    session = started()
    session.notes.extend(["a" + "é" * 40, "second"])
    (note,) = said(session, 1000, "STATUSTEXT")
    assert note.get_msgbuf()[11:-2].decode() == "a" + "é" * 24
    assert not said(session, 1004, "STATUSTEXT")
    assert [m.text for m in said(session, 1005, "STATUSTEXT")] == ["second"]


def test_the_clock_ignores_delays_and_follows_drift():
    clock = RemoteClock()
    for second in range(3600):
        theirs = second * (1 - 1e-4)
        clock.heard(theirs, 50 + second + (2.0 if second % 7 else 0.004))
    assert clock.offset == pytest.approx(50.36, abs=0.01)
    assert clock.error is None
    clock.answered(3660.0, 3660.003 - 50.366, 3660.006)
    assert clock.offset == pytest.approx(50.366, abs=0.003)
    assert clock.error <= 0.0031


EARLIER = Flight(system=1, armed=True, uptime=300, host_boot="a", booted_at=-20.0, booted_utc=1.7e9)


@pytest.mark.parametrize(
    ("change", "same"),
    [
        ({}, True),
        ({"booted_utc": None}, True),
        ({"host_boot": "b", "booted_at": -280.0}, True),  # our computer rebooted in the air
        ({"host_boot": "b", "booted_utc": None}, False),  # no proof, though the numbers agree
        ({"host_boot": "b", "booted_utc": 1.7e9 + 86400}, False),  # the same routine a day later
        ({"booted_at": 600.0}, False),  # another battery
        ({"armed": False}, False),
        ({"uptime": 900}, False),  # time enough to have landed
        ({"uptime": 200}, False),
        ({"system": 2}, False),
    ],
)
def test_a_flight_carries_on_only_with_proof(change, same):
    assert msgspec.structs.replace(EARLIER, **{"uptime": 310} | change).continues(EARLIER) is same
