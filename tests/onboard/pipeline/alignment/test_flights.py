"""Whole synthetic flights through the pipeline, with stated poses that are wrong in known ways."""

import dataclasses
import threading

import cv2
import numpy as np
import pytest
from tests.support.flights import (
    FIELD_OF_VIEW,
    GRASS,
    WATER,
    ground_in_view,
    photograph,
    pose_at,
    to_degrees,
    to_metres,
)
from tests.support.models import flat_model

from overfly.onboard.frame import Frame
from overfly.onboard.pipeline import pipeline as pipeline_module
from overfly.onboard.pipeline.alignment import aligner
from overfly.onboard.pipeline.alignment.findings import Fault
from overfly.onboard.pipeline.geometry.view import Unlocated
from overfly.onboard.pipeline.pipeline import Pipeline
from overfly.shared.geo.lens import Lens
from overfly.shared.geo.terrain import Terrain
from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.pixels import Yuv420
from overfly.shared.recognizer import Recognizer

POND, SIZE, TILT = (12.0, 20.0), (480, 320), (4, -3)
LENS = Lens(field_of_view=FIELD_OF_VIEW)
LINE = [(0, north, 30.0) for north in range(0, 51, 10)]  # crabbing: the nose is not along the track
LANES = [*LINE, *((22, north, 210.0) for north in range(50, -1, -10))]


def ground(x, y):
    return np.where(np.hypot(x - POND[0], y - POND[1]) < 6, WATER, GRASS)


def frames(path, interval=2.0, textured=lambda index: True, lens=LENS, **errors):
    """Each of `errors` gives, for a frame's index, what is added to that fact; None states none."""
    for index, (east, north, yaw) in enumerate(path):
        facts = {"east": east, "north": north, "height": 40.0, "yaw": yaw, "pitch": TILT[0], "roll": TILT[1]}
        for name, error in errors.items():
            facts[name] = None if (amount := error(index)) is None else facts[name] + amount
        picture = photograph(ground, east, north, angles=(yaw, *TILT), textured=textured(index))
        yield Frame(picture, index * interval, index, lens=lens, pose=pose_at(**facts))


def pipeline(**options):
    return Pipeline(Recognizer(flat_model(tile=8, interest=["water"])), **options)


def fly(frames, **options):
    """The pipeline and its results. A subscriber must end with the same map."""
    with pipeline(**options) as flown:
        results = [flown.process(frame) for frame in frames]
        changes = [result.changes for result in results] + [flown.flush(), *iter(flown.take_changes, None)]
    assert ZoneMap.of(*filter(None, changes)) == flown.map
    return flown, results


def assert_one_pond(flown, within=1.5):
    (pond,) = flown.map.zones.values()
    assert to_metres(pond.longitude, pond.latitude) == pytest.approx(POND, abs=within)
    assert pond.area == pytest.approx(113, rel=0.25)


def misses(results, path):
    """Metres east and north by which each frame's view misplaces nine of its pixels."""
    rows, columns = np.mgrid[20:320:140, 20:480:220].reshape(2, -1)
    found = []
    for result, (east, north, yaw) in zip(results, path, strict=True):
        truth = [axis[rows, columns] for axis in ground_in_view(east, north, 40, (yaw, *TILT), SIZE)]
        view = result.view
        places = view.to_degrees(view.offsets(np.column_stack([columns, rows]) + 0.5))
        found.append(np.column_stack(to_metres(*places.T)) - np.column_stack(truth))
    return np.array(found)


def worst(results, path):
    return np.linalg.norm(misses(results, path), axis=2).max()


def noise(seed, size):
    return np.random.default_rng(seed).normal(0, size, 100).__getitem__


