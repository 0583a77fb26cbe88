"""Our search for packets against pymavlink's parser."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymavlink.dialects.v20 import common as mavlink
from pymavlink.quaternion import QuaternionBase
from tests.support.scripted_autopilot import attitude, fix, heartbeat, packed, position, system_time

from overfly.onboard.pose.autopilot import wire
from overfly.onboard.pose.quaternion import attitude_of

MESSAGES = [
    heartbeat(),
    system_time(12.5),
    fix(3, 1.5),
    fix(0),  # MAVLink 2 trims its zeros
    mavlink.MAVLink_gps2_raw_message(1, 5, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11),
    attitude(1, 30, -5, 2),
    position(1, -35.1, -149.2, -3),
    mavlink.MAVLink_timesync_message(5, -7),
    mavlink.MAVLink_flight_information_message(1, 2, 3, 4),
    mavlink.MAVLink_gimbal_device_attitude_status_message(0, 0, 1, 64, [0.5, -0.5, 0.25, 1], 1, 2, 3, 4),
]


@given(
    st.lists(st.tuples(st.sampled_from(MESSAGES), st.booleans(), st.binary(max_size=12))), st.integers(1, 99)
)
def test_messages_are_found_amid_noise_in_pieces_of_any_size(script, piece):
    packets = [packed(m, 3, 4, force_mavlink1=old and m.id < 256) for m, old, _ in script]
    other = packed(mavlink.MAVLink_statustext_message(4, b"\xfd\x09\0\0\1\1\1\0\0\0"))  # holds a false header
    data = b"".join(noise + packet + other for packet, (*_, noise) in zip(packets, script, strict=True))
    parser = wire.Parser()
    found = [m for start in range(0, len(data), piece) for m in parser.feed(data[start : start + piece])]
    for ours, packet in zip(found, packets, strict=True):
        assert ours == mavlink.MAVLink(None).parse_char(packet)


def test_a_signed_packet_is_read_and_an_altered_one_is_not():
    sender = mavlink.MAVLink(None, 1, 1)
    sender.signing.secret_key, sender.signing.sign_outgoing = bytes(32), True
    packet = position(1).pack(sender)
    assert len(wire.Parser().feed(packet * 2)) == 2
    for place in range(len(packet) - 13):
        assert not wire.Parser().feed(packet[:place] + bytes([packet[place] ^ 4]) + packet[place + 1 :])


def test_a_false_start_costs_no_packet():
    data = b"\xfd\x50\0\0\0\1\1\x1e\0\0" + packed(attitude(1)) * 3
    assert len(wire.Parser().feed(data)) == 3


def test_the_real_log_reads_as_in_pymavlink(data):
    from pymavlink import mavutil

    path = data / "telemetry" / "ardupilot_plane.tlog"
    ours = [m for *_, m in wire.scan(path.read_bytes()) if m and m.get_type() == "ATTITUDE"]
    log = mavutil.mavlink_connection(str(path))
    for message in ours:
        assert message.to_dict() == log.recv_match(type="ATTITUDE").to_dict()
    assert log.recv_match(type="ATTITUDE") is None
    log.close()


@given(st.floats(-179, 179), st.floats(-89, 89), st.floats(-179, 179))
def test_quaternions(yaw, pitch, roll):
    found = attitude_of(*QuaternionBase([*map(math.radians, (roll, pitch, yaw))]).q)
    assert (found.yaw, found.pitch, found.roll) == pytest.approx((yaw, pitch, roll), abs=1e-6)


def test_a_quaternion_that_looks_straight_down_keeps_its_yaw():
    found = attitude_of(*QuaternionBase([0, -math.pi / 2, math.radians(40)]).q.astype("float32").tolist())
    assert (found.yaw, found.pitch, found.roll) == pytest.approx((40, -90, 0), abs=1e-3)
