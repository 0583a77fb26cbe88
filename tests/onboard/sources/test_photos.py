import numpy as np
import pytest
from tests.support.footage import write_photo
from tests.support.models import scene

from overfly.onboard.sources import SourceError, open_source

GRASS = scene(64, 48)


def read(folder, **options):
    with open_source(folder, **options) as source:
        return list(source), source


def test_photos_come_in_capture_order_when_the_counter_wraps(tmp_path):
    write_photo(tmp_path / "DJI_0001.JPG", GRASS, "2024:05:01 10:00:03")
    write_photo(tmp_path / "DJI_9998.JPG", GRASS, "2024:05:01 10:00:00.75")
    write_photo(tmp_path / "DJI_9999.jpg", GRASS, "2024:05:01 10:00:00.25")
    frames, source = read(tmp_path)
    assert [(f.name, f.time, f.index) for f in frames] == [
        ("DJI_9999.jpg", 0.0, 0),
        ("DJI_9998.JPG", 0.5, 1),
        ("DJI_0001.JPG", 2.75, 2),
    ]
    assert (source.live, source.total, source.shortfall()) == (False, 3, None)


def test_undated_photos_go_by_the_number_in_their_name_and_strays_are_ignored(tmp_path):
    for name in "10.png", "9.png", "100.png":
        write_photo(tmp_path / name, GRASS)
    (tmp_path / "._9.png").write_bytes(b"\0\5\26\7")
    (tmp_path / "notes.txt").write_text("windy")
    frames, source = read(tmp_path)
    assert [frame.name for frame in frames] == ["9.png", "10.png", "100.png"]
    assert source.failed == 0


@pytest.mark.parametrize("kept", [0, 0.02, 0.6])
def test_an_unreadable_photo_is_reported_counted_and_skipped(tmp_path, caplog, kept):
    noise = np.random.default_rng(0).integers(0, 256, (96, 128, 3), np.uint8)
    paths = [write_photo(tmp_path / f"{n}.jpg", noise, f"2024:05:01 10:00:0{n}") for n in range(4)]
    whole = paths[1].read_bytes()
    paths[1].write_bytes(whole[: int(kept * len(whole))])
    frames, source = read(tmp_path)
    assert [(frame.name, frame.index) for frame in frames] == [("0.jpg", 0), ("2.jpg", 2), ("3.jpg", 3)]
    assert "read 3 of 4 photos; 1 failed" in source.shortfall()
    assert "1.jpg" in caplog.text


@pytest.mark.parametrize(("scale", "width"), [(1.0, 1920), (0.6, 1920), (0.48, 960), (0.2, 480), (0.01, 240)])
def test_photos_are_decoded_no_finer_than_the_model_needs(data, scale, width):
    path = data / "brighton" / "DJI_0018.JPG"
    (whole,), _ = read(path)
    (frame,), _ = read(path, scale_of=lambda meta: scale)
    assert frame.pixels.shape[1] == width
    assert frame.ground_resolution * width == pytest.approx(whole.ground_resolution * 1920)
    assert frame.pose == whole.pose is not None


def test_stop_ends_the_iteration(tmp_path):
    for n in range(6):
        write_photo(tmp_path / f"{n}.jpg", GRASS)
    with open_source(tmp_path) as source:
        for _ in source:
            source.stop()
    assert (source.read, source.health().state) == (1, "ended")


def test_mistakes_are_named(tmp_path):
    with pytest.raises(SourceError, match="holds no photos"):
        open_source(tmp_path)
    with pytest.raises(SourceError, match="There is no"):
        open_source(tmp_path / "missing.mp4")
    with pytest.raises(SourceError, match="ftp://"):
        open_source("ftp://127.0.0.1/video")
    (tmp_path / "1.jpg").write_bytes(b"not a photo")
    with pytest.raises(SourceError, match="No photo"):
        read(tmp_path)


def test_a_subfolder_without_tags_is_left_out_unless_it_is_the_cameras_or_damaged(tmp_path):
    for folder in "100MEDIA", "masks", "second card":
        (tmp_path / folder).mkdir()
    write_photo(tmp_path / "1.jpg", GRASS, "2024:05:01 10:00:00")
    write_photo(tmp_path / "100MEDIA/1.jpg", GRASS), write_photo(tmp_path / "masks/1.png", GRASS)
    (tmp_path / "second card/1.jpg").write_bytes(bytes(1000))
    frames, source = read(tmp_path)
    assert [frame.name for frame in frames] == ["1.jpg", "100MEDIA/1.jpg"]
    assert source.notes == ["Left out 1 picture (1.png) in folders that are not the camera's."]
    assert source.shortfall().endswith("1 failed. Skipped second card/1.jpg.")
