import cv2
import numpy as np
import pytest
from PIL import Image
from tests.support import labels as L
from tests.support.labels import LINES, PALETTE, TRUTH, assert_is_scene, read, save, save_photo, write

from overfly.shared.errors import DataError
from overfly.trainer.readers.masks import mask_file

RGB = PALETTE[LINES]


def paletted(indices, palette):
    picture = Image.fromarray(indices)
    picture.putpalette(np.asarray(palette, np.uint8).tobytes())
    return picture


def transparent_background():
    """Erased pixels keep a class's colour underneath."""
    alpha = np.where(TRUTH == 255, 0, 200).astype(np.uint8)
    return np.dstack([np.where(alpha[..., None], RGB, PALETTE[0]), alpha])


FORMS = {
    "RGB": RGB,
    "RGBA": np.dstack([RGB, np.full_like(LINES, 255)]),
    "transparent": transparent_background(),
    "white canvas": np.where((TRUTH == 255)[..., None], np.uint8(255), RGB),
    "palette": paletted(LINES, PALETTE),
    "palette in another order": paletted(3 - LINES, PALETTE[::-1]),
    "grey palette": paletted(LINES, np.arange(256).repeat(3)),
    "8-bit": LINES,
    "8-bit with 255": np.where(TRUTH == 255, np.uint8(255), LINES),
    "16-bit": LINES.astype(np.uint16),
    "16-bit RGB": cv2.imencode(".png", RGB[..., ::-1].astype(np.uint16) * 257)[1].tobytes(),
    "grey saved as RGB": np.dstack([LINES] * 3),
}


@pytest.fixture
def root(tmp_path):
    return L.write_masks(tmp_path)


@pytest.mark.parametrize("form", FORMS)
def test_one_mask_in_every_form_gives_equal_counts(root, form, monkeypatch):
    monkeypatch.setattr(mask_file, "_BAND", 7 * LINES.shape[1])
    (write if isinstance(FORMS[form], bytes) else save)(root / "masks" / "a.png", FORMS[form])
    assert_is_scene(read(root))


def test_a_mask_is_decoded_once(root):
    dataset = read(root)
    (root / "masks" / "a.png").unlink()
    assert_is_scene(dataset)


@pytest.mark.parametrize("factor", [np.uint8(1), np.uint16(257)])
def test_a_grey_legend_is_matched_by_level(root, factor):
    write(root / "labelmap.txt", "water:1,1,1::\ngrass:255,255,255::\nroad:2,2,2::")
    save(root / "masks" / "a.png", np.array([2, 0, 1, 255], np.uint8)[LINES] * factor)
    assert_is_scene(read(root))


@pytest.mark.parametrize("mask", [LINES, paletted(LINES, PALETTE)])
def test_a_legend_without_colours_counts_lines(root, mask):
    write(root / "labelmap.txt", "road:::\nbackground:::\nwater:::\ngrass:::\n")
    save(root / "masks" / "a.png", mask)
    assert_is_scene(read(root))


def write_cvat(root, names):
    write(root / "labelmap.txt", L.LABELMAP)
    for name in names:
        save_photo(root / "JPEGImages" / f"{name}.jpg")
        save(root / "SegmentationClass" / f"{name}.png", RGB)
        save(root / "SegmentationObject" / f"{name}.png", PALETTE[3 - LINES])


def test_a_cvat_export_uses_the_class_masks(tmp_path):
    write_cvat(tmp_path, ["day 1/a", "day 2/a"])
    write(tmp_path / "ImageSets" / "Segmentation" / "default.txt", "day 1/a\nday 2/a\n")
    assert_is_scene(read(tmp_path), images=2)
    (tmp_path / "JPEGImages" / "day 2" / "a.jpg").unlink()
    with pytest.raises(DataError, match=r"day 2/a\.png has no image.*Save images"):
        read(tmp_path)


