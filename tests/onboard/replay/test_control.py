import json
import shutil
from dataclasses import replace

import numpy as np
import pyproj
import pytest
from PIL import Image
from PIL.ExifTags import Base
from tests.support.commands import failure_of
from tests.support.daemons import ANY_PORT
from tests.support.models import save_flat_model
from tests.support.surveys import check_points, small_survey

from overfly.onboard.pipeline.alignment.aligner import Placement
from overfly.onboard.replay import ReplayOptions, replay
from overfly.onboard.replay.control.error_field import ErrorField, Sites
from overfly.onboard.replay.control.gcp_list import ControlError, read_gcp_list
from overfly.onboard.replay.control.tying import tie
from overfly.shared.geo.earth import moved_by, offsets_between
from overfly.shared.recognizer import Recognizer
from overfly.station.simulator.photos import write_flight


@pytest.fixture(scope="module")
def flight(tmp_path_factory):
    folder = tmp_path_factory.mktemp("control")
    save_flat_model(folder / "model.ofm")
    survey = small_survey(gps_bias=5, gps_noise=1.5, attitude_error=2, control_points=6)
    write_flight(survey, folder / "photos")
    return survey, folder / "photos", Recognizer.load(folder / "model.ofm")


@pytest.fixture(scope="module")
def untied(flight):
    return replay(*flight[1:])


@pytest.fixture
def points(flight):
    return read_gcp_list(flight[1] / "gcp_list.txt")


def tied(summary, points, block=lambda index: 0):
    photos = {name: (index, 1) for index, name in enumerate(summary.photos)}
    placements = {i: Placement(i, view, True, 0.1, (), block(i)) for i, view in summary.views.items()}
    return tie(points, photos, placements)


def displaced(point, east):
    return point._replace(longitude=moved_by(np.array(point[1:3]), np.array([east, 0]))[0])


@pytest.mark.parametrize("options", [{}, {"publish": ANY_PORT, "speed": 1e6}], ids=["alone", "publishing"])
def test_control_points_remove_a_bias_and_the_uncertainty_follows(flight, untied, options):
    survey, folder, recognizer = flight
    summary = replay(folder, recognizer, ReplayOptions(gcp=folder / "gcp_list.txt", **options))
    (before, _), (after, stated) = check_points(survey, untied), check_points(survey, summary)
    assert np.median(before) > 3 and after.max() < 0.3
    assert (after <= stated).mean() >= 0.9 and stated.max() < 0.6
    assert summary.control.before > 3 and summary.control.error < 0.3 and not summary.control.warnings()
    assert "give --gcp" in " ".join(untied.notes) and "give --gcp" not in " ".join(summary.notes)
    old, new = ([zone.uncertainty_dm for zone in each.map.zones.values()] for each in (untied, summary))
    assert np.median(new) < np.median(old)


@pytest.mark.parametrize("metres", [2, 30, 5000])
@pytest.mark.parametrize("wrong", [0, 4])
def test_a_blunder_is_named_and_changes_nothing(untied, points, wrong, metres):
    others, _ = tied(untied, points[:wrong] + points[wrong + 1 :])
    points[wrong] = displaced(points[wrong], metres)
    moved, fit = tied(untied, points)
    (blunder,) = [point for point in fit.points if point.blunder]
    assert blunder.name == points[wrong].name and blunder.name in fit.warnings()[0]
    assert blunder.error.real == pytest.approx(-metres, abs=0.5)
    assert all(np.array_equal(a.view.place, b.view.place) for a, b in zip(moved, others, strict=True))


def test_two_points_that_were_swapped_are_both_named(untied, points):
    points[:2] = points[0]._replace(marks=points[1].marks), points[1]._replace(marks=points[0].marks)
    assert [point.name for point in tied(untied, points)[1].points if point.blunder] == ["gcp01", "gcp02"]


def test_a_mark_on_the_wrong_spot_and_one_in_a_missing_photo_are_named(untied, points):
    marks = points[4].marks
    marks[0], marks[1] = (
        marks[0]._replace(x=abs(marks[0].x - 40)),
        marks[1]._replace(photo=marks[1].photo.lower()),
    )
    marks.append(marks[1]._replace(photo="gone.jpg"))
    fit = tied(untied, points)[1]
    assert fit.error < 0.3 and fit.points[4].marks == len(marks) - 2
    assert "gone.jpg" in fit.notes[0] and f"gcp05 in {marks[0].photo} (line {marks[0].line})" in fit.notes[1]


def test_one_point_shifts_the_flight_and_claims_no_check(untied, points):
    moved, fit = tied(untied, points[4:5])
    assert fit.error is None and "no other to check it by" in fit.headline()
    shift = offsets_between(untied.views[0].place, moved[0].view.place) @ (1, 1j)
    assert shift == pytest.approx(-fit.points[0].before, abs=0.1)
    assert moved[0].view.position_error > 5 * tied(untied, points)[0][0].view.position_error


