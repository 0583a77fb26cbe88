"""Photos and logs brought together: by camera triggers, and with the gimbal that carries the camera."""

import math
import struct
from datetime import datetime, timedelta

import numpy as np
import pytest
from tests.support.footage import write_photo
from tests.support.models import scene

from overfly.onboard.pose.logged import logged_poses
from overfly.onboard.pose.logs import LogError, read_log
from overfly.onboard.pose.logs.triggers import match_triggers
from overfly.onboard.sources import open_source

FIRED = [12.0, 14.1, 16.3, 18.4, 25.2, 27.3, 29.5, 31.6, 33.7, 41.0, 43.2, 45.3]  # three lines of a survey
BOOTED_UTC = 1_700_000_000


def latitude(time):
    return 47 + time / 1e4


def write_bin(path, gimbal_pitch=None):
    kinds = {
        "POS": ("QLLf", "<Qiif", "TimeUS,Lat,Lng,RelHomeAlt"),
        "ATT": ("Qfff", "<Qfff", "TimeUS,Roll,Pitch,Yaw"),
        "MNT": ("QBffff", "<QBffff", "TimeUS,I,Roll,Pitch,YawB,YawE"),
        "CAM": ("QBL", "<QBi", "TimeUS,I,Lat"),
        "TRIG": ("QBL", "<QBi", "TimeUS,I,Lat"),
        "FMT": ("BBnNZ", "<BB4s16s64s", "Type,Length,Name,Format,Columns"),
    }
    numbers = {name: 123 + index for index, name in enumerate(kinds)}

    def record(name, *values):
        return b"\xa3\x95" + bytes([numbers[name]]) + struct.pack(kinds[name][1], *values)

    data = b"".join(
        record("FMT", numbers[name], 3 + struct.calcsize(layout), *map(str.encode, (name, form, columns)))
        for name, (form, layout, columns) in reversed(kinds.items())
    )
    for second in range(10, 50):
        data += record("POS", second * 10**6, round(latitude(second) * 1e7), 80_000_000, 50)
        data += record("ATT", second * 10**6, 0, -10, 90)
        if gimbal_pitch is not None:
            data += record("MNT", second * 10**6, 0, 0, gimbal_pitch, 0, math.nan)
    for time in FIRED:
        data += record("TRIG", round((time - 0.4) * 1e6), 0, 0) + record("CAM", round(time * 1e6), 0, 0)
        data += record("CAM", round((time + 1) * 1e6), 1, 0)  # another camera
    path.write_bytes(data)
    return path


def write_ulog(path, receiver="vehicle_gps_position", mount=-1, captured=(1, 0, 0, 0)):
    def message(kind, body):
        return struct.pack("<HB", len(body), ord(kind)) + body

    utc = "sensor_gnss receiver" if receiver == "vehicle_gnss" else "uint64_t time_utc_usec"
    seconds = range(10, 50)
    topics = {
        "vehicle_global_position": (
            "double lat;double lon;float alt;float eph",
            "ddff",
            [(t, latitude(t), 8, 850, 1) for t in seconds],
        ),
        "home_position": ("float alt", "f", [(10, 800)]),
        "vehicle_attitude": ("float[4] q", "4f", [(t, 1, 0, 0, 0) for t in seconds]),
        "camera_capture": ("float[4] q", "4f", [(t, *captured) for t in FIRED]),
        receiver: (utc, "Q", [(t, (BOOTED_UTC + t) * 10**6) for t in seconds]),
    }
    data = b"ULog\x01\x12\x35\x01" + struct.pack("<Q", 10 * 10**6)
    data += message("F", b"sensor_gnss:uint64_t time_utc_usec;")
    data += b"".join(
        message("F", f"{name}:uint64_t timestamp;{t[0]};".encode()) for name, t in topics.items()
    )
    data += message("P", b"\x13int32_t MNT_MODE_IN" + struct.pack("<i", mount))
    for number, (name, (_, layout, rows)) in enumerate(topics.items()):
        data += message("A", struct.pack("<BH", 0, number) + name.encode())
        for time, *values in rows:
            data += message("D", struct.pack(f"<HQ{layout}", number, round(time * 1e6), *values))
    path.write_bytes(data)
    return path


