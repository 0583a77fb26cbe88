"""A pushed model maps the ground already flown again."""

import time
from dataclasses import replace
from unittest.mock import patch

import cv2
import msgspec
import numpy as np
import pytest
from tests.support.daemons import first, flying
from tests.support.flights import pose_at, stated_view
from tests.support.models import flat_model, save_flat_model, scene
from tests.support.scripted_autopilot import ScriptedAutopilot
from tests.support.waiting import until

from overfly.onboard.frame import Frame
from overfly.onboard.pipeline.alignment.corrections import Corrections
from overfly.onboard.pipeline.fusion.evidence import FrameTiles, Sighting
from overfly.onboard.pipeline.fusion.mapper import Mapper
from overfly.onboard.pipeline.mapping import Mapping, Vote
from overfly.onboard.recorder import Recorder, RecorderOptions, Recording
from overfly.onboard.recorder.channels import SOLVED, FixedFrame, Solved
from overfly.onboard.teaching.recorded_votes import fixed_frame, recorded_images, vote_of
from overfly.onboard.teaching.remapping import Remapping
from overfly.shared.geo.earth import metres_between, moved_by
from overfly.shared.geo.lens import Lens
from overfly.shared.geo.terrain import Terrain
from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.messages import Status
from overfly.shared.model import model_file
from overfly.station import Subscriber

LENS = Lens(field_of_view=90)
TAUGHT = model_file.encode(flat_model(("grass", "water", "soil"), interest=["water", "soil"]))


def farm():
    """A pond, and bare soil all along the west side. The mottling gives tie points."""
    picture = scene(320, 192, water=(160, 48, 256, 144), soil=(0, 0, 80, 192))
    mottle = cv2.resize(np.random.default_rng(0).uniform(-18, 18, (48, 80)), (320, 192))
    return (picture + mottle[..., None]).astype(np.uint8)


def mistaken(folder):
    """A model that takes soil for a road."""
    model = flat_model(("grass", "water", "soil"), interest=["water", "soil"])
    wrong = msgspec.structs.replace(model, classes=("grass", "water", "road"), interest=("water", "road"))
    model_file.save(wrong, folder / "model.ofm")


def names(zone_map):
    return {zone.name for zone in zone_map.zones.values()}


def ponds(zone_map):
    return {zone.id for zone in zone_map.zones.values() if zone.name == "water" and zone.area > 300}


def west_of_the_start(zone_map):
    piece = zone_map.piece_at(*moved_by(np.array(zone_map.grid.origin), np.array([-30.0, 0.0])))
    return piece and zone_map.classes[piece.label]


