"""The link over real sockets and a real serial line."""

import os
import socket
import subprocess
import sys
import time

import pytest
from tests.support.scripted_autopilot import (
    HEIGHT,
    LATITUDE,
    METRES_A_DEGREE,
    UTC,
    ScriptedAutopilot,
    attitude,
    heartbeat,
    packed,
    position,
)
from tests.support.waiting import until

from overfly.onboard.pose.autopilot import Autopilot, AutopilotError, AutopilotOptions


def linked(connection, **options):
    return Autopilot(AutopilotOptions(connection=connection, **{"system": 1} | options))


def pose_now(link):
    return link.at(time.monotonic())


def synced(link):
    error = link.health().clock_error
    return error is not None and error < 0.02 and pose_now(link)


def test_a_delivery_stall_does_not_move_a_pose():
    with ScriptedAutopilot(speed=15) as autopilot, linked(autopilot.connection, rate=50) as link:
        until(lambda: synced(link))
        autopilot.stalled, start, found = True, time.monotonic(), []
        while (now := time.monotonic()) < start + 2:
            found.append((now, link.at(now)))
            time.sleep(0.1)
        assert link.at(start + 1.5) is None
        autopilot.stalled = False
        until(lambda: link.at(start + 1.5))
        found += [(moment, link.at(moment)) for moment, _ in found]
        errors = [abs(pose.latitude - autopilot.latitude(t)) * METRES_A_DEGREE for t, pose in found if pose]
        assert max(errors) < 0.5  # stamping on arrival would be 30 m out


def test_only_our_autopilot_gives_pose_and_we_say_little():
    with ScriptedAutopilot(crowd=True) as autopilot, linked(autopilot.connection) as link:
        link.note("water 310 m2")
        pose = until(lambda: pose_now(link))
        assert (pose.latitude, pose.height, pose.attitude.pitch) == (LATITUDE, HEIGHT, 0)
        kinds = {"HEARTBEAT", "TIMESYNC", "COMMAND_LONG", "STATUSTEXT"}
        until(lambda: {message.get_type() for message in autopilot.heard} == kinds)
        now = time.monotonic()
        assert link.utc_at(now) == pytest.approx(UTC + now, abs=1)
    assert {(m.get_srcSystem(), m.get_srcComponent()) for m in autopilot.heard} == {(1, 191)}
    assert {(m.command, m.target_system) for m in autopilot.heard if m.id == 76} == {(511, 1)}
    assert (autopilot.heard[0].type, autopilot.heard[0].autopilot) == (18, 8)


def test_an_arming_that_no_daemon_saw_still_begins_another_flight():
    def restart():
        with linked(autopilot.connection) as link:
            until(lambda: synced(link))  # a late first message would date the flight wrongly
            return until(lambda: (flight := link.flight(wait=60)) and flight.arming and flight)

    with ScriptedAutopilot() as autopilot:
        before = restart()
        assert restart().continues(before)
        autopilot.armed_at += 60
        assert not restart().continues(before)


def test_two_aircraft_and_no_system_is_reported_with_the_remedy():
    with ScriptedAutopilot(crowd=True) as autopilot, linked(autopilot.connection, system=None) as link:
        until(lambda: link.health().state == "ambiguous")
        assert "Aircraft 1, 7" in link.health().problem
        assert pose_now(link) is None


def test_an_autopilot_that_drops_to_1_hz_then_reboots():
    with ScriptedAutopilot(speed=15) as autopilot, linked(autopilot.connection) as link:
        until(lambda: autopilot.rate == 20)
        before = link.flight(wait=60)
        until(lambda: link.flight(wait=60).continues(before))  # its uptime may step back as the clocks agree
        autopilot.rate = 1.0
        until(lambda: autopilot.rate == 20)
        autopilot.reboot()
        until(lambda: link.health().reboots and autopilot.rate == 20 and synced(link))
        moment, pose = until(lambda: (now := time.monotonic()) and (pose := link.at(now)) and (now, pose))
        assert abs(pose.latitude - autopilot.latitude(moment)) * METRES_A_DEGREE < 0.5
        assert link.flight_number == 1
        assert not link.flight(wait=60).continues(before)


def test_the_real_log_over_tcp_after_a_dropped_connection(data):
    log = (data / "telemetry" / "ardupilot_plane.tlog").read_bytes()
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        with linked(f"tcp:127.0.0.1:{server.getsockname()[1]}", system=None) as link:
            server.accept()[0].close()
            with server.accept()[0] as line:
                line.sendall(log)  # the log's own time stamps pass for noise on the line
                beat = packed(heartbeat(), system=2)
                flight = until(lambda: line.sendall(beat) or ((f := link.flight()) and f.uptime > 660 and f))
                pose = link.at(flight.booted_at + 659.134)
    assert (flight.system, flight.armed) == (2, True)
    assert (pose.latitude, pose.longitude) == pytest.approx((-35.3654064, 149.1643571), abs=1e-6)
    assert pose.height == pytest.approx(105.39, abs=0.05)


def speak(link, send):
    uptime = time.monotonic() % 1e5
    send(packed(heartbeat()) + packed(attitude(uptime)) + packed(position(uptime), force_mavlink1=True))
    time.sleep(0.02)
    return pose_now(link)


def test_serial():
    ours, theirs = os.openpty()
    with linked(f"{os.ttyname(theirs)},57600") as link:
        assert until(lambda: speak(link, lambda data: os.write(ours, data))).height == HEIGHT
    os.close(ours)
    os.close(theirs)


def test_listening_on_udp_answers_the_autopilot():
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        address = probe.getsockname()
    with linked(f"udpin:127.0.0.1:{address[1]}") as link, socket.socket(type=socket.SOCK_DGRAM) as autopilot:
        until(lambda: speak(link, lambda data: autopilot.sendto(data, address)))
        autopilot.settimeout(60)
        assert autopilot.recv(1000).startswith(b"\xfd")


def test_mistakes_come_with_a_remedy(tmp_path):
    for connection in "14550", "udp:14550", "tcp:127.0.0.1:99999":
        with pytest.raises(AutopilotError, match="udpin:HOST:PORT"):
            linked(connection)
    with linked(str(tmp_path / "tty")) as link:
        until(lambda: "Cannot use" in link.health().problem)
    with linked(None) as link:
        assert (link.health().state, link.flight(wait=600), pose_now(link)) == ("off", None, None)


def test_the_aircraft_loads_nothing_heavy_until_a_source_needs_it():
    code = (
        "import sys, overfly.onboard.daemon.daemon\n"
        "assert not {'av', 'PIL', 'pymavlink.mavutil'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
