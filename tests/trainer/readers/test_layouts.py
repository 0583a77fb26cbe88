import shutil
import unicodedata

import pytest
from tests.support import labels as L
from tests.support.labels import assert_is_scene, read, save_photo, write

from overfly.shared.errors import DataError, FrameError
from overfly.trainer.scoring.outputs import Writer

each_format = pytest.mark.parametrize("writer", L.WRITERS)


def class_folders(root, names=("road", "Grass")):
    for name in names:
        save_photo(root / name / "1.png")
    return root


@each_format
@pytest.mark.parametrize("orientation", [1, 3, 6])
def test_labels_line_up_whatever_the_exif_orientation(tmp_path, writer, orientation):
    assert_is_scene(read(writer(tmp_path, "a.jpg", orientation)))


@each_format
def test_files_as_people_really_save_them(tmp_path, writer):
    writer(tmp_path, "Ліс é 1.2.JPG")
    for path in sorted(tmp_path.rglob("*")):
        if path.suffix in (".txt", ".json", ".yaml"):
            path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
        if path.is_file():
            for stray in (f"._{path.name}", ".DS_Store", "Thumbs.db", "desktop.ini", f"__MACOSX/{path.name}"):
                write(path.parent / stray, b"\0\5\x16\7")
            path.rename(path.with_name(unicodedata.normalize("NFD", path.stem) + path.suffix.upper()))
    assert_is_scene(read(tmp_path))


@each_format
@pytest.mark.parametrize("outer_folder", [False, True])
def test_an_export_is_read_as_the_zip_it_comes_in(tmp_path, writer, outer_folder):
    root = writer(tmp_path / "outer" / "task")
    assert_is_scene(
        read(shutil.make_archive(tmp_path / "task", "zip", root.parent if outer_folder else root))
    )


@each_format
def test_the_current_folder_is_a_data_set(tmp_path, writer, monkeypatch):
    monkeypatch.chdir(writer(tmp_path))
    assert_is_scene(read("."))


@pytest.mark.parametrize(
    ("writer", "part"),
    [
        (L.write_masks, "images"),
        (L.write_masks, "masks"),
        (L.write_masks, "labelmap.txt"),
        (L.write_labelme, "a.json"),
        (L.write_coco, "annotations"),
        (L.write_coco, "annotations/instances_default.json"),
        (L.write_yolo, "data.yaml"),
        (L.write_yolo, "images/train"),
        (L.write_yolo, "labels/train"),
    ],
)
def test_a_part_of_a_data_set_leads_to_the_rest(tmp_path, writer, part):
    assert_is_scene(read(writer(tmp_path) / part))


def test_several_data_sets_share_classes_by_name(tmp_path):
    roots = [writer(tmp_path / writer.__name__) for writer in L.WRITERS]
    steps = []
    assert_is_scene(read(*roots, roots[0], progress=lambda *step: steps.append(step[1:])), images=4)
    assert steps[-1] == (len(steps), len(steps))
    mixed = read(class_folders(tmp_path / "chips", ["Water ", "beach"]), *roots[:2])
    assert mixed.classes == ("beach", *L.CLASSES)
    assert [example.label for example in mixed.examples] == [3, 0, None, None]
    assert mixed.examples[-1].read_mask()[28, 44] == 3


def test_a_folder_per_class(tmp_path):
    class_folders(tmp_path, ["road", "Grass", "train", "unlabeled", "road/more"])
    save_photo(tmp_path / "preview.jpg")
    write(tmp_path / "classes.txt", "road\nGrass\n")
    write(tmp_path / "road" / "1.json", {"camera": "X"})
    (tmp_path / "empty").mkdir()
    (tmp_path / "results").mkdir()
    Writer(dict.fromkeys(L.CLASSES, (0, 99, 0))).write_mask(tmp_path / "results" / "1.png", L.TRUTH)
    dataset = read(tmp_path)
    assert dataset.classes == ("Grass", "road", "train")
    assert [(e.label, e.size) for e in dataset.examples] == [(k, (64, 48)) for k in (0, 1, 1, 2)]
    assert "preview.jpg" in dataset.notes[0]
    assert "unlabeled is taken as unlabelled" in dataset.notes[1]


@pytest.mark.parametrize("writer", [*L.WRITERS[:3], class_folders])
def test_train_and_val_are_never_read_together(tmp_path, writer):
    writer(tmp_path / "train")
    assert len(read(tmp_path).classes) > 1
    writer(tmp_path / "val")
    with pytest.raises(DataError, match=r"split into parts\. Pass .*/train, .*/val\."):
        read(tmp_path)


def test_one_class_can_be_scored_but_not_learned(tmp_path):
    class_folders(tmp_path / "site", ["road", "background"])
    assert read(tmp_path / "site", training=False).classes == ("road",)
    with pytest.raises(DataError, match="site has labels of a single class, 'road'"):
        read(tmp_path / "site")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ([], "has no images; expected a folder per class"),
        (["a.png"], "has images but no labels"),
        (["images/a.png", "masks/a.png"], "has masks but no labelmap.txt"),
        (["images/a.png", "truth/a.png"], "images is not a class's folder"),
        (["north/road/a.png", "north/sea/a.png", "south/road/a.png"], "either could be the classes"),
        (["x/images/a.png", "x/labelmap.txt", "y/images/a.png", "y/labelmap.txt"], "Pass those: .*x, .*y"),
        ([f"{k}/a.png" for k in range(65)], "has 65 classes .* at most 64"),
        (["n" * 101 + "/a.png", "b/a.png"], "at most 100 characters"),
    ],
)
def test_a_doubtful_layout_says_what_to_do(tmp_path, files, message):
    for name in files:
        (save_photo(tmp_path / name) if name.endswith("png") else write(tmp_path / name, L.LABELMAP))
    with pytest.raises(DataError, match=message):
        read(tmp_path)


def test_two_kinds_of_labels_in_one_folder(tmp_path):
    write(L.write_labelme(tmp_path) / "coco.json", L.coco())
    with pytest.raises(DataError, match=r"more than one set of labels: .*a\.json, .*coco\.json"):
        read(tmp_path)
    assert_is_scene(read(tmp_path / "coco.json"))
    with pytest.raises(DataError, match=r"a\.png is labelled 2 times"):
        read(tmp_path / "coco.json", tmp_path / "a.json")


def test_broken_input_is_named(tmp_path):
    with pytest.raises(DataError, match="nowhere does not exist"):
        read(tmp_path / "nowhere")
    with pytest.raises(DataError, match=r"cut\.zip cannot be unpacked"):
        read(write(tmp_path / "cut.zip", "PK"))
    write(class_folders(tmp_path / "set") / "road" / "2.jpg", "")
    with pytest.raises(FrameError, match=r"2\.jpg is damaged"):
        read(tmp_path / "set")


def test_real_data(data):
    dubai = read(data / "dubai")
    assert (dubai.classes, len(dubai.examples)) == (("building", "land", "road", "vegetation", "water"), 48)
    brighton = read(data / "brighton")
    assert brighton.classes == ("beach", "forest", "grass", "road", "water")
    assert [e.ground_resolution for e in brighton.examples] == pytest.approx([0.036] * 4, abs=0.002)
    assert len(read(data / "eurosat" / "val").examples) == 2696