@pytest.mark.parametrize("options", [{}, {"deferred": True}, {"live": True}])
def test_noisy_poses_give_a_sharp_map(options, monkeypatch):
    monkeypatch.setattr(pipeline_module, "_BUSY", 100)  # these frames come faster than any camera's
    errors = {name: noise(seed, 2) for seed, name in enumerate(("east", "north", "height", "pitch", "roll"))}
    flown, results = fly(frames(LANES, yaw=noise(9, 6), **errors), **options)
    assert flown.alignment.aligned == len(LANES) and flown.alignment.gap < 0.1
    assert not flown.alignment.overruled
    assert worst(results, LANES) < min(result.view.position_error for result in results) < 5
    assert_one_pond(flown)
    believed = fly(frames(LANES, yaw=noise(9, 6), **errors), check_heading=False)[1]
    assert (
        misses(results, LANES).std(axis=(0, 1)).max() < 0.3 * misses(believed, LANES).std(axis=(0, 1)).min()
    )


def test_exact_poses_stay_exact_along_one_line():
    assert worst(fly(frames(LINE))[1], LINE) < 0.15


@pytest.mark.parametrize("error", [180, 90, -60])
def test_a_contradicted_heading_is_corrected_before_it_is_mapped(error):
    flown, results = fly(frames(LINE, yaw=lambda i: error))
    assert flown.alignment.overruled == {Fault.HEADING: len(LINE)}
    (note,) = (note for result in results for note in result.notes)
    assert "heading of frame" in note and worst(results, LINE) < 1
    assert len({zone.id for result in results if result.changes for zone in result.changes.zones}) == 1
    assert_one_pond(flown)


def test_when_poses_are_believed_the_same_flight_goes_wrong():
    flown, _ = fly(frames(LINE, yaw=lambda i: 180), check_heading=False)
    assert not any(to_metres(z.longitude, z.latitude)[0] > 0 for z in flown.map.zones.values())


def test_only_the_wrong_frames_are_named():
    flown, _ = fly(frames(LINE, yaw=lambda i: 180 * (i in (2, 3))))
    assert "heading of frame 2, frame 3 by up to 180°" in flown.alignment.notes[Fault.HEADING]
    assert_one_pond(flown)


@pytest.mark.parametrize("path", [LINE, LANES])
def test_position_alone_is_enough(path):
    flown, results = fly(frames(path, lens=None, yaw=lambda i: None, height=lambda i: None))
    assert flown.alignment.supplied == dict.fromkeys(
        (Unlocated.HEIGHT, Unlocated.LENS, Unlocated.HEADING), len(path)
    )
    assert results[0].unlocated is Unlocated.HEIGHT and results[0].footprint is None
    assert not flown.alignment.unlocated and worst(results, path) < 1.5
    assert_one_pond(flown)


def test_a_missing_heading_follows_a_turn_on_the_spot():
    path = [(0, 0, 30.0), (0, 10, 30.0), (0, 20, 30.0), (0, 20, 75.0), (0.5, 20, 120.0), (1, 21, 120.0)]
    flown, results = fly(frames(path, yaw=lambda i: None))
    assert flown.alignment.supplied == {Unlocated.HEADING: len(path)} and worst(results, path) < 1
    assert_one_pond(flown)


@pytest.mark.parametrize(
    ("fault", "named", "options"),
    [
        (Fault.HIGH, "frame 4 is up to 10.0 times", {"height": lambda i: 360 * (i == 4)}),
        (Fault.HIGH, "from the sea", {"height": lambda i: 850}),
        (Fault.LOW, "fall away", {"height": lambda i: -30}),
        (Fault.POSITION, "frame 0 is up to 150,", {"north": lambda i: 150_000 * (i == 0)}),
        (Fault.POSITION, "frame 7 is up to 2,000 m", {"east": lambda i: 2000 * (i == 7)}),
        (Fault.POSITION, "frame 2, frame 3 is up to 6", {"east": lambda i: 60 * (i in (2, 3))}),
        (Fault.POSITION, "frame 4", {"north": lambda i: -10 * (i - 1) * (1 < i < 5)}),  # the fix sticks
        (None, "lens|field of view", {"lens": Lens(field_of_view=35.6)}),
        (None, "lens|field of view", {"lens": Lens(field_of_view=104.3)}),
    ],
)
def test_a_wrong_fact_is_overruled_and_named(fault, named, options):
    flown, results = fly(frames(LANES, **options), deferred=True)
    notes = flown.alignment.notes
    assert any(word in " ".join(notes.values()) for word in named.split("|")) and (
        not fault or fault in notes
    )
    assert flown.alignment.aligned == len(LANES) and worst(results, LANES) < 1.5
    assert flown.map.area_covered() == pytest.approx(fly(frames(LANES))[0].map.area_covered(), rel=0.05)
    assert_one_pond(flown)


