"""A picture whose moment is in doubt is mapped with that doubt."""

import time

import numpy as np
import pytest
from PIL.ExifTags import Base
from tests.support.flights import pose_at, save_photo
from tests.support.models import flat_model, paint
from tests.support.rtsp import rtsp_camera

from overfly.onboard.frame import Frame
from overfly.onboard.pipeline.pipeline import Pipeline
from overfly.onboard.pose.track import PoseTrack
from overfly.onboard.sources import SourceOptions, open_source
from overfly.shared.geo.lens import Lens
from overfly.shared.geo.pose import Attitude
from overfly.shared.recognizer import Recognizer

POND = paint([["water"] * 4] * 4, 32)


def mapped(time_error, speed=0.0, roll_rate=0.0):
    track = PoseTrack()
    for second in (-1, 0, 1):
        pose = pose_at(0, speed * second)
        track.add_position(second, pose.latitude, pose.longitude, 50.0, accuracy=0.5)
        track.add_attitude(second, Attitude(0.0, 1.0, roll_rate * second))
    with Pipeline(Recognizer(flat_model()), track, check_heading=False) as pipeline:
        pose = pipeline.process(Frame(POND, 0.0, 0, lens=Lens(field_of_view=10), time_error=time_error)).pose
        pipeline.flush()
        (zone,) = pipeline.map.zones.values()
    return pose.accuracy, zone.uncertainty


def test_doubt_of_the_moment_counts_by_how_far_the_view_moves_in_it():
    assert mapped(0.2) == mapped(0.0, speed=30)
    accuracy, uncertainty = mapped(0.2, speed=30)
    assert accuracy == pytest.approx(np.hypot(0.5, 6), abs=0.02)
    assert mapped(0.2)[1] < 3 < 6 < uncertainty
    assert mapped(0.2, roll_rate=30)[0] == pytest.approx(np.hypot(0.5, 50 * np.radians(6)), abs=0.02)


@pytest.mark.parametrize(("latency", "delay", "error"), [(None, 0.15, 0.15), (0.4, 0.4, 0.0)])
def test_a_stream_is_taken_to_be_typically_late_until_its_latency_is_given(latency, delay, error):
    with rtsp_camera(POND) as camera, open_source(camera.url, SourceOptions(latency=latency)) as source:
        frame = next(iter(source))
        assert frame.time <= time.monotonic() - delay
        assert frame.time_error == error


@pytest.mark.parametrize(("fractions", "error"), [(("", ""), 0.5), (("00", "25"), 0.0)])
def test_photos_dated_in_whole_seconds_are_in_doubt(tmp_path, fractions, error):
    for index, fraction in enumerate(fractions):
        save_photo(tmp_path / f"{index}.jpg", POND, pose_at(0, 0), exif={Base.SubsecTimeOriginal: fraction})
    with open_source(tmp_path) as source:
        assert [frame.time_error for frame in source] == [error, error]
