import pytest

from overfly.onboard.pose.logs import LogError, read_log, sidecar
from overfly.shared.geo.pose import Attitude

ANGLES = {"heading", "camera angle"}


@pytest.mark.parametrize(
    ("name", "time", "place", "height", "lacks"),
    [
        ("matrice_300.srt", 4, (36.6146, -6.1120), 4.1, {*ANGLES, "lens"}),
        ("mavic_2_style.SRT", 2, (-20.2533, 149.0251), None, {*ANGLES, "lens", "height"}),
        ("mavic_air2.srt", 0.016, (41.420685, 2.162162), 28.6, ANGLES),
        ("mavic_mini.SRT", 116, (48.0775, -121.7476), 200.8, {*ANGLES, "lens"}),
        ("mix_p4rtk_mavic2pro.srt", 904.904, (-34.650200, -59.409424), 17.39, set()),
        ("mix_p4rtk_mavic2pro.srt", 910.242, (-34.651180, -59.409483), 120.141, set()),
        ("old_format.SRT", 3, (-20.2533, 149.0251), 2.0, {*ANGLES, "lens"}),
        ("p4_rtk.SRT", 1, (-34.237911, -58.851740), 85.83, {"lens"}),
        ("p4p_sample.SRT", 4, (47.4692, 8.2090), 45.6, {*ANGLES, "lens"}),
    ],
)
def test_real_dialects(data, name, time, place, height, lacks):
    log = read_log(data / "telemetry" / "srt" / name)
    log = log.by_altitude or log
    pose = log.track.at(time)
    assert (pose.latitude, pose.longitude) == pytest.approx(place, abs=1e-7)
    assert pose.height == pytest.approx(height, abs=1e-3)
    assert log.lacks == lacks


def test_real_angles_and_a_real_log_without_position(data):
    pose = read_log(data / "telemetry/srt/p4_rtk.SRT").track.at(0)
    assert (pose.attitude, pose.gimbal) == (Attitude(110.1, 2.7, -7.0), Attitude(110.4, -24.4, 0.0))
    log = read_log(data / "telemetry/srt/mavic_air.SRT")
    assert log.track.at(0) is None
    assert "position" in log.lacks


def subtitles(*cues):
    return "".join(
        f"{n + 1}\n00:00:{n:02},000 --> 00:00:{n + 1:02},000\n{cue}\n\n" for n, cue in enumerate(cues)
    )


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "a.srt").write_bytes(text.encode(encoding))
        return read_log(tmp_path / "a.srt")

    return read


PLACE = "[latitude: 47.500000] [longitude: 8.250000]"


@pytest.mark.parametrize(
    ("rest", "height"),
    [
        ("[rel_alt: 50 abs_alt: 850]", 50),
        ("[abs_alt: 850.000 rel_alt: 50.000]", 50),
        ("[abs_alt: 120.0]", None),
        ("[altitude: 850.0]", None),
        ("[altitude: 50.0]", None),
        ("[altitude: 1.5]", 1.5),
        ("[rel_alt: 50,5]", None),
        ("[iso : 100]", None),
    ],
)
def test_height_is_never_one_above_the_sea(read, rest, height):
    log = read(subtitles(f"{PLACE} {rest}"))
    assert log.track.at(0).height == height
    assert ("height" in log.lacks) == (height is None)
    assert bool(log.notes) == ("[altitude: 850" in rest)
    assert bool(log.by_altitude) == ("[altitude: 50" in rest)


@pytest.mark.parametrize(
    ("cue", "place", "height"),
    [
        ("GPS(8.2500,47.5000,16) BAROMETER:30.5", (47.5, 8.25), 30.5),
        ("GPS(47.5000,8.2500,0.0M) BAROMETER:30.5M", (47.5, 8.25), 30.5),
        ("GPS(120.2500,30.5000,0.0M) BAROMETER:30.5M", (30.5, 120.25), 30.5),
        ("HOME(1.0000,2.0000) GPS (8.2500, 47.5000, 9), D 7.0m, H.S 3.0m/s, H 100.0ft,", (47.5, 8.25), 30.48),
    ],
)
def test_order_and_units(read, cue, place, height):
    pose = read(subtitles(cue)).track.at(0)
    assert (pose.latitude, pose.longitude, pose.height) == pytest.approx((*place, height))


