"""Labels in one folder and their photos in another, and what is no label at all."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from tests.support import labels
from tests.support.commands import failure_of
from tests.support.labels import LINES, PALETTE, PHOTO, assert_is_scene, read, save, save_photo, write
from tests.support.models import save_flat_model

from overfly.shared.errors import DataError

TABLE = "Pixel Value, Class\n0, road\n1, background\n2, water\n3, grass"
APART = {
    "labelme": lambda root: write(root / "a.json", labels.labelme("C:\\gone\\a.png")),
    "coco": lambda root: write(root / "all.json", labels.coco()),
    "yolo": lambda root: (
        write(root / "a.txt", labels.yolo()),
        write(root / "classes.txt", "grass\nroad\nwater"),
    ),
    "masks": lambda root: (
        save(root / "a.png", PALETTE[LINES]),
        write(root / "labelmap.txt", labels.LABELMAP),
    ),
    "roboflow": lambda root: (save(root / "a_mask.png", LINES), write(root / "_classes.csv", TABLE)),
}


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("kind", APART)
@pytest.mark.parametrize("folder", ["drawn", "labels", "flight/drawn"])
@pytest.mark.parametrize("inside", [".", "DCIM/100MEDIA", "morning"])
def test_labels_and_photos_in_folders_of_their_own(kind, folder, inside):
    APART[kind](Path(folder))
    for name in "a.png", "b.png":
        save_photo(Path("flight", inside, name))
    save_photo(Path("another flight/a.png"), 255 - PHOTO)
    for paths in (folder, "flight"), ("flight", folder):
        assert_is_scene(dataset := read(*paths))
        assert dataset.sources and all(Path(source).parent == Path(folder) for source in dataset.sources)


def test_loose_files_on_either_side():
    APART["labelme"](Path("drawn"))
    photos = [save_photo(Path("flight", name)) for name in ("a.png", "b.png")]
    assert_is_scene(read("drawn/a.json", "flight"))
    assert_is_scene(read("drawn", *photos))


def test_a_name_that_the_card_repeats_is_settled_by_its_folder_or_refused():
    save_photo(Path("card/100MEDIA/a.png"), 255 - PHOTO)
    save_photo(Path("card/101MEDIA/a.png"))
    write(Path("one/101MEDIA/a.json"), labels.labelme())
    write(Path("two/a.json"), labels.labelme("E:\\DCIM\\101MEDIA\\a.png"))
    labels.write_labelme(Path("copied"))
    for folder in "one", "two", "copied":
        assert_is_scene(read(folder, "card"))
    APART["labelme"](Path("vague"))
    with pytest.raises(DataError, match="could label"):
        read("vague", "card")
    with pytest.raises(DataError, match="a camera's folders, such as 100MEDIA"):
        read("card")


def test_class_folders_beside_labels_stay_classes_and_a_stray_folder_is_refused():
    labels.write_labelme(Path("drawn"))
    for name in "chips/sand/a.png", "chips/reed/b.png", "stray/c.png":
        save_photo(Path(name))
    assert read("drawn", "chips").classes == ("grass", "reed", "road", "sand", "water")
    with pytest.raises(DataError, match="stray has images but no labels"):
        read("drawn", "stray")


def roboflow(root, table=TABLE, lines=LINES):
    save_photo(root / "a_JPG.rf.00ff.jpg")
    save(root / "a_JPG.rf.00ff_mask.png", lines)
    return write(root / "_classes.csv", table).parent


@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        "\ufeffPixel Value;Class\r\n3;grass\r\n0;road\r\n\r\n2;water\r\n1;background\r\n;\r\n",
        '"class","pixel value"\n"road",0\n"unlabeled",1\n"water",2\n"grass",3\n"__ignore__",255\n',
    ],
)
def test_roboflows_masks(table):
    assert_is_scene(read(roboflow(Path("set"), table)))


def test_roboflows_values_need_not_count_up_but_must_be_listed():
    table = "Pixel Value, Class\n10, road\n20, background\n30, water\n40, grass"
    assert_is_scene(read(roboflow(Path("tens"), table, 10 * LINES + 10)))
    with pytest.raises(DataError, match="value 30, which the legend does not list"):
        read(roboflow(Path("gap"), table.replace("30, water\n", ""), 10 * LINES + 10))
    with pytest.raises(DataError, match="line 6"):
        read(roboflow(Path("twice"), TABLE + "\n3, sand"))
    with pytest.raises(DataError, match="lacks the columns"):
        read(roboflow(Path("whole"), "filename, road, water\na.jpg, 0, 1"))


def test_roboflows_zip_gives_each_verb_its_subset():
    roboflow(Path("export/train"))
    roboflow(Path("export/valid"), lines=np.zeros_like(LINES))
    archive = shutil.make_archive("export", "zip", "export")
    assert_is_scene(read(archive))
    assert read(archive, training=False).classes == ("road",)


def test_what_classify_wrote_is_no_label_unless_it_is_named(capsys):
    save_flat_model("m.ofm")
    labels.write_masks(Path("set"))
    save_photo(Path("set/images/b.png"))
    assert failure_of("classify", "m.ofm", "set/images/b.png", "--masks", "set/masks") is None
    assert_is_scene(dataset := read("set"))
    assert "`classify` wrote" in dataset.notes[0]
    labels.write_yolo(Path("yolo"))
    assert failure_of("classify", "m.ofm", "yolo", "--overlays", "yolo/images/train") is None
    assert_is_scene(read("yolo"))
    printed = capsys.readouterr().out
    write(labels.write_labelme(Path("drawn")) / "classified.json", 2 * printed)
    assert failure_of("evaluate", "m.ofm", "drawn") is None
    assert f"Read labels from {Path('drawn/a.json')}." in capsys.readouterr().err
