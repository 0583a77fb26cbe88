import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from tests.support.maps import HEADER, dotted, status

from overfly.shared.geo.zones import FrameZone, MapGrid
from overfly.shared.imaging.overlay import TINT, class_colours
from overfly.shared.messages import ModelSummary, Preview, Zones
from overfly.station.page import frames, health, updates
from overfly.station.page.moment import NO_MAP, Moment, ShownPicture
from overfly.station.page.updates import Updates

MAPS = [NO_MAP, dotted(3), dotted(9), dotted(9, radius=5), dotted(4, grid=MapGrid(1.0, 2.0, 4.0))]
GREY = cv2.imencode(".jpg", np.full((60, 100, 3), 100, np.uint8))[1].tobytes()
COLOURS = {"water": (0, 0, 255), "road": (255, 0, 0)}


@given(st.lists(st.tuples(st.sampled_from(MAPS), st.lists(st.sampled_from([(0, 0), (0, 1), (1, 1)])))))
def test_differences_add_up_to_each_moment_in_any_order(steps):
    sender, zones, patches, track = Updates(), {}, {}, []
    for snapshot, points in steps:
        moment = Moment(link="live", map=snapshot, track=points)
        update = sender.to(moment)
        if changes := update.get("map"):
            if changes["fresh"]:
                zones, patches = {}, {}
            zones = {k: v for k, v in zones.items() if k not in changes["goneZones"]}
            zones |= {zone["id"]: zone for zone in changes["zones"]}
            patches = {k: v for k, v in patches.items() if k not in changes["gonePatches"]}
            patches |= {patch[:2]: patch[2] for patch in changes["patches"]}
        if "track" in update:
            track = track[: update["track"]["keep"]] + update["track"]["add"]
        assert zones == {zone.id: zone.properties() for zone in snapshot.zones}
        assert patches == {(patch.x, patch.y): patch.cells() for patch in snapshot.patches}
        assert track == points
        assert not {"map", "track", "thumbnails", "picture"} & sender.to(moment).keys()


def test_a_large_map_comes_in_parts(monkeypatch):
    monkeypatch.setattr(updates, "MOST_PATCHES", 4)
    sender, moment = Updates(), Moment(link="live", map=dotted(9))
    parts = [sender.to(moment)["map"] for _ in range(3)]
    assert [(len(part["patches"]), part["more"]) for part in parts] == [(4, True), (4, True), (1, False)]


def test_the_map_has_the_colours_of_its_exports_and_other_classes_have_their_own():
    model = ModelSummary(("lake", "weed", "rock", "wood"), ("weed", "rock"), 16, "")
    colours = frames.colours_of(
        Moment(link="live", map=dotted(2, model.interest), status=status(model=model))
    )
    assert [colours["weed"], colours["rock"]] == class_colours(model.interest)
    assert len(set(colours.values())) == 4


def shown(picture, overlay=True):
    """Red, green and blue in the middle of each fifth of the frame's width."""
    jpeg = frames.render(picture, COLOURS, overlay)
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)[30, 10::20, ::-1]


def test_tiles_and_recorded_outlines_tint_the_same_ground():
    grey, (water, road) = [100] * 3, (100 * (1 - TINT) + np.multiply(c, TINT) for c in COLOURS.values())
    grid = {"size": (1000, 600), "tile": 400.0, "shape": (2, 3), "labels": bytes([1, 255, 0] * 2)}
    preview = Preview(**HEADER, **grid, frame=0, jpeg=GREY, classes=("road", "water"))
    boxes = [
        FrameZone(name, 1, 1.0, [[left, 0], [right, 0], [right, 600], [left, 600]], [])
        for name, left, right in (("water", 0, 400), ("road", 800, 1000))
    ]
    photo = ShownPicture(
        0, GREY, Zones(**HEADER, frame=0, name=None, utc=None, size=(1000, 600), zones=boxes)
    )
    for picture in (preview, photo):
        assert np.abs(shown(picture) - [water, water, grey, grey, road]).max() < 8
        assert np.abs(shown(picture, overlay=False) - [grey]).max() < 3


def test_a_frame_is_shown_before_any_class_is_known():
    assert Updates().to(Moment(link="recorded", picture=ShownPicture(0, GREY, None)))["picture"]["jpeg"]


def test_an_earlier_preview_is_shown_while_it_is_held(monkeypatch):
    grid = {"size": (100, 60), "tile": 100.0, "shape": (1, 1), "labels": b"\0", "classes": ("water",)}
    monkeypatch.setattr("overfly.station.page.photos.MOST_PREVIEW_BYTES", 2.5 * len(GREY))
    moment = Moment(link="live", picture=Preview(**HEADER, **grid, frame=3, jpeg=GREY))
    for number in range(3):
        moment.photos.keep(Preview(**HEADER, **grid, frame=number, jpeg=GREY))
    answers = [Updates().to(moment, frame=number) for number in (0, 1, None)]
    assert [(each["picture"]["frame"], each["earlier"]) for each in answers] == [
        (3, False),
        (1, True),
        (3, False),
    ]


def test_a_flight_that_has_ended_has_no_frame_rate():
    for state, shown in (("running", True), ("ended", False)):
        readings = health.readings(Moment(link="live", status=status(state=state, frame_rate=0.5)))
        assert (("Frames", "0.5 /s", False) in readings) == shown


def test_a_damaged_frame_is_left_out():
    assert Updates().to(Moment(link="live", picture=ShownPicture(0, GREY[:40], None)))["picture"] is None


def test_health_flags_what_is_wrong_and_leaves_out_what_is_not_stated():
    ailing = status(pose_age=7.0, recorder="full", unknown_share=0.1, unlocated="no heading")
    readings = {r.label: r for r in health.readings(Moment(link="live", status=ailing))}
    assert {label for label, reading in readings.items() if reading.poor} == {"Pose age", "Recorder"}
    assert readings["Unknown"].value == "10%" and "Processor" not in readings
    assert health.problems(ailing) == ["Frames are not reaching the map: no heading."]