def test_a_cvat_projects_subsets_stay_apart(tmp_path):
    write_cvat(tmp_path, "abc")
    write(tmp_path / "ImageSets" / "Segmentation" / "Train.txt", "a\nb\n")
    write(tmp_path / "ImageSets" / "Segmentation" / "Validation.txt", "c\n")
    assert [e.name[-5:] for e in read(tmp_path).examples] == ["a.jpg", "b.jpg"]
    assert [e.name[-5:] for e in read(tmp_path, training=False).examples] == ["c.jpg"]


def test_two_percent_painted_leaves_the_rest_unlabelled(root):
    mask = np.zeros_like(RGB)
    mask[:5, :6], mask[-5:, -6:] = L.LEGEND["grass"], L.LEGEND["road"]
    mask[5, 0] = 4, 100, 0  # the edge of a soft brush
    save(root / "masks" / "a.png", mask)
    save_photo(root / "images" / "unpainted.png")
    dataset = read(root)
    (example,) = dataset.examples
    assert (dataset.classes, example.areas.tolist()) == (("grass", "road"), [30, 30])
    assert (example.read_mask() == 255).sum() == 64 * 48 - 60
    assert "unpainted.png" in dataset.notes[1]


def test_a_black_grey_mask_is_the_first_class_only_among_grey_masks(root):
    save_photo(root / "images" / "b.png")
    save(root / "masks" / "b.png", LINES * 0)
    assert_is_scene(read(root))
    save(root / "masks" / "a.png", LINES)
    assert read(root).examples[1].areas.tolist() == [0, 64 * 48, 0]


def test_a_mask_drawn_on_the_stored_pixels_is_turned_with_them(tmp_path):
    save(L.write_masks(tmp_path, "a.jpg", orientation=6) / "masks" / "a.png", np.rot90(RGB).copy())
    assert_is_scene(read(tmp_path))


def test_subsets_within_the_twin_folders(tmp_path):
    for name in ("train/a.png", "val/a.png"):
        L.write_masks(tmp_path, name)
    with pytest.raises(DataError, match=r"Pass .*masks/train, .*masks/val"):
        read(tmp_path)
    dataset = read(tmp_path / "masks" / "val")
    assert_is_scene(dataset)
    assert dataset.examples[0].name.endswith("images/val/a.png")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("labelmap.txt", L.LABELMAP.replace("9,200,0", "0,200,9"), r"not match .*a\.png: 12\.5%.* 9,200,0"),
        ("labelmap.txt", "road:1,2,3::\nsea:1,2,3::", "line 2: 'sea' has the colour of 'road'"),
        ("labelmap.txt", "road:1,2::", r"labelmap\.txt, line 1, is 'road:1,2::'"),
        ("labelmap.txt", "road:1,2,300::", "line 1"),
        ("labelmap.txt", "# nothing", "lists 0 classes"),
        ("labelmap.txt", "forêt:1,2,3::".encode("latin-1"), "is not UTF-8"),
        ("masks/a.png", LINES * 50, r"not match .*a\.png: .* value 50"),
        ("masks/a.png", np.uint8(TRUTH == 2) * 4, r"not match .*a\.png: 2\.1% .* value 4"),
        ("masks/a.png", paletted(LINES, PALETTE + 7), r"not match .*a\.png"),
        ("masks/a.png", RGB[:40], r"a\.png labels an image of 64 × 40 px, but .*a\.png is 64 × 48"),
        ("masks/a.png", RGB * 0, "has no labelled ground"),
        ("masks/b.png", RGB, r"b\.png has no image"),
        ("masks/a.tif", RGB, "both label"),
        ("images/a.jpg", RGB, r"could label .*a\.jpg or .*a\.png"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_mismatch_names_the_file_and_the_cause(root, name, content, message):
    (write if isinstance(content, str | bytes) else save)(root / name, content)
    with pytest.raises(DataError, match=message):
        read(root)
