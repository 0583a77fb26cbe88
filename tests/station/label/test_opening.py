"""Each kind of flight gives pictures, and its labels a folder that `train` reads."""

import os

import numpy as np
import pytest
import rasterio
import shapely
from rasterio.transform import Affine
from tests.support.commands import failure_of
from tests.support.footage import moving_frames, write_video
from tests.support.labels import (
    PHOTO,
    WRITERS,
    assert_is_scene,
    corners,
    read,
    save_photo,
    write,
    write_coco,
    write_labelme,
)
from tests.support.recordings import record_survey

from overfly.station.label.existing import open_labels
from overfly.station.label.strokes import Stroke
from overfly.station.label.supply import supply_of

STROKE = Stroke("1", "road", corners((2, 2, 12, 12)))


@pytest.fixture
def opened(tmp_path):
    """Opens a flight as `overfly label FLIGHT -o site.ofm` does; gives the store and each picture's sheet."""

    def open_flight(flight, model=tmp_path / "site.ofm", labels=None):
        (tmp_path / "spool").mkdir(exist_ok=True)
        supply = supply_of(flight, tmp_path / "spool")
        store, _ = open_labels(supply, model, labels)
        return store, [store.offer(picture) for picture in supply.pictures]

    return open_flight


def contents(folder):
    return {
        file: (file.read_bytes(), file.stat().st_mtime_ns) for file in folder.rglob("*") if file.is_file()
    }


def test_labels_lie_beside_the_photos_of_a_cards_subfolders(opened, tmp_path):
    for folder in ("100MEDIA", "101MEDIA"):
        save_photo(tmp_path / "card" / folder / "a.jpg")
    before = contents(tmp_path / "card")
    store, sheets = opened(tmp_path / "card")
    assert contents(tmp_path / "card") == before
    assert [sheet.picture.name for sheet in sheets] == ["100MEDIA/a.jpg", "101MEDIA/a.jpg"]
    store.draw(sheets[1], STROKE)
    assert contents(tmp_path / "card").items() >= before.items()
    assert [e.name for e in read(tmp_path / "card", training=False).examples] == [str(sheets[1].picture.path)]


def test_a_read_only_card_lends_its_labels_and_they_stay_apart_afterwards(opened, tmp_path, monkeypatch):
    card = write_labelme(tmp_path / "card")
    before = contents(card)
    with monkeypatch.context() as patch:  # root may write anywhere
        patch.setattr(os, "access", lambda path, mode: path != card)
        store, (sheet,) = opened(card)
    assert store.folder == tmp_path / "site-labels"
    assert_is_scene(read(store.folder))
    store.draw(sheet, STROKE)
    store, (sheet,) = opened(card)
    assert len(sheet.drawing().areas) == 4 and store.sheets() == [sheet] and contents(card) == before


@pytest.mark.parametrize("writer", WRITERS[1:])
def test_labels_of_other_tools_are_copied_exactly_and_only_once(opened, tmp_path, writer):
    flight = writer(tmp_path / "export")
    before = contents(flight)
    store, sheets = opened(flight)
    assert_is_scene(read(store.folder))
    assert len(sheets) == 1, "a mask is no photo"
    store.draw(sheets[0], STROKE)
    assert len(opened(flight)[1][0].drawing().areas) == 4 and contents(flight) == before


def test_a_model_inside_an_export_leaves_the_export_readable(opened, tmp_path):
    flight = write_coco(tmp_path / "export")
    store, (sheet,) = opened(flight, flight / "site.ofm")
    store.draw(sheet, STROKE)
    assert_is_scene(read(flight))


def test_two_flights_share_a_named_folder_even_if_it_lies_in_one(opened, tmp_path):
    flights, labels = [write_labelme(tmp_path / "a"), tmp_path / "b"], tmp_path / "a/labels"
    save_photo(flights[1] / "a.png", PHOTO // 2)
    for flight in flights * 2:
        store, (sheet,) = opened(flight, labels=labels)
        store.draw(sheet, STROKE)
    assert sorted(len(sheet.drawing().areas) for sheet in store.sheets()) == [1, 4]


@pytest.mark.parametrize("kind", ["video", "recording"])
def test_a_frame_is_kept_as_a_still_and_found_again(opened, tmp_path, kind):
    flight = tmp_path / "flight"
    if kind == "video":
        flight = write_video(tmp_path / "flight.mp4", moving_frames(20), rate=10)
    else:
        record_survey(flight)
    store, sheets = opened(flight)
    assert len(sheets) == 4 if kind == "video" else sheets
    store.draw(sheets[-1], STROKE)
    assert len(read(tmp_path / "site-labels", training=False).examples) == 1
    store, again = opened(flight)
    assert again[-1].drawing().classes == {"road"} and len(store.sheets()) == len(sheets)


def test_an_orthophoto_is_cut_into_windows_that_keep_its_scale_and_polygons(opened, tmp_path):
    pixels = np.random.default_rng(0).integers(1, 256, (3, 80, 1100), np.uint8)
    place = Affine(0.1, 0, 500_000, 0, -0.1, 5_000_000)
    with rasterio.open(tmp_path / "o.tif", "w", "GTiff", 1100, 80, 3, "EPSG:32632", place, "uint8") as file:
        file.write(pixels)
    boxes = {
        "grass": (500_001, 4_999_997, 500_003, 4_999_999),
        "water": (500_004, 4_999_997, 500_005, 4_999_999),
    }
    features = [
        {"type": "Feature", "properties": {"class": name}, "geometry": shapely.box(*box).__geo_interface__}
        for name, box in boxes.items()
    ]
    crs = {"type": "name", "properties": {"name": "EPSG:32632"}}
    write(tmp_path / "drawn.geojson", {"type": "FeatureCollection", "crs": crs, "features": features})
    store, (left, right) = opened(tmp_path / "o.tif")
    assert left.drawing().classes == {"grass", "water"}
    store.draw(right, STROKE)
    first, second = read(store.folder).examples
    assert (first.areas.tolist(), second.areas.tolist()) == ([400, 0, 200], [0, 100, 0])
    assert second.ground_resolution == pytest.approx(0.1, rel=1e-3)
    assert np.array_equal(second.read_image(), pixels[::-1, :, 550:].transpose(1, 2, 0))
    assert len(opened(tmp_path / "o.tif")[0].sheets()) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("nothing -o m.ofm", "There is no"),
        ("empty -o m.ofm", "holds no photos"),
        ("card/a.png -o m.ofm", "Give the folder"),
        ("card -o card/a.png", "not an Overfly model"),
        ("card -o nowhere/m.ofm", "there is no folder"),
        ("card -o m.ofm --labels card/a.png", "expected a folder"),
        ("card -o m.ofm --host 0.0.0.0", "own address"),
        ("card -o m.ofm --teacher empty", "model.safetensors"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_painted(tmp_path, monkeypatch, arguments, message):
    save_photo(tmp_path / "card/a.png")
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    assert message in failure_of("label", *arguments.split())
