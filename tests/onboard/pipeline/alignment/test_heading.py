import dataclasses
import threading

import numpy as np
import pytest
from msgspec.structs import replace
from tests.support.flights import FIELD_OF_VIEW, GRASS, WATER, photograph, pose_at, to_metres
from tests.support.models import flat_model

from overfly.onboard.frame import Frame
from overfly.onboard.pipeline.alignment import heading
from overfly.onboard.pipeline.geometry.view import Unlocated
from overfly.onboard.pipeline.pipeline import Pipeline
from overfly.shared.geo.lens import Lens
from overfly.shared.geo.pose import Attitude
from overfly.shared.pixels import Yuv420
from overfly.shared.recognizer import Recognizer

POND = 12.0, 20.0
LINE = [(0, north, 30.0) for north in range(0, 51, 10)]  # crabbing: the nose is not along the track


def ground(x, y):
    return np.where(np.hypot(x - POND[0], y - POND[1]) < 6, WATER, GRASS)


def frames(path, stated, textured=lambda index: True, interval=2.0, slip=lambda index: 0):
    """`stated` turns the index and true yaw into the one that the frame states."""
    for index, (east, north, yaw) in enumerate(path):
        picture = photograph(ground, east, north, angles=(yaw, 4, -3), textured=textured(index))
        pose = replace(pose_at(east + slip(index), north), attitude=Attitude(stated(index, yaw), 4, -3))
        yield Frame(picture, index * interval, index, lens=Lens(field_of_view=FIELD_OF_VIEW), pose=pose)


def pipeline(**options):
    return Pipeline(Recognizer(flat_model(tile=8, interest=["water"])), **options)


def fly(frames, **options):
    with pipeline(**options) as flown:
        results = [flown.process(frame) for frame in frames]
        flown.flush()
    return flown, results


def assert_one_pond(flown, within=1.5):
    (pond,) = flown.map.zones.values()
    assert to_metres(pond.longitude, pond.latitude) == pytest.approx(POND, abs=within)
    assert pond.area == pytest.approx(113, rel=0.25)


def test_a_heading_that_is_nearly_right_is_kept():
    flown, results = fly(frames(LINE, lambda i, yaw: yaw + 4))
    assert flown.headings.corrected == 0 and not any(result.notes for result in results)
    assert_one_pond(flown, within=2)


@pytest.mark.parametrize("error", [180, 90, -60])
def test_a_contradicted_heading_is_corrected_from_the_first_frame(error):
    flown, results = fly(frames(LINE, lambda i, yaw: yaw + error))
    assert flown.headings.corrected == len(LINE)
    (note,) = (note for result in results for note in result.notes)
    assert "frame 0" in note and results[-1].view.heading == pytest.approx(30, abs=3)
    assert_one_pond(flown)


@pytest.mark.parametrize(
    ("degrees", "stretch"), [(FIELD_OF_VIEW, None), (35.6, "0.5 times"), (104.3, "2.0 times")]
)
def test_a_lens_or_height_that_the_pictures_contradict_is_reported(degrees, stretch):
    survey = frames([(0, north, 30.0) for north in range(0, 150, 10)], lambda i, yaw: yaw)
    flown, _ = fly(dataclasses.replace(frame, lens=Lens(field_of_view=degrees)) for frame in survey)
    assert stretch in flown.headings.problem if stretch else flown.headings.problem is None


def test_without_the_check_the_same_flight_goes_wrong():
    flown, _ = fly(frames(LINE, lambda i, yaw: yaw + 180), check_heading=False)
    assert not any(to_metres(z.longitude, z.latitude)[0] > 0 for z in flown.map.zones.values())


def test_only_the_wrong_frames_are_corrected():
    flown, _ = fly(frames(LINE, lambda i, yaw: yaw + 180 * (i in (2, 3))))
    assert flown.headings.corrected == 2
    assert_one_pond(flown)


def test_a_missing_heading_is_supplied():
    flown, results = fly(frames([(0, north, 30.0) for north in range(0, 51, 5)], lambda i, yaw: None))
    assert flown.headings.supplied == 11 and not flown.unlocated
    assert results[0].unlocated is Unlocated.HEADING and results[0].footprint is None
    assert_one_pond(flown)


def test_a_missing_heading_follows_a_turn_on_the_spot():
    path = [(0, 0, 30.0), (0, 10, 30.0), (0, 20, 30.0), (0, 20, 75.0), (0.5, 20, 120.0), (1, 21, 120.0)]
    flown, _ = fly(frames(path, lambda i, yaw: None))
    assert flown.headings.supplied == len(path)
    assert_one_pond(flown)


def test_featureless_ground_keeps_the_stated_heading_and_supplies_none():
    flown, _ = fly(frames(LINE, lambda i, yaw: yaw, textured=lambda i: False))
    assert flown.headings.corrected == 0
    assert_one_pond(flown)
    flown, _ = fly(frames(LINE, lambda i, yaw: None, textured=lambda i: False))
    assert flown.unlocated == {Unlocated.HEADING: len(LINE)} and not flown.map.patches


def test_a_correction_holds_across_featureless_ground_on_the_same_leg():
    flown, _ = fly(frames(LINE, lambda i, yaw: yaw + 180, textured=lambda i: i < 2))
    assert flown.headings.corrected == len(LINE)


def test_one_bad_position_changes_no_heading():
    flown, _ = fly(frames(LINE, lambda i, yaw: yaw, slip=lambda i: 10 * (i == 2)))
    assert flown.headings.corrected == 0


def test_a_frozen_picture_changes_no_heading():
    moving = list(frames(LINE, lambda i, yaw: yaw))
    flown, _ = fly(dataclasses.replace(frame, pixels=moving[0].pixels) for frame in moving)
    assert flown.headings.corrected == 0


def test_a_hover_is_mapped_with_the_stated_heading_and_compares_nothing(monkeypatch):
    monkeypatch.setattr(heading, "compare", lambda *_: pytest.fail("compared"))
    flown = pipeline()
    for frame in frames([(0.1 * i, 20, 30.0) for i in range(5)], lambda i, yaw: yaw, interval=1.0):
        flown.process(frame)
    assert_one_pond(flown)


def test_pictures_are_compared_only_every_few_metres(monkeypatch):
    calls = []
    monkeypatch.setattr(heading, "compare", lambda *pair: calls.append(pair))
    fly(frames([(0, north, 0.0) for north in range(20)], lambda i, yaw: yaw, interval=0.1))
    assert len(calls) == 2


def test_live_frames_do_not_wait_for_the_check(monkeypatch):
    go, compare = threading.Event(), heading.compare
    monkeypatch.setattr(heading, "compare", lambda *pair: go.wait(60) and compare(*pair))
    with pipeline(live=True) as flown:
        for frame in frames(LINE[:4], lambda i, yaw: yaw + 180):
            assert flown.process(frame).footprint
            if frame.index == 0:
                flown.flush()  # so that the next frame finds the worker idle
        revision = flown.map.revision
        go.set()
        flown.flush()
    assert flown.map.revision > revision and flown.headings.corrected == 3


def test_a_cameras_planes_are_checked_too():
    def planes(frame):
        chroma = np.full((160, 240), 128, np.uint8)
        return Frame(
            Yuv420(frame.pixels[..., 1].copy(), chroma, chroma),
            frame.time,
            0,
            None,
            None,
            frame.lens,
            frame.pose,
        )

    flown, _ = fly(map(planes, frames(LINE[:2], lambda i, yaw: yaw + 180)))
    assert flown.headings.corrected == 2