@pytest.mark.parametrize("aligned", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_old_mistakes_go_from_the_whole_flight_and_zones_keep_their_ids(tmp_path, aligned):
    mistaken(tmp_path)
    settings = {"map.check_heading": aligned, "recorder.frame_rate": 10}
    with (
        patch("overfly.onboard.pipeline.pipeline.MEMORY", 5),
        patch("overfly.onboard.recorder.segment.SECONDS", 1.0),
        flying(tmp_path, settings, picture=farm(), rate=10, speed=40.0) as daemon,
        Subscriber(daemon.publisher.address) as ground,
    ):
        until(lambda: len(ponds(ground.map)) >= 4)
        before = ground.map
        assert west_of_the_start(before) == "road"
        ground.push(TAUGHT)
        until(lambda: "soil" in names(ground.map) and "road" not in names(ground.map))
        status = first(ground, Status, lambda sent: "soil" in sent.model.classes and sent.remapping is None)
        after = ground.map
    assert west_of_the_start(after) == "soil"
    assert ponds(before) <= ponds(after)
    assert bool(status.aligned) == aligned
    assert "road" not in names(Recording(tmp_path / "card").map_at())


@pytest.mark.slow
def test_a_daemon_with_no_model_records_and_is_taught_the_ground_behind_it(tmp_path):
    settings = {"model": str(tmp_path / "site.ofm"), "untaught": True, "recorder.frame_rate": 10}
    with (
        flying(tmp_path, settings, picture=farm(), rate=10, speed=40.0) as daemon,
        Subscriber(daemon.publisher.address, topics=["status", "map", "preview"]) as ground,
    ):
        until(lambda: "preview" in ground.latest and ground.map.area_covered() > 80 * 120)
        status = first(ground, Status, lambda sent: sent.frames)
        assert (status.model, status.recorder, ground.map.zones) == (None, "recording", {})
        assert ["no model yet" in problem for problem in status.problems if "recognise" in problem] == [True]
        # Its tiles are so large that the map's cells must follow them.
        cell = ground.map.grid.cell
        ground.push(model_file.encode(flat_model(("grass", "soil"), tile=32)))
        until(lambda: west_of_the_start(ground.map) == "soil" and ground.map.grid.cell == 2 * cell)
        first(ground, Status, lambda sent: sent.model and "no model" not in str(sent.problems))
    assert model_file.load(tmp_path / "site.ofm").classes == ("grass", "soil")


@pytest.mark.slow
@pytest.mark.parametrize("begun", [True, False], ids=["begun", "only the model was stored"])
def test_a_restart_takes_up_a_remapping_that_was_cut_short_and_finds_earlier_frames(tmp_path, begun):
    mistaken(tmp_path)
    with ScriptedAutopilot(speed=40.0) as autopilot:
        settings = {"autopilot.connection": autopilot.connection, "autopilot.system": 1}
        options = {"picture": farm(), "rate": 10, "speed": 40.0, "set_off": autopilot.started}
        settings["recorder.frame_rate"] = 10
        with (
            patch.object(Remapping, "_run"),
            flying(tmp_path, settings, **options) as daemon,
            Subscriber(daemon.publisher.address) as ground,
        ):
            until(lambda: len(ponds(ground.map)) >= 2)
            ground.push(TAUGHT) if begun else (tmp_path / "model.ofm").write_bytes(TAUGHT)
        assert "road" in names(Recording(tmp_path / "card").map_at())
        with flying(tmp_path, settings, **options) as daemon, Subscriber(daemon.publisher.address) as again:
            until(lambda: again.caught_up and "soil" in names(again.map) and "road" not in names(again.map))
            assert again.map.grid == ground.map.grid
            start = ground.map.grid.origin
            pose = again.fetch(start).frame.result(60).pose
            assert metres_between((pose.longitude, pose.latitude), start) < 24


@pytest.mark.slow
def test_ground_that_no_recorded_frame_shows_stays_and_is_told_of(tmp_path):
    save_flat_model(tmp_path / "model.ofm", ("grass", "water"), interest=["water"])
    with (
        flying(tmp_path, {"recorder.frame_rate": 0.001}, speed=60.0) as daemon,
        Subscriber(daemon.publisher.address) as ground,
    ):
        until(lambda: len(ponds(ground.map)) >= 3)
        before = ponds(ground.map)
        ground.push(TAUGHT)
        first(ground, Status, lambda sent: "No recorded frame shows" in str(sent.problems))
        assert before <= ponds(ground.map)


def sighting(index, name, east=0.0, hole=False):
    """80 × 80 m of one class; with `hole`, a middle of another."""
    view = stated_view(Frame(np.zeros((320, 320, 3), np.uint8), 0.0, index, lens=LENS, pose=pose_at(east, 0)))
    labels = np.zeros((20, 20), np.uint8)
    labels[6:14, 6:14] = hole
    classes = name, "pond"
    return Sighting(
        index, view, FrameTiles.of(labels, np.full_like(labels, 255), 16.0, classes, classes), 1, 1.0
    )


def test_one_new_vote_replaces_any_number_and_moving_it_brings_none_back():
    mapper = Mapper(None, movable=True)
    for index in range(30):
        mapper.add(sighting(index, "road"))
    mapper.outdate()
    mapper.revise(sighting(3, "soil"), movable=True)
    mapper.flush(0.0)
    assert names(mapper.map) == {"soil"}
    mapper.move({3: sighting(3, "soil", east=30.0)}, exactly=True)
    mapper.flush(1.0)
    assert names(mapper.map) == {"soil"}


def test_a_zone_that_was_gone_for_a_moment_gets_its_id_back_and_slivers_go():
    mapper = Mapper(None, movable=True)
    mapper.add(sighting(0, "road", hole=True))
    ground = ZoneMap.of(mapper.flush(0.0))
    (pond,) = (zone.id for zone in ground.zones.values() if zone.name == "pond")
    mapper.outdate()
    for time_, hole in enumerate([False, True, True]):
        mapper.revise(sighting(-1, "soil", east=6.0, hole=hole), movable=False)
        ground.apply(mapper.flush(time_))
        assert pond not in ground.zones
    assert "road" in names(ground)
    assert mapper.end_revision() == 0
    ground.apply(mapper.flush(9.0))
    assert (names(ground), ground.zones[pond].name, ground) == ({"soil", "pond"}, "pond", mapper.map)


def test_remapping_hands_its_changes_on_though_no_frame_comes(monkeypatch):
    monkeypatch.setattr("overfly.onboard.pipeline.fusion.mapper._BACKLOG", 20)
    mapping, places = Mapping(Corrections(), 140, False, None), range(0, 6000, 100)
    for index, east in enumerate(places):
        mapping.mapper.add(sighting(index, "road", east=east))
    whole = len(mapping.mapper.flush(0.0).patches)
    mapping.outdate()
    for east in places:
        again = sighting(-1, "soil", east=east)
        mapping.revise(None, again.tiles, Vote(again.view))
    mapping.end_revision()
    sizes = [len(each.changes.patches) for each in mapping.progress if each.changes]
    assert sum(sizes) >= whole > 3 * max(sizes)


@pytest.mark.parametrize("nodes", [12, 400])
def test_a_recorded_vote_falls_where_it_did_on_a_hill(nodes):
    view, steps = sighting(0, "soil").view, np.linspace(-1, 1, nodes)
    heights = (25 * np.sin(3 * steps) * np.cos(2 * steps)[:, None]).astype(np.float32)
    hill = Terrain(view.longitude - 1e-3, view.latitude - 1e-3, *[2e-3 / (nodes - 1)] * 2, heights)
    vote = Vote(replace(view, terrain=hill), 7, 0.3)
    text = msgspec.json.encode(fixed_frame(0, vote))
    read = vote_of(msgspec.json.decode(text, type=FixedFrame), (320, 320), 1)
    assert np.abs(vote.view.border() - view.border()).max() > 5
    assert np.abs(read.view.border() - vote.view.border()).max() < 0.3
    assert (read.frames, read.weight, read.view.tilt_error) == (7, 0.3, pytest.approx(view.tilt_error, 1e-3))
    assert len(text) < 10_000


def test_each_picture_gets_its_own_runs_last_entry_from_any_later_segment(tmp_path):
    view = sighting(0, "soil").view
    # A segment's pictures, and its entries as index and weight. The third begins another run.
    segments = [([0, 1], [(0, 1), (1, 2)]), ([2, 3], [(1, 3), (2, 4)]), ([0, 3], [(0, 5), (3, 6)])]
    flight = tmp_path / "flight-0001"
    flight.mkdir()
    for number, (pictures, entries) in enumerate(segments, 1):
        with Recorder(RecorderOptions(folder=str(tmp_path / str(number)), frame_rate=240)) as recorder:
            for index in pictures:
                until(lambda i=index, r=recorder: r.frame(Frame(farm(), time.monotonic(), i)))
            recorder.message(SOLVED, Solved([], [fixed_frame(i, Vote(view, 1, w)) for i, w in entries]))
        next((tmp_path / str(number)).glob("*/*.mcap")).rename(flight / f"segment-{number:04}.mcap")
    found = [
        (each.image.capture.index, each.solved and each.solved.weight) for each in recorded_images(flight)
    ]
    assert found == [(0, 5), (3, 6), (2, 4), (3, None), (0, 1), (1, 3)]