def test_a_flight_below_its_take_off_point_is_mapped():
    flown, results = fly(frames(LANES, height=lambda i: -45))
    assert not flown.alignment.unlocated and worst(results, LANES) < 1


def test_a_streams_delay_is_found_from_lanes_flown_both_ways():
    lanes = [
        (east, north * way, 30.0) for east, way in ((0, 1), (15, -1), (30, 1)) for north in range(-40, 41, 10)
    ]
    steps = np.diff(np.array(lanes)[:, :2], axis=0)[[0, *range(len(lanes) - 1)]]
    late = {"east": lambda i: 0.4 * steps[i, 0], "north": lambda i: 0.4 * steps[i, 1]}
    flown, results = fly(frames(lanes, **late), deferred=True)
    assert "0.8 s" in flown.alignment.notes[Fault.DELAY] or "0.7 s" in flown.alignment.notes[Fault.DELAY]
    assert worst(results, lanes) < 0.6


def test_a_lenss_distortion_is_solved():
    matrix = np.array([[373.3, 0, 239.5], [0, 373.3, 159.5], [0, 0, 1]])
    pixels = np.float32(np.mgrid[:320, :480][::-1].transpose(1, 2, 0))
    straight = cv2.undistortPoints(pixels.reshape(-1, 1, 2), matrix, np.array([0.12, 0, 0, 0]), P=matrix)
    bent = (
        dataclasses.replace(f, pixels=cv2.remap(f.pixels, straight.reshape(320, 480, 2), None, 1))
        for f in frames(LANES)
    )
    _, results = fly(bent)
    view, (east, north, yaw) = results[3].view, LANES[3]
    x, y = straight.reshape(320, 480, 2)[5, 5].round().astype(int)
    truth = [axis[y, x] for axis in ground_in_view(east, north, 40, (yaw, *TILT), SIZE)]
    assert to_metres(*view.to_degrees(view.offsets(np.array([[5.5, 5.5]])))[0]) == pytest.approx(
        truth, abs=0.4
    )


@pytest.mark.parametrize(
    ("reason", "errors"),
    [
        (None, {}),
        (Unlocated.HEADING, {"yaw": lambda i: None}),
        (Unlocated.HEIGHT, {"height": lambda i: None}),
    ],
)
def test_featureless_ground_is_mapped_as_stated_and_nothing_is_guessed(reason, errors):
    flown, _ = fly(frames(LINE, textured=lambda i: False, **errors))
    assert not flown.alignment.aligned and not flown.alignment.overruled
    if reason:
        assert flown.alignment.unlocated == {reason: len(LINE)} and not flown.map.patches
    else:
        assert_one_pond(flown, within=0.5)


@pytest.mark.parametrize("errors", [{"yaw": lambda i: 180}, {"height": lambda i: 850}])
def test_what_is_wrong_throughout_is_corrected_over_featureless_ground_too(errors):
    _, results = fly(frames(LINE, textured=lambda i: i < 4, **errors))
    assert worst(results, LINE) < 1.5


@pytest.mark.parametrize(
    ("errors", "unlocated"),
    [({"height": lambda i: 360 * (i == 2)}, {}), ({"north": lambda i: 1e5 * (i == 0)}, {Unlocated.STRAY: 1})],
)
def test_a_wild_fact_is_found_without_pictures_too(errors, unlocated):
    flown, _ = fly(frames(LINE, textured=lambda i: False, **errors))
    assert flown.alignment.unlocated == unlocated and flown.alignment.overruled.total() == 1
    assert flown.map.area_covered() < 4800
    assert_one_pond(flown)