@pytest.mark.parametrize("focal_length", ["240", "24.00"])
def test_lens_and_gimbal(read, focal_length):
    cue = f"[focal_len: {focal_length}] {PLACE} [gb_yaw: -12.5 gb_pitch: -90.0 gb_roll: 0.0]"
    log = read(subtitles(cue))
    assert log.lens.field_of_view == pytest.approx(71.6, abs=0.1)
    assert log.track.at(0).gimbal == Attitude(-12.5, -90, 0)
    assert "lens" in read(subtitles(cue, cue + "[dzoom_ratio: 20000, delta:0]")).lacks


def test_a_lost_fix_is_not_bridged(read):
    lost = ["[latitude: 0.000000] [longitude: 0.000000]", "GPS (n/a, n/a, 0)"] * 3
    track = read(subtitles(PLACE, PLACE, *lost, PLACE, PLACE)).track
    assert [track.at(time) is not None for time in (0.5, 4.5, 9.9, 12)] == [True, False, True, False]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_as_editors_save_it(read, encoding, newline):
    text = subtitles("GPS (8.250001, 47.500001, 9), H 30.00m, G.PRY (-80.0°, 0.0°, 10.0°)")
    assert read(text.replace("\n", newline), encoding).track.at(0) == read(text).track.at(0)


def test_a_file_cut_anywhere_gives_no_wrong_number(read):
    text = subtitles(*[f"{PLACE} [rel_alt: 125.500 abs_alt: 850.0]"] * 2)
    for length in range(len(text) // 2, len(text)):
        pose = read(text[:length]).track.at(1)
        assert pose is None or (pose.latitude, pose.longitude, pose.height or 125.5) == (47.5, 8.25, 125.5)


def test_other_text_is_refused(read):
    with pytest.raises(LogError, match="holds no subtitles"):
        read("Dear diary")


def test_the_sidecar_is_found_in_any_case(tmp_path):
    assert sidecar(tmp_path / "DJI_0001.MP4") is None
    (tmp_path / "dji_0001.SRT").touch()
    assert sidecar(tmp_path / "DJI_0001.MP4") == tmp_path / "dji_0001.SRT"


@pytest.mark.parametrize(("zoom", "times"), [("10000", 1), ("1.00", 1), ("20000", 2), ("2.00", 2)])
def test_a_steady_digital_zoom_narrows_the_lens(read, zoom, times):
    lens = read(subtitles(f"[focal_len: 240] [dzoom_ratio: {zoom}, delta:0] {PLACE}")).lens
    assert lens.focal_length(34.6) == pytest.approx(24 * times, abs=0.1)


@pytest.mark.parametrize(
    ("cue", "near"),
    [
        ("F/2.8, GPS (47.5000, 8.2500, 19), HOME (47.5000, 8.2400, 7.6m), D 753.2m,", None),
        ("F/2.8, GPS (8.2500, 47.5000, 19), HOME (8.2400, 47.5000, 7.6m), D 753.2m,", None),
        ("GPS(8.2500,47.5000,0.0M) HOME(8.2400,47.5000) D=753.2m ", None),
        ("F/2.8, GPS (8.2500, 47.5000, 19), HOME (8.2500, 47.5000, 7.6m), D 3.0m,", None),
        ("GPS(47.5000,8.2500) ", (47.51, 8.26)),
        ("GPS(8.2500,47.5000,412.5) ", (47.51, 8.26)),
    ],
)
def test_axis_order_from_the_distance_to_home_or_the_videos_place(tmp_path, cue, near):
    (tmp_path / "a.srt").write_text(subtitles(cue))
    pose = read_log(tmp_path / "a.srt", near=near).track.at(0)
    assert (pose.latitude, pose.longitude) == (47.5, 8.25)


def test_an_axis_order_that_nothing_settles_is_refused(read):
    with pytest.raises(LogError, match=r"a\.srt gives positions such as GPS\(47.5000, 8.2500\).*latitude"):
        read(subtitles("GPS(47.5000,8.2500) H 30.0m,"))
    assert read(subtitles("GPS(47.5000,108.2500) H 30.0m,")).track.at(0).latitude == 47.5
