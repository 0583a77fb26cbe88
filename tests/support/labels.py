"""One small scene, labelled in each tool's format."""

import json

import numpy as np
from PIL import Image
from tests.support.models import scene

from overfly.trainer.readers import read_datasets

WIDTH, HEIGHT = 64, 48
BOXES = {"grass": (4, 8, 28, 24), "road": (32, 16, 60, 40), "water": (40, 24, 48, 32)}  # water is on the road
CLASSES = tuple(BOXES)
PHOTO = scene(WIDTH, HEIGHT, None, **BOXES)
TRUTH = np.full((HEIGHT, WIDTH), 255, np.uint8)
for _index, (_left, _top, _right, _bottom) in enumerate(BOXES.values()):
    TRUTH[_top:_bottom, _left:_right] = _index

LEGEND = {"road": (128, 64, 1), "background": (0, 0, 0), "water": (0, 0, 200), "grass": (9, 200, 0)}
PALETTE = np.array(list(LEGEND.values()), np.uint8)
LINES = np.array([3, 0, 2, 1], np.uint8)[np.minimum(TRUTH, 3)]  # each pixel's line in the legend
LABELMAP = "# label:color_rgb:parts:actions\n" + "".join(
    f"{name}:{r},{g},{b}::\n" for name, (r, g, b) in LEGEND.items()
)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    content = json.dumps(content) if isinstance(content, dict) else content
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)
    return path


def save_photo(path, bgr=PHOTO, orientation=1):
    """Stored so that it shows as `bgr` once the orientation is applied."""
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored = np.rot90(bgr[..., ::-1], {1: 0, 3: 2, 6: 1, 8: 3}[orientation])
    return save(path, stored.copy(), quality=98, subsampling=0, **({"exif": exif} if orientation > 1 else {}))


def corners(box):
    left, top, right, bottom = box
    return [[left, top], [right, top], [right, bottom], [left, bottom]]


def labelme(image="a.png", shapes=None, **fields):
    if shapes is None:
        shapes = [{"label": n, "points": corners(box), "shape_type": "polygon"} for n, box in BOXES.items()]
    return {"shapes": shapes, "imagePath": image, "imageWidth": WIDTH, "imageHeight": HEIGHT, **fields}


def coco(image="a.png"):
    return {
        "images": [{"id": 7, "file_name": image, "width": WIDTH, "height": HEIGHT}],
        "categories": [{"id": 10 * k, "name": name} for k, name in enumerate([*CLASSES, "unused"])],
        "annotations": [
            {"image_id": 7, "category_id": 10 * k, "segmentation": [np.ravel(corners(box)).tolist()]}
            for k, box in reversed(list(enumerate(BOXES.values())))
        ],
    }


def yolo():
    rows = [(np.array(corners(box)) / (WIDTH, HEIGHT)).ravel() for box in BOXES.values()]
    return "".join(f"{k} {' '.join(f'{v:.6f}' for v in rows[k])}\n" for k in (2, 1, 0))


def write_labelme(root, name="a.png", orientation=1):
    write(save_photo(root / name, orientation=orientation).with_suffix(".json"), labelme(name))
    return root


def write_masks(root, name="a.png", orientation=1):
    save_photo(root / "images" / name, orientation=orientation)
    save((root / "masks" / name).with_suffix(".png"), PALETTE[LINES])
    write(root / "labelmap.txt", LABELMAP)
    return root


def write_coco(root, name="a.png", orientation=1):
    save_photo(root / "images" / "default" / name, orientation=orientation)
    write(root / "annotations" / "instances_default.json", coco(name))
    return root


def write_yolo(root, name="a.png", orientation=1):
    save_photo(root / "images" / "train" / name, orientation=orientation)
    write((root / "labels" / "train" / name).with_suffix(".txt"), yolo())
    write(root / "train.txt", f"data/images/train/{name}\n")
    write(root / "data.yaml", "names:\n  0: grass\n  1: road\n  2: water\npath: .\ntrain: train.txt\n")
    return root


WRITERS = [write_labelme, write_masks, write_coco, write_yolo]


def read(*paths, **options):
    return read_datasets(paths, **options)


def assert_is_scene(dataset, images=1):
    assert dataset.classes == CLASSES
    assert len(dataset.examples) == images
    for example in dataset.examples:
        assert example.size == (WIDTH, HEIGHT)
        np.testing.assert_array_equal(example.read_mask(), TRUTH)
        assert example.areas.tolist() == [384, 608, 64]
        assert np.abs(example.read_image().astype(int) - PHOTO).max() <= 16
