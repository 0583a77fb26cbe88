import numpy as np
import pytest
from tests.support.footage import moving_frames, packet_places, write_video
from tests.support.models import paint

from overfly.onboard.sources import SourceError, open_source
from overfly.shared.pixels import Yuv420, to_bgr

SCENE = paint([["grass", "water", "road"], ["soil", None, "grass"]], 32)


def read(path):
    with open_source(path) as source:
        return list(source), source


def colour_error(frame, expected):
    return np.abs(to_bgr(frame.pixels).astype(int) - expected)[16::32, 16::32].max()


@pytest.mark.parametrize("full_range", [False, True])
@pytest.mark.parametrize("matrix", ["bt601", "bt709"])
@pytest.mark.parametrize("pix_fmt", ["yuv420p", "yuv422p", "yuv420p10le"])
def test_planes_come_with_their_range_and_matrix(tmp_path, pix_fmt, matrix, full_range):
    path = write_video(tmp_path / "a.mp4", [SCENE], pix_fmt=pix_fmt, matrix=matrix, full_range=full_range)
    (frame,), _ = read(path)
    assert isinstance(frame.pixels, Yuv420)
    assert (frame.pixels.matrix, frame.pixels.full_range) == (matrix, full_range)
    assert not frame.pixels.y.flags.owndata
    assert colour_error(frame, SCENE) <= 5


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt"),
    [("a.avi", "mjpeg", "yuvj422p"), ("a.mkv", "ffv1", "bgr0"), ("a.mov", "png", "rgb24")],
)
def test_other_pixel_formats(tmp_path, name, codec, pix_fmt):
    frames, source = read(
        write_video(tmp_path / name, [SCENE] * 3, codec=codec, pix_fmt=pix_fmt, full_range=True)
    )
    assert (len(frames), source.failed) == (3, 0)
    assert colour_error(frames[-1], SCENE) <= 5


def test_bt2020_is_converted(tmp_path):
    (frame,), _ = read(write_video(tmp_path / "a.mp4", [SCENE], pix_fmt="yuv420p10le", matrix="bt2020"))
    assert colour_error(frame, SCENE) <= 5


@pytest.mark.parametrize(("size", "matrix"), [((640, 480), "bt601"), ((1280, 720), "bt709")])
def test_untagged_colour_goes_by_size(tmp_path, size, matrix):
    (frame,), _ = read(write_video(tmp_path / "a.mp4", [np.zeros((*size[::-1], 3), np.uint8)], matrix=None))
    assert frame.pixels.matrix == matrix


@pytest.mark.parametrize("rotation", [90, 180, -90])
def test_rotation_metadata_turns_the_frame_counter_clockwise(tmp_path, rotation):
    (frame,), _ = read(write_video(tmp_path / "a.mp4", [SCENE], rotation=rotation))
    assert colour_error(frame, np.rot90(SCENE, rotation // 90)) <= 5
    assert frame.orientation == {90: 8, 180: 3, -90: 6}[rotation]


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts", ".avi"])
def test_times_count_from_the_start_of_the_video(tmp_path, suffix):
    frames, source = read(write_video(tmp_path / f"a{suffix}", moving_frames(12), rate=25))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(12) / 25, abs=1e-3)
    assert [frame.index for frame in frames] == list(range(12))
    assert (source.total, source.shortfall()) == (12, None)


@pytest.fixture(scope="module", params=[".mp4", ".mkv"])
def long_video(request, tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("video") / f"a{request.param}", moving_frames(300))


def test_a_video_that_fails_at_frame_20_of_300_reports_both_counts(long_video, tmp_path):
    cut = tmp_path / long_video.name
    cut.write_bytes(long_video.read_bytes()[: packet_places(long_video)[20][0] + 10])
    frames, source = read(cut)
    assert 17 <= len(frames) <= 20
    assert f"read {len(frames)} of 300 frames; {300 - len(frames)} failed" in source.shortfall()


def test_damage_costs_the_frames_up_to_the_next_key_frame_and_alters_none(long_video, tmp_path):
    data, (offset, size) = bytearray(long_video.read_bytes()), packet_places(long_video)[20]
    data[offset + 4 : offset + size] = b"\xff" * (size - 4)
    (damaged := tmp_path / long_video.name).write_bytes(data)
    (frames, source), (sound, _) = read(damaged), read(long_video)
    assert 285 <= len(frames) < 300
    assert source.read + source.failed == 300
    for frame in frames:
        assert np.array_equal(frame.pixels.y, sound[frame.index].pixels.y)


@pytest.mark.parametrize("name", ["a.mp4", "a.txt", "a.srt", "a.bin"])
@pytest.mark.parametrize("content", [b"", b"1\n00:00:00,000 --> 00:00:01,000\nhello\n\n" * 400])
def test_a_file_that_is_no_video_is_refused(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(SourceError, match="Expected a video"):
        read(tmp_path / name)


def test_a_tag_that_is_not_utf_8_is_no_fault(tmp_path):
    path = tmp_path / "flight.mkv"
    write_video(path, [SCENE] * 2)
    data = path.read_bytes()
    assert b"Lavf" in data
    path.write_bytes(data.replace(b"Lavf", b"L\xe4v\xff"))
    with open_source(str(path)) as source:
        assert len(list(source)) == 2
