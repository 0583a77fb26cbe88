import random
import struct
from contextlib import suppress

import pytest
from tests.support.footage import write_photo, write_video
from tests.support.models import scene
from tests.support.scripted_autopilot import UTC, attitude, heartbeat, packed, position, system_time

from overfly.onboard.pose.logs import LogError, read_log
from overfly.onboard.sources import open_source

NAMES = "ardupilot_plane.tlog", "ardupilot_copter.bin", "px4_sitl.ulg"


@pytest.mark.parametrize(
    ("name", "utc", "place", "height", "yaw"),
    [  # samples as pymavlink and pyulog print them; the times follow from GPS time
        (NAMES[0], 1473207836.878, (-35.3654064, 149.1643571), 105.39, 65.45),
        (NAMES[1], 1448149554.6, (-35.362259, 149.1658709), 5.68, 1.1),
        (NAMES[2], 1710773370.654, (47.3977422, 8.5455937), 0.93, 1.3),
    ],
)
def test_real_logs(data, name, utc, place, height, yaw):
    log = read_log(data / "telemetry" / name)
    pose = log.track.at(utc - log.start_utc)
    assert (pose.latitude, pose.longitude) == pytest.approx(place, abs=2e-6)
    assert pose.height == pytest.approx(height, abs=0.2)
    assert pose.attitude.yaw == pytest.approx(yaw, abs=1.5)
    assert log.lacks == {"camera angle", "lens"}


@pytest.mark.parametrize("name", NAMES)
def test_a_damaged_log_gives_what_is_left_or_a_clear_error(data, tmp_path, capfd, name):
    whole, path, dice = (data / "telemetry" / name).read_bytes(), tmp_path / name, random.Random(0)
    path.write_bytes(whole[: len(whole) * 2 // 3 + 1])
    assert read_log(path).track.span is not None
    for _ in range(6):
        damaged = bytearray(whole[: dice.randrange(200_000)])
        for _ in range(30):
            damaged[dice.randrange(len(damaged))] = dice.randrange(256)
        path.write_bytes(damaged)
        with suppress(LogError):
            read_log(path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", [*NAMES, "a.srt", "a.gpx"])
@pytest.mark.parametrize("content", [b"", b"not a log at all, but long enough\n" * 9])
def test_what_is_no_log_is_refused(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(LogError, match="expected"):
        read_log(tmp_path / name)


def tlog(booted_utc=UTC, system=1, latitude=47.0):
    """Twenty seconds from an uptime of 100 s, north at 0.0001° a second, on a laptop an hour out."""
    return b"".join(
        struct.pack(">Q", round((booted_utc + 3600 + t) * 1e6)) + packed(message, system)
        for t in range(100, 121)
        for message in (
            heartbeat(),
            system_time(t, booted_utc),
            attitude(t),
            position(t, latitude + (t - 100) / 1e4),
        )
    )


def test_a_tlog_that_spans_a_reboot(tmp_path):
    (tmp_path / "a.tlog").write_bytes(tlog() + tlog(UTC + 500, latitude=48))
    track = read_log(tmp_path / "a.tlog").track
    assert (track.at(5).latitude, track.at(505).latitude) == pytest.approx((47.0005, 48.0005), abs=1e-7)
    assert track.at(250) is None


def test_a_tlog_of_two_aircraft_needs_a_choice(tmp_path):
    (tmp_path / "a.tlog").write_bytes(tlog(system=7, latitude=48) + tlog())
    with pytest.raises(LogError, match=r"1, 7.*--system"):
        read_log(tmp_path / "a.tlog")
    assert read_log(tmp_path / "a.tlog", system=1).track.at(0).latitude == 47


def test_a_dataflash_log_of_current_firmware(tmp_path):
    def define(number, name, form, layout, columns):
        length = 3 + struct.calcsize(layout)
        return struct.pack("<2sBBB4s16s64s", b"\xa3\x95", 128, number, length, name, form, columns)

    def record(number, layout, *values):
        return b"\xa3\x95" + bytes([number]) + struct.pack(layout, *values)

    data = define(128, b"FMT", b"BBnNZ", "<BB4s16s64s", b"Type,Length,Name,Format,Columns")
    data += define(1, b"GPS", b"QBBIHLL", "<QBBIHii", b"TimeUS,I,Status,GMS,GWk,Lat,Lng")
    data += define(2, b"POS", b"QLLff", "<Qiiff", b"TimeUS,Lat,Lng,Alt,RelHomeAlt")
    data += define(3, b"ATT", b"Qfff", "<Qfff", b"TimeUS,Roll,Pitch,Yaw")
    data += define(4, b"MNT", b"QBffff", "<QBffff", b"TimeUS,I,Roll,Pitch,YawB,YawE")
    for second in range(10, 14):
        stamp = second * 10**6
        data += record(1, "<QBBIHii", stamp, 0, 3, second * 1000, 2300, 1, 1)
        data += record(2, "<Qiiff", stamp, 470_000_000, 80_000_000, 850, 50) + record(
            3, "<Qfff", stamp, 1, 2, 90
        )
        data += record(4, "<QBffff", stamp, 0, 0, -85, 10, float("nan"))
    (tmp_path / "1.BIN").write_bytes(data)
    log = read_log(tmp_path / "1.BIN")
    pose = log.track.at(1.5)
    assert (pose.latitude, pose.height, pose.gimbal.yaw, pose.gimbal.pitch) == pytest.approx(
        (47, 50, 100, -85)
    )
    assert log.start_utc == 1707004792  # GPS week 2300 began on 4 February 2024, 18 s ahead of UTC


@pytest.fixture
def log(tmp_path):
    (tmp_path / "a.tlog").write_bytes(tlog())
    return read_log(tmp_path / "a.tlog")  # starts at 22:15:00 UTC on 14 November 2023


def test_photos_are_matched_by_their_clock_and_the_offset(log, tmp_path):
    write_photo(tmp_path / "1.jpg", scene(32, 32), "2023:11:14 23:15:07.5")
    photos = open_source(tmp_path)
    assert log.shift_for(photos, -3602) == pytest.approx(5.5)
    for offset in None, 0:
        with pytest.raises(LogError, match=r"23:15:07.*22:15:00.*--time-offset"):
            log.shift_for(photos, offset)
    write_photo(tmp_path / "1.jpg", scene(32, 32), "2023:11:14 23:15:07", zone="+01:00")
    assert log.shift_for(open_source(tmp_path)) == pytest.approx(7)


def test_the_start_of_a_video_is_not_guessed(log, tmp_path):
    video = open_source(write_video(tmp_path / "a.mp4", [scene(32, 32)] * 3))
    assert log.shift_for(video, 12) == 12
    for offset in None, 60, float("nan"):
        with pytest.raises(LogError, match="--time-offset"):
            log.shift_for(video, offset)