def test_equations_with_no_solution_leave_the_stated_poses(monkeypatch):
    monkeypatch.setattr(
        np.linalg,
        "inv",
        lambda matrix, inverse=np.linalg.inv: inverse(matrix) * (np.nan if len(matrix) > 3 else 1),
    )
    flown, results = fly(frames(LINE))
    assert not flown.alignment.aligned and worst(results, LINE) < 0.01
    assert_one_pond(flown)


def test_a_frozen_picture_changes_no_pose():
    moving = list(frames(LINE))
    flown, results = fly(dataclasses.replace(frame, pixels=moving[0].pixels) for frame in moving)
    assert not flown.alignment.aligned and worst(results, LINE) < 0.01


def test_a_hover_keeps_its_stated_scale_and_few_pictures():
    hover = [(0.1 * (i % 3), 20, 30.0) for i in range(30)]
    flown, results = fly(frames(hover, interval=1.0, east=noise(1, 1), north=noise(2, 1)))
    assert worst(results, hover) < 1
    assert sum(k.features is not None for k in flown.mapping._aligner._network.keyframes) < 5
    assert_one_pond(flown)


@pytest.mark.parametrize("period", [(3, 3), (7, 5), (2, 1000), (4, 40), (9, 30), (16, 16)])
def test_rows_of_crops_make_no_false_links(period):
    rng = np.random.default_rng(period)
    plant = cv2.resize(
        rng.uniform(60, 200, (12, 12)).astype(np.float32), (96, 96), interpolation=cv2.INTER_CUBIC
    )

    def field(frame, east, north, yaw):
        x, y = ground_in_view(east, north, 40, (yaw, *TILT), SIZE)
        maps = (np.float32(v / side * 96) for v, side in zip((x, y), period, strict=True))
        grey = cv2.remap(plant, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP) + rng.normal(
            0, 4, x.shape
        )
        return dataclasses.replace(frame, pixels=cv2.merge([grey.clip(0, 255).astype(np.uint8)] * 3))

    _, results = fly(field(frame, *place) for frame, place in zip(frames(LANES), LANES, strict=True))
    assert worst(results, LANES) < 0.5


def test_two_sites_that_look_alike_stay_apart():
    twice = [*LINE, *LINE[::-1]]
    flown, results = fly(frames(twice, east=lambda i: 3000 * (i >= len(LINE))))
    assert np.abs(misses(results, twice)[..., 0].mean(axis=1) - np.repeat([0, 3000], len(LINE))).max() < 0.5
    assert len(flown.map.zones) == 2 and not flown.alignment.overruled


def test_frames_between_keyframes_take_their_corrections(monkeypatch):
    searched, find = [], aligner.find_features
    monkeypatch.setattr(aligner, "find_features", lambda *picture: searched.append(1) or find(*picture))
    path = [(0, north, 30.0) for north in range(50)]
    flown, results = fly(frames(path, interval=0.1, yaw=lambda i: 40 + 5 * np.sin(i / 15)))
    assert 5 <= len(searched) <= 7 and flown.alignment.aligned == len(path) and worst(results, path) < 1
    assert flown.map.zones[min(flown.map.zones)].sightings > 20
    assert_one_pond(flown)


def test_a_later_lane_moves_earlier_votes_and_the_zone_keeps_its_id():
    """The first lane's fixes are all 14 m out, more than the pond is wide."""
    lanes = [*LANES, *((10, north, 30.0) for north in range(0, 51, 5))]
    flown, results = fly(frames(lanes, east=lambda i: 14 * (i < len(LINE))))
    seen = [zone for result in results if result.changes for zone in result.changes.zones]
    assert to_metres(seen[0].longitude, seen[0].latitude)[0] > POND[0] + 12
    assert {zone.id for zone in seen} == set(flown.map.zones) and any(0 in r.solved for r in results[8:])
    assert_one_pond(flown)


