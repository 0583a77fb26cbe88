"""Strokes become files that `train` reads, and nothing that was there is lost."""

import base64
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from tests.support.labels import BOXES, PHOTO, TRUTH, corners, labelme, read, save_photo, write, write_labelme

from overfly.shared.errors import DataError
from overfly.station.label.pictures import Picture
from overfly.station.label.store import LabelStore
from overfly.station.label.strokes import Stroke

SQUARE = corners((2, 2, 12, 12))


def offered(store, path):
    return store.offer(Picture.of_file(path, path.name, None))


def trained_on(folder):
    """The name of each pixel's class as `train` reads it."""
    dataset = read(folder, training=False)
    return np.array([*dataset.classes, *[""] * 256])[dataset.examples[0].read_mask()]


@pytest.fixture
def blank(tmp_path):
    store = LabelStore(tmp_path)
    return store, offered(store, save_photo(tmp_path / "a.png"))


def test_a_brush_covers_what_lies_within_its_radius_and_a_loop_keeps_its_hole(blank, tmp_path):
    store, sheet = blank
    turns = np.linspace(0, 2 * np.pi, 90)
    store.draw(
        sheet, Stroke("1", "path", np.c_[32 + 18 * np.cos(turns), 24 + 18 * np.sin(turns)].tolist(), 3)
    )
    rows, columns = np.indices(TRUTH.shape) + 0.5
    off, painted = abs(np.hypot(columns - 32, rows - 24) - 18), trained_on(tmp_path) == "path"
    assert painted[off < 2.5].all() and not painted[off > 3.5].any()


def test_a_stroke_is_cut_at_the_edge_and_one_outside_saves_nothing(blank):
    store, sheet = blank
    store.draw(sheet, Stroke("1", "road", [(-50, -50)], 5))
    store.draw(sheet, Stroke("2", "road", [(1, 1), (5, 5), (9, 9)]))
    store.draw(sheet, Stroke("3", None, [(9, 9)], 5))
    assert not sheet.path.exists()
    store.draw(sheet, Stroke("4", "road", [(10, 10), (10, -30), (50, -30), (50, 10)], 2))
    rings = [area.rings[0] for area in sheet.drawing().areas]
    assert len(rings) == 2 and min(ring.min() for ring in rings) == 0
    store.undo(sheet, "4")
    assert not sheet.drawing().areas


def test_a_polygon_may_cross_itself(blank, tmp_path):
    store, sheet = blank
    store.draw(sheet, Stroke("1", "road", [(0, 0), (40, 40), (40, 0), (0, 40)]))
    names = trained_on(tmp_path)
    assert (names[20, 3], names[20, 37], names[3, 20]) == ("road", "road", "")


def test_all_of_an_existing_file_outlives_painting_erasing_and_undoing(tmp_path):
    content = labelme(version="4.5.6", flags={"checked": True}, site={"by": "é\ud800"})
    content["imageData"] = base64.b64encode(save_photo(tmp_path / "a.png").read_bytes()).decode()
    content["shapes"] += [
        {"label": "gate", "points": [[1.123456789, 2]], "shape_type": "point", "group_id": 4}
    ]
    file = write(tmp_path / "a.JSON", "\ufeff" + json.dumps(content, indent=2).replace("\n", "\r\n"))
    store = LabelStore(tmp_path)
    sheet, before = offered(store, tmp_path / "a.png"), trained_on(tmp_path)
    assert store.classes() == list(BOXES) and store.sheets() == [sheet]

    for _ in range(2):  # as when the answer to the first was lost
        store.draw(sheet, Stroke("1", "ROAD", SQUARE))
    store.draw(sheet, Stroke("2", None, [(44, 28)], 3))
    names = trained_on(tmp_path)
    assert (names[10, 10], names[28, 44], before[28, 44]) == ("road", "", "water")
    assert len(json.loads(file.read_text())["shapes"]) == len(content["shapes"]) + 2
    for stroke in "12":
        store.undo(sheet, stroke)
    assert json.loads(file.read_text()) == content


def test_a_new_file_has_what_labelme_asks_for(blank):
    store, sheet = blank
    store.draw(sheet, Stroke("1", "道路", SQUARE))
    content = json.loads(sheet.path.read_text(encoding="ascii"))
    assert (content["imagePath"], content["imageData"]) == ("a.png", None)
    assert (content["imageWidth"], content["imageHeight"]) == (64, 48)
    assert content["shapes"][0].items() >= {"label": "道路", "shape_type": "polygon", "flags": {}}.items()


