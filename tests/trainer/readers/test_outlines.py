"""labelme, COCO and YOLO."""

import base64
import io

import numpy as np
import pytest
import shapely
from PIL import Image
from tests.support import labels as L
from tests.support.labels import BOXES, TRUTH, assert_is_scene, corners, read, save_photo, write

from overfly.shared.errors import DataError
from overfly.trainer.readers.shapes import blank, fill

Y, X = np.mgrid[:48, :64]


def encoded(pixels):
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "PNG")
    return base64.b64encode(buffer.getvalue()).decode()


def shape(label, kind, points, **fields):
    return {"label": label, "shape_type": kind, "points": points, **fields}


def test_filling_agrees_with_a_point_in_polygon_test():
    rng = np.random.default_rng(0)
    for _ in range(100):
        rings = [rng.uniform(-30, 90, (rng.integers(3, 9), 2)) for _ in range(rng.integers(1, 3))]
        inside = [shapely.contains_xy(shapely.Polygon(ring), X + 0.5, Y + 0.5) for ring in rings]
        fill(mask := blank((64, 48)), rings, 1)
        np.testing.assert_array_equal(mask == 1, np.logical_xor.reduce(inside))


def test_every_labelme_area_shape(tmp_path):
    stencil = np.tri(6, 9, dtype=np.uint8)
    shapes = [
        shape("a", "rectangle", [[20, 10], [2, 2]]),
        shape("b", "circle", [[40, 12], [43, 16]]),
        shape("c", "mask", [[-1, 44], [7, 49]], mask=encoded(stencil)),
        shape("d", "oriented_rectangle", corners((30, 30, 40, 35))),
        shape("e", None, corners((50, 40, 90, 90))),
        shape("__ignore__", "polygon", corners((2, 2, 4, 4))),
        shape("f", "linestrip", [[0, 0], [60, 0], [60, 40]]),
        shape("f", "point", [[5, 5]]),
        shape("f", "polygon", []),
    ]
    write(L.write_labelme(tmp_path) / "a.json", L.labelme(shapes=shapes))
    expected = blank((64, 48))
    expected[2:10, 2:20], expected[2:4, 2:4], expected[30:35, 30:40], expected[40:, 50:] = 0, 255, 3, 4
    expected[np.hypot(X + 0.5 - 40, Y + 0.5 - 12) < 5] = 1
    expected[44:, :8][stencil[:4, 1:] > 0] = 2
    dataset = read(tmp_path)
    assert dataset.classes == tuple("abcde")
    np.testing.assert_array_equal(dataset.examples[0].read_mask(), expected)
    assert "Points and lines" in dataset.notes[0]


@pytest.mark.parametrize(
    ("stated", "actual", "passed"),
    [
        ("..\\photos\\b.png", "photos/b.png", "json"),
        ("C:\\Users\\Ann\\B.PNG", "json/b.png", "json"),
        ("/home/ann/b.png", "photos/b.png", "."),
        ("before renaming.png", "json/a.png", "json"),
    ],
)
def test_labelme_finds_its_image(tmp_path, stated, actual, passed):
    save_photo(tmp_path / actual)
    write(tmp_path / "json" / "a.json", L.labelme(stated))
    assert_is_scene(read(tmp_path / passed))


def test_labelme_with_the_image_embedded(tmp_path):
    save_photo(tmp_path / "other flight" / "a.png", L.PHOTO[::-1])
    write(tmp_path / "a.json", L.labelme(imageData=encoded(L.PHOTO[..., ::-1].copy())))
    assert_is_scene(read(tmp_path))


def test_labelme_never_borrows_another_flights_photo(tmp_path):
    save_photo(tmp_path / "monday" / "a.png")
    write(tmp_path / "tuesday" / "a.json", L.labelme())
    with pytest.raises(DataError, match=r"tuesday/a\.json labels a\.png, which is missing"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"shapes": [', r"a\.json is not valid JSON"),
        ({"shapes": [{"label": "x"}]}, r"a\.json is not a labelme file: .*points"),
        (L.labelme(imageWidth=128), r"a\.json labels an image of 128 × 48 px"),
        (L.labelme(shapes=[shape("x", "blob", [[1, 1]])]), "'x' is a 'blob' of 1 points"),
        (L.labelme(shapes=[shape("x", "polygon", [[1, float("nan")]])]), "finite numbers"),
        (L.labelme(shapes=[]), "has no labelled ground"),
    ],
)
def test_bad_labelme(tmp_path, content, message):
    write(L.write_labelme(tmp_path) / "a.json", content)
    with pytest.raises(DataError, match=message):
        read(tmp_path)


def coco_with(root, segmentation, **changes):
    content = L.coco()
    content["annotations"] = [{"image_id": 7, "category_id": 0, "segmentation": segmentation, **changes}]
    write(L.write_coco(root) / "annotations" / "instances_default.json", content)
    return read(root, training=False).examples[0].read_mask() == 0