def photos(folder, times, dated=True):
    """By a clock that is years out, and counts whole seconds."""
    for number, time in enumerate(times):
        taken = (datetime(2009, 1, 1) + timedelta(seconds=time + 0.6)).strftime("%Y:%m:%d %H:%M:%S")
        write_photo(folder / f"{number}.jpg", scene(32, 32), *[taken] * dated)
    return open_source(folder)


def poses_of(source, log, **options):
    poses = logged_poses(source, log, **options)
    return [poses.attach(frame).pose for frame in source], " ".join(poses.log.notes)


@pytest.mark.parametrize("write", [write_bin, write_ulog])
@pytest.mark.parametrize(("times", "dated"), [(FIRED, True), (FIRED[1:5] + FIRED[6:], True), (FIRED, False)])
def test_triggers_place_photos_with_no_time_offset(tmp_path, write, times, dated):
    log = write(tmp_path / ("a.bin" if write is write_bin else "a.ulg"))
    poses, notes = poses_of(photos(tmp_path, times, dated), log)
    assert [pose.latitude for pose in poses] == pytest.approx(list(map(latitude, times)), abs=2e-7)
    assert f"{len(times)} of {len(times)} photos" in notes


def test_photos_that_fit_the_triggers_in_several_ways_are_refused(tmp_path):
    with pytest.raises(LogError, match=r"12 camera triggers.*--time-offset"):
        logged_poses(photos(tmp_path, FIRED[:3]), write_bin(tmp_path / "a.bin"))


@pytest.mark.parametrize("seed", range(20))
def test_a_long_survey_with_lost_and_extra_photos_is_matched_rightly(seed):
    dice = np.random.default_rng(seed)
    fired = np.cumsum(np.where(np.arange(900) % 30, 2.0, 9.0) + dice.normal(0, 0.08, 900))
    kept = np.flatnonzero(dice.random(900) > 0.03)
    taken = np.floor(np.r_[-300, -290, fired[kept] + dice.uniform(0, 0.2, len(kept))] + dice.uniform(0, 1e4))
    assert match_triggers(taken, fired, 1.0) == dict(enumerate(fired[kept], 2))
    assert not match_triggers(np.floor(np.cumsum(dice.uniform(1.5, 4, 500))), fired, 1.0)


@pytest.mark.parametrize(
    ("pitch", "gimbal", "used"), [(-80, None, True), (0, None, False), (0, True, True), (-80, False, False)]
)
def test_a_gimbal_that_looks_ahead_is_not_the_survey_cameras(tmp_path, pitch, gimbal, used):
    poses, notes = poses_of(photos(tmp_path, FIRED), write_bin(tmp_path / "a.bin", pitch), gimbal=gimbal)
    assert {pose.gimbal and pose.gimbal.pitch for pose in poses} == {pitch if used else None}
    assert ("give --gimbal" in notes) == (gimbal is None and not used)


def test_px4s_gimbal_is_read_from_captures_or_else_taken_to_be_level(tmp_path):
    down = write_ulog(tmp_path / "a.ulg", mount=4, captured=(0.5**0.5, 0, -(0.5**0.5), 0))
    poses, _ = poses_of(photos(tmp_path, FIRED), down)
    assert [pose.gimbal.pitch for pose in poses] == pytest.approx([-90] * len(FIRED))
    unlogged = write_ulog(tmp_path / "b.ulg", mount=4)
    poses, notes = poses_of(photos(tmp_path, FIRED), unlogged)
    assert poses[0].mount.stabilised and "--no-gimbal" in notes
    assert poses_of(photos(tmp_path, FIRED), unlogged, gimbal=False)[0][0].mount is None
    assert poses_of(photos(tmp_path, FIRED), write_ulog(tmp_path / "c.ulg"))[0][0].mount is None


@pytest.mark.parametrize("receiver", ["vehicle_gps_position", "vehicle_gnss"])
def test_px4s_utc_is_found_under_either_name(tmp_path, receiver):
    assert read_log(write_ulog(tmp_path / "a.ulg", receiver)).start_utc == BOOTED_UTC + 10