def test_frames_that_are_not_linked_to_any_point_stay_uncertain(untied, points):
    moved, _ = tied(untied, points, block=lambda index: index == 3)
    assert moved[3].view.position_error > 2 > 4 * moved[2].view.position_error


def test_points_that_cannot_be_right_stop_the_replay(untied, points):
    swapped = [point._replace(longitude=point.latitude, latitude=point.longitude) for point in points]
    larger = [point._replace(marks=[m._replace(x=m.x * 4) for m in point.marks]) for point in points]
    elsewhere = [point._replace(marks=[m._replace(photo="a.jpg") for m in point.marks]) for point in points]
    for wrong, message in (
        (swapped, "longitude is first"),
        (larger, "400 × 300 px. Were the photos resized"),
        (elsewhere, "the flight lacks.*a.jpg"),
        ([points[0], displaced(points[1], 60)], "too few agree"),
    ):
        with pytest.raises(ControlError, match=message):
            tied(untied, wrong)


def test_marks_are_in_a_turned_photos_stored_pixels(flight, tmp_path, capsys):
    folder = shutil.copytree(flight[1], tmp_path / "photos")
    for path in folder.glob("*.jpg"):
        with Image.open(path) as photo:
            exif = photo.getexif()
            exif[Base.Orientation] = 6
            photo.save(path, exif=exif, xmp=photo.info["xmp"], quality="keep")
    model, gcp = flight[1].with_name("model.ofm"), folder / "gcp_list.txt"
    assert failure_of("replay", folder, "--model", model, "--gcp", gcp, "--json") is None
    control = json.loads(capsys.readouterr().out)["control"]
    assert control["error_m"] < 0.3 and [point["blunder"] for point in control["points"]] == [False] * 6


def test_leaving_a_point_out_equals_fitting_without_it():
    rng = np.random.default_rng(0)
    places, errors = rng.normal(size=(2, 7, 2)) @ (1, 1j) * [[100], [0.4]]
    sites = Sites(places, np.arange(7) // 5, np.zeros(7), np.full(7, 150.0), np.full(7, 3.0))
    variances = rng.uniform(0.001, 0.02, 7)
    misses, likely = ErrorField(sites, errors, variances, 80).left_out()
    for index, rest in enumerate(~np.eye(7, dtype=bool)):
        field = ErrorField(Sites(*(each[rest] for each in sites)), errors[rest], variances[rest], 80)
        (expected,), (variance,) = field.at(Sites(*(each[~rest] for each in sites)))
        assert misses[index] == pytest.approx(errors[index] - expected, abs=1e-6)
        assert likely[index] == pytest.approx(variance + variances[index], rel=1e-4)


@pytest.mark.parametrize(
    "header",
    ["WGS84 UTM 10N", "epsg:32610", "+proj=utm +zone=10 +ellps=WGS84 +datum=WGS84 +units=m +no_defs"],
)
def test_the_file_as_people_save_it(tmp_path, header):
    rows = ["544256.7\t5320919.9\tNaN\t30.5\t26\tmy photo.JPG\tgate\tx", "", "# note"]
    rows += ["544157.7 5320899.2 5 41 15 b.jpg ", "544256.70 5320919.9 nan 1 2 c.jpg"]
    (path := tmp_path / "gcp.txt").write_text("\r\n".join([header, *rows]), "utf-8-sig")
    gate, other = read_gcp_list(path)
    assert gate[1:3] == pytest.approx(pyproj.Proj(32610)(544256.7, 5320919.9, inverse=True), abs=1e-9)
    assert gate.marks == [("my photo.JPG", 30.5, 26, 2), ("c.jpg", 1, 2, 6)]
    assert (gate.name, other.name) == ("gate", "point 2")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("EPSG:4326\n", "marks no point"),
        ("1 2 3 4 5 a.jpg\n1 2 3 4 5 b.jpg", "line 1.*coordinate system"),
        ("EPSG:99999\n1 2 3 4 5 a.jpg", "line 1.*coordinate system"),
        ("EPSG:4326\n\n1,5 2,5 3 4 5 a.jpg", "line 3.*decimal points"),
        ("EPSG:4326\ngcp01 1 2 3", "line 2"),
        ("EPSG:4326\n544256 5320919 3 4 5 a.jpg", "no place on the earth"),
        ("EPSG:4326\n" + "".join(f"{n / 1e4} 2 3 4 5 a.jpg\n" for n in range(501)), "over 500"),
    ],
    ids=range(7),
)
def test_a_file_that_is_not_sound(tmp_path, text, message):
    (path := tmp_path / "gcp.txt").write_text(text)
    with pytest.raises(ControlError, match=message):
        read_gcp_list(path)


def test_control_needs_alignment(flight):
    options = ReplayOptions(gcp=flight[1] / "gcp_list.txt")
    with pytest.raises(ControlError, match="no-check-heading"):
        replay(*flight[1:], replace(options, check_heading=False))