RING = (np.hypot(X - 40, Y - 30) < 20) & ((X - 44) ** 2 + (Y - 28) ** 2 > 30) | (X + Y < 5) | (X + Y > 106)


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ([200, *[16, 32] * 23, 16, 1752], TRUTH == 0),
        # These two are what pycocotools 2.0.11 encodes.
        ("X6`0P1" + "0" * 45 + "he1", TRUTH == 0),
        (
            "05[1O1O1O1Oih0<jVO4L4M2M4M2N2O0O2N2O0O100O1000000000ZOJ26ML24MN22M020N020N020N020N021NM33NK36MH48"
            "b01N2N101N2N3L3N3L4Li0DD1O1O1",
            RING,
        ),
    ],
)
def test_coco_run_lengths(tmp_path, counts, expected):
    np.testing.assert_array_equal(coco_with(tmp_path, {"size": [48, 64], "counts": counts}), expected)


def test_coco_object_in_several_parts(tmp_path):
    parts = [np.ravel(corners(BOXES[name])).tolist() for name in ("grass", "road")]
    np.testing.assert_array_equal(coco_with(tmp_path, parts), TRUTH != 255)


@pytest.mark.parametrize(
    ("segmentation", "changes", "message"),
    [
        ([], {}, "has only bounding boxes"),
        ({"size": [48, 64], "counts": [5, 5]}, {}, r"does not fit a\.png"),
        ({"size": [64, 48], "counts": [0, 3072]}, {}, r"does not fit a\.png"),
        ([[1, 2, 3, 4, 5]], {}, "pairs of finite numbers"),
        ([[1, 2, 3, 4, 5, 6], 7], {}, "pairs of finite numbers"),
        ([[1, 2, 3, 4, 5, 6]], {"category_id": 5}, "category 5 on image 7"),
    ],
)
def test_bad_coco(tmp_path, segmentation, changes, message):
    with pytest.raises(DataError, match=message):
        coco_with(tmp_path, segmentation, **changes)


def test_coco_subsets_find_their_own_images(tmp_path):
    save_photo(tmp_path / "images" / "train" / "a.png", L.PHOTO[::-1])
    save_photo(tmp_path / "images" / "val" / "a.png")
    for name in ("train", "val"):
        path = write(tmp_path / "annotations" / f"instances_{name}.json", L.coco())
    with pytest.raises(DataError, match=r"instances_train\.json, .*instances_val\.json\. Pass"):
        read(tmp_path)
    assert_is_scene(read(path))


@pytest.mark.parametrize(
    ("folder", "config"),
    [
        ("{subset}/{kind}", "train: ../train/images\nval: ../valid/images\n"),
        ("{kind}/{subset}", "path: /elsewhere/set\ntrain: images/train\nval: [images/valid]\ntest:\n"),
        ("{kind}/{subset}", "train: D:\\set\\images\\train\nval: D:\\set\\images\\valid\n"),
    ],
)
def test_yolo_trains_on_train_and_scores_on_val(tmp_path, folder, config):
    for subset in ("train", "valid"):
        images = save_photo(tmp_path / folder.format(subset=subset, kind="images") / "a.png").parent
        write(tmp_path / folder.format(subset=subset, kind="labels") / "a.txt", L.yolo())
    write(tmp_path / "data.yaml", config + "names: ['grass', 'road', 'water']\n")
    cases = [(tmp_path, True, "train"), (tmp_path, False, "valid"), (images, True, "valid")]
    for path, training, subset in cases:
        assert_is_scene(dataset := read(path, training=training))
        assert f"/{subset}/" in dataset.examples[0].name.removeprefix(str(tmp_path))


@pytest.mark.parametrize(
    ("images", "labels", "names"),
    [("images", "labels", "."), (".", ".", "."), ("images", "labels", "labels")],
)
def test_yolo_with_a_list_of_names(tmp_path, images, labels, names):
    save_photo(tmp_path / images / "a.png")
    write(tmp_path / labels / "a.txt", L.yolo() + "0 0.5 0.5 0.2 0.2\n")
    write(tmp_path / names / "classes.txt", "grass\nroad\nwater\n")
    assert_is_scene(dataset := read(tmp_path))
    assert "1 bounding boxes" in dataset.notes[0]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("labels/train/a.txt", "3 0 0 1 0 1 1", r"a\.txt, line 1, uses class 3"),
        ("labels/train/a.txt", "\n0 0 0 64 0 64 48", r"a\.txt, line 2, .* from 0 to 1"),
        ("labels/train/a.txt", "0 0,1 0,1 0,5 0,1 0,5 0,5", "line 1"),
        ("labels/train/a.txt", "0 .5 .5 .2 .2", "has only bounding boxes"),
        ("labels/train/b.txt", L.yolo(), r"b\.txt has no image"),
        ("data.yaml", "names: [a", "is not valid YAML"),
        ("data.yaml", "names: 3", "does not name the classes"),
        ("data.yaml", "names: [a]\ntrain: pictures", "names 'pictures', which is not in"),
    ],
)
def test_bad_yolo(tmp_path, name, content, message):
    write(L.write_yolo(tmp_path) / name, content)
    with pytest.raises(DataError, match=message):
        read(tmp_path)