@pytest.mark.parametrize("orientation", [6, 8])
@pytest.mark.parametrize("ignores_exif", [False, True])
def test_a_turned_photo_is_labelled_where_it_is_shown(tmp_path, orientation, ignores_exif):
    photo = save_photo(tmp_path / "a.jpg", orientation=orientation)
    if ignores_exif:
        write(tmp_path / "a.json", labelme("a.jpg", [], imageWidth=48, imageHeight=64))
    store = LabelStore(tmp_path)
    store.draw(sheet := offered(store, photo), Stroke("1", "grass", corners(BOXES["grass"])))
    assert np.array_equal(trained_on(tmp_path) == "grass", TRUTH == 0)
    assert sorted(sheet.drawing().areas[0].rings[0].tolist()) == sorted(corners(BOXES["grass"]))


def test_two_programs_on_one_folder_keep_each_others_strokes(tmp_path):
    photo = save_photo(tmp_path / "a.png")
    stores = [LabelStore(tmp_path) for _ in range(2)]

    def draw(number):
        store = stores[number % 2]
        store.draw(offered(store, photo), Stroke(str(number), f"class {number % 5}", SQUARE))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(draw, range(20)))
    assert len(LabelStore(tmp_path).sheets()[0].drawing().areas) == 20
    assert len((tmp_path / "labels.txt").read_text().splitlines()) == 5


def test_a_damaged_file_is_named_and_never_written_over(blank, tmp_path):
    store, sheet = blank
    file = write(tmp_path / "a.json", '{"shapes": [{"label": "ro')
    for attempt in (lambda: store.draw(sheet, Stroke("1", "road", SQUARE)), lambda: LabelStore(tmp_path)):
        with pytest.raises(DataError, match=r"a\.json is not valid JSON"):
            attempt()
    assert file.read_text() == '{"shapes": [{"label": "ro'


def test_twins_and_other_programs_files_keep_their_names(tmp_path):
    sidecar = write(tmp_path / "b.json", {"exposure": 3})
    photos = [save_photo(tmp_path / name) for name in ("a.png", "a.jpg", "b.png")]
    store = LabelStore(tmp_path)
    for photo in photos:
        store.draw(offered(store, photo), Stroke("1", photo.name, SQUARE))
    assert json.loads(sidecar.read_text()) == {"exposure": 3}
    dataset = read(tmp_path)
    assert {e.name: dataset.classes[e.areas.argmax()] for e in dataset.examples} == {
        str(p): p.name for p in photos
    }


def test_photos_from_elsewhere_are_copied_once_even_if_they_share_a_name(tmp_path):
    photos = [save_photo(tmp_path / f"card/{k}/a.png", PHOTO // k) for k in (1, 2)]
    for turn in "12":
        store = LabelStore(tmp_path / "labels")
        for photo in photos:
            store.draw(offered(store, photo), Stroke(turn, "road", SQUARE))
    shutil.rmtree(tmp_path / "card")
    assert [len(sheet.drawing().areas) for sheet in store.sheets()] == [2, 2]
    assert np.array_equal(offered(store, photos[0]).picture.pixels(), PHOTO)
    assert len(read(tmp_path / "labels", training=False).examples) == 2


def test_a_picture_inside_its_label_file_can_be_edited(tmp_path):
    data = save_photo(tmp_path / "gone.png").read_bytes()
    write(tmp_path / "labels/a.json", labelme(imageData=base64.b64encode(data).decode()))
    store = LabelStore(tmp_path / "labels")
    (sheet,) = store.sheets()
    store.draw(sheet, Stroke("1", "sand", SQUARE))
    assert np.array_equal(sheet.picture.pixels(), PHOTO) and trained_on(tmp_path / "labels")[3, 3] == "sand"


def test_classes_keep_their_order_and_are_renamed_merged_and_removed(tmp_path):
    write(tmp_path / "labels.txt", "\ufeff__ignore__\r\nWater\r\n\r\nmud\r\n")
    store = LabelStore(write_labelme(tmp_path))
    assert store.add_class("  a   ditch ") == "a ditch" and store.add_class("WATER") == "Water"
    assert store.classes() == LabelStore(tmp_path).classes() == ["Water", "mud", "grass", "road", "a ditch"]
    store.rename_class("grass", "lawn")
    store.rename_class("road", "water")
    store.remove_class("mud")
    with pytest.raises(DataError, match=r"'lawn' is drawn on a\.png"):
        store.remove_class("lawn")
    assert store.classes() == LabelStore(tmp_path).classes() == ["Water", "lawn", "a ditch"]
    assert set(map(str.lower, read(tmp_path).classes)) == {"lawn", "water"}


@pytest.mark.parametrize("name", ["", " ", "Background", "__ignore__", "x" * 101, "a\0b", "\ud800"])
def test_a_name_that_training_would_drop_or_refuse_is_refused(blank, name):
    with pytest.raises(DataError, match="name"):
        blank[0].add_class(name)


def test_there_are_no_more_classes_than_a_model_holds(tmp_path):
    write(tmp_path / "labels.txt", "\n".join(map(str, range(64))))
    with pytest.raises(DataError, match="at most 64"):
        LabelStore(tmp_path).add_class("one more")
