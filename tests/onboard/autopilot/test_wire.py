"""Our message table and framing against pymavlink's."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymavlink.dialects.v20 import common as mavlink
from pymavlink.quaternion import QuaternionBase
from tests.support.scripted_autopilot import attitude, fix, heartbeat, packed, position, system_time

from overfly.onboard.autopilot import wire
from overfly.onboard.quaternion import attitude_of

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


def assert_same(ours, theirs):
    fields = theirs.to_dict() | dict(zip("wxyz", getattr(theirs, "q", ()), strict=False))
    assert (ours.kind.id, ours.system, ours.component) == (
        theirs.get_msgId(),
        theirs.get_srcSystem(),
        theirs.get_srcComponent(),
    )
    assert ours.fields == {name: fields[name] for name in ours.fields}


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
        assert_same(ours, mavlink.MAVLink(None).parse_char(packet))


def test_a_signed_packet_is_read_and_an_altered_one_is_not():
    sender = mavlink.MAVLink(None, 1, 1)
    sender.signing.secret_key, sender.signing.sign_outgoing = bytes(32), True
    packet = position(1).pack(sender)
    assert len(wire.Parser().feed(packet * 2)) == 2
    for place in range(len(packet) - 13):
        assert not wire.Parser().feed(packet[:place] + bytes([packet[place] ^ 4]) + packet[place + 1 :])


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        (wire.HEARTBEAT, (18, 8, 0, 4, 3)),
        (wire.TIMESYNC, (0, 123456789012)),
        (wire.COMMAND_LONG, (33, 50000, 511, 2, 1)),
        (wire.STATUSTEXT, (5, b"water 310 m2")),
    ],
)
def test_pymavlink_reads_what_we_send(kind, values):
    theirs = mavlink.MAVLink(None).parse_char(wire.pack(kind, 300, 2, 191, *values))
    fields = {k: v.decode() if isinstance(v, bytes) else v for k, v in zip(kind.fields, values, strict=True)}
    assert_same(wire.Message(kind, 2, 191, fields), theirs)


def test_the_real_log_reads_as_in_pymavlink(data):
    from pymavlink import mavutil

    path = data / "telemetry" / "ardupilot_plane.tlog"
    ours = [
        message for *_, message in wire.scan(path.read_bytes()) if message and message.kind is wire.ATTITUDE
    ]
    log = mavutil.mavlink_connection(str(path))
    for message in ours:
        assert_same(message, log.recv_match(type="ATTITUDE"))
    assert log.recv_match(type="ATTITUDE") is None
    log.close()


@given(st.floats(-179, 179), st.floats(-89, 89), st.floats(-179, 179))
def test_quaternions(yaw, pitch, roll):
    found = attitude_of(*QuaternionBase([*map(math.radians, (roll, pitch, yaw))]).q)
    assert (found.yaw, found.pitch, found.roll) == pytest.approx((yaw, pitch, roll), abs=1e-6)


def test_a_quaternion_that_looks_straight_down_keeps_its_yaw():
    found = attitude_of(*QuaternionBase([0, -math.pi / 2, math.radians(40)]).q.astype("float32").tolist())
    assert (found.yaw, found.pitch, found.roll) == pytest.approx((40, -90, 0), abs=1e-3)