@pytest.mark.parametrize("error", [9, 14])
def test_zones_that_move_onto_each_others_old_ground_keep_their_ids(error, monkeypatch):
    def ponds(x, y):
        return np.where((abs((x + 6) % 12 - 6) < 3.5) & (abs(x) < 18) & (abs(y - 20) < 9), WATER, GRASS)

    monkeypatch.setitem(globals(), "ground", ponds)
    lanes = [*LANES, *((10, north, 30.0) for north in range(0, 51, 5))]
    flown, results = fly(frames(lanes, east=lambda i: error * (i < len(LINE))))
    early = ZoneMap.of(*filter(None, (result.changes for result in results[: len(LINE)])))
    ids = [[z.id for z in sorted(m.zones.values(), key=lambda z: z.longitude)] for m in (early, flown.map)]
    assert len(ids[0]) == 3 and ids[0] == ids[1]


def test_live_frames_do_not_wait_for_alignment(monkeypatch):
    go, find = threading.Event(), aligner.find_features
    monkeypatch.setattr(aligner, "find_features", lambda *picture: go.wait(60) and find(*picture))
    with pipeline(live=True) as flown:
        results = [flown.process(frame) for frame in frames(LINE, yaw=lambda i: 180)]
        assert all(result.footprint for result in results) and not flown.map.patches
        assert flown.flush(wait=False) is None
        go.set()
        flown.flush()
        list(iter(flown.take_changes, None))
    assert flown.alignment.overruled == {Fault.HEADING: len(LINE)}
    assert_one_pond(flown)


def test_in_flight_only_the_last_keyframes_are_remembered(monkeypatch):
    monkeypatch.setattr(pipeline_module, "MEMORY", 12)
    monkeypatch.setattr(pipeline_module, "_BUSY", 100)
    line = [(0, north, 30.0) for north in range(0, 400, 10)]
    flown, results = fly(frames(line, east=noise(3, 1)), live=True)
    mapping = flown.mapping
    held = (
        mapping.samples,
        mapping.placements,
        mapping.mapper._voters.by_index,
        mapping._aligner._network.keyframes,
    )
    assert max(map(len, held)) == 12 and flown.alignment.aligned == len(line)
    assert len(mapping.mapper._voters._bases) < len(flown.map.patches) / 2
    assert worst(results[-12:], line[-12:]) < 2
    assert_one_pond(flown)


def test_a_cameras_planes_are_aligned_too():
    chroma = np.full((160, 240), 128, np.uint8)
    planes = (
        dataclasses.replace(frame, pixels=Yuv420(frame.pixels[..., 1].copy(), chroma, chroma))
        for frame in frames(LINE[:4], yaw=lambda i: 180)
    )
    assert fly(planes)[0].alignment.overruled == {Fault.HEADING: 4}


def test_a_terrain_model_of_another_site_is_named_and_not_used():
    elsewhere = Terrain(9.0, 47.0, 0.01, 0.01, np.float32([[0, 500], [500, 0]]))
    flown, results = fly(frames(LINE[:2]), terrain=elsewhere, check_heading=False)
    assert "does not cover" in flown.problem and worst(results, LINE[:2]) < 0.01


def test_far_ground_is_enlarged_no_more_than_twice():
    with Pipeline(Recognizer(flat_model(tile=32, ground_resolution=0.01))) as flown:
        assert flown.process(next(frames(LINE))).grid.tile == 16 and "Fly lower" in flown.problem


@pytest.mark.parametrize("aligning", [False, True])
def test_a_terrain_model_gives_the_height_above_a_slope(aligning):
    """The aircraft climbs with the slope. Only the terrain's shape counts: it lies 900 m above the sea."""
    (west, east), (south, north) = to_degrees([-100, 100], [-100, 100])
    step = np.float32([[900, 900]] * 21 + [[920, 920]] * 20)
    terrain = Terrain(west, south, east - west, (north - south) / 40, step)
    path = [(0, -40, 30.0), (0, 40, 30.0), (0, 50, 30.0)]
    climbing = frames(path, textured=lambda i: False, height=lambda i: 20 * (i > 0))
    assert worst(fly(climbing, terrain=terrain, check_heading=aligning)[1], path) < 0.05
