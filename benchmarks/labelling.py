"""The time from a stroke's end to the new guess on the screen, on 20 MP photos with few labels and many.

    python -m benchmarks.labelling PHOTOS

PHOTOS is a folder of at least 16 aerial photos, which are tiled four by four into pictures of 5472 × 3648 px.
The peer is ilastik's method: a random forest on a filter bank, fitted to the same strokes and asked for every
pixel, with its filters already computed.
"""

import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from tests.support.browser import chromium, visiting
from tests.support.painting import choose_class, drag, open_picture, ready
from tests.support.waiting import until

from overfly.shared.imaging.images import find_images, read_image
from overfly.station.label.page import label_page
from overfly.station.label.pictures import Picture
from overfly.station.label.store import LabelStore
from overfly.station.label.strokes import Stroke, rings_of, shape_of

SIZE = 5472, 3648
CLASSES = [f"class {number}" for number in range(8)]
STROKES = 12
_WATCH = """
addEventListener("pointerup", () => (window.lifted = performance.now(), window.took = 0), true);
const painted = () => (window.took ||= performance.now() - window.lifted);
addEventListener("overlay", () => requestAnimationFrame(painted));
"""


def scribble(rng: np.random.Generator, size: tuple[int, int]) -> list[tuple[float, float]]:
    """A wandering line of 12 points, well inside a picture."""
    return (size * (rng.uniform(0.25, 0.75, 2) + rng.normal(0, 0.012, (12, 2)).cumsum(axis=0))).tolist()


def prepare(folder: Path, jpeg: bytes, size: tuple[int, int], photos: int, strokes: int) -> None:
    """A flight whose first photo has so many strokes, and each other one 20."""
    rng, store = np.random.default_rng(0), LabelStore(folder)
    for number in range(photos):
        (photo := folder / f"{number}.jpg").write_bytes(jpeg)
        sheet = store.offer(Picture.of_file(photo, photo.name, None))
        rings = [
            (CLASSES[k % 8], *rings_of(Stroke("", "", scribble(rng, size), size[0] / 150), size))
            for k in range(20 if number else strokes)
        ]
        store.change(sheet, lambda file, rings=rings: file.update(shapes=[shape_of(*each) for each in rings]))


def measure(jpeg: bytes, size: tuple[int, int], photos: int, strokes: int) -> str:
    """A line of the table."""
    with tempfile.TemporaryDirectory() as scratch:
        prepare(folder := Path(scratch), jpeg, size, photos, strokes)
        with label_page(folder, folder / "site.ofm", port=0) as served, chromium() as browser:
            until(lambda: not served.editor.status()["looking"], 600)
            with visiting(browser, served.url, 1366, 768) as page:
                ready(page)
                open_picture(page, "0.jpg")
                page.evaluate(f"() => {{ {_WATCH} }}")
                rng, waits, busy = np.random.default_rng(1), [], []
                for number in range(STROKES):
                    choose_class(page, CLASSES[number % 4])
                    page.wait_for_timeout(1500)
                    began = time.process_time()
                    drag(page, scribble(rng, size))
                    while not (took := page.evaluate("window.took")):
                        page.wait_for_timeout(50)
                    waits.append(took / 1000)
                    busy.append(time.process_time() - began)
    megapixels = size[0] * size[1] / 1e6
    figures = f"{np.median(waits):.2f} s | {max(waits):.2f} s | {np.median(busy):.2f} s"
    return f"| {megapixels:.0f} MP | {photos} | {strokes} | {figures} |"


def forest_seconds(image: np.ndarray) -> float:
    """CPU seconds for 100 trees to learn from the strokes and label a picture, timed on a 50th of it."""
    from sklearn.ensemble import RandomForestClassifier

    blurs = [cv2.GaussianBlur(image, (0, 0), sigma) for sigma in (1, 3.5, 10)]
    features = np.dstack([*blurs, *(cv2.absdiff(blur, image) for blur in blurs)])
    rng, labels = np.random.default_rng(1), np.zeros(image.shape[:2], np.uint8)
    for number in range(STROKES):
        cv2.polylines(labels, [np.array(scribble(rng, SIZE), np.int32)], False, 1 + number % 4, 3)
    began = time.process_time()
    forest = RandomForestClassifier(100).fit(features[labels > 0], labels[labels > 0])
    fitted = time.process_time()
    forest.predict(features.reshape(-1, features.shape[2])[::50])
    return fitted - began + 50 * (time.process_time() - fitted)


def main() -> None:
    """Print the table."""
    tiles = [cv2.resize(read_image(path), (1368, 912)) for path in find_images([Path(sys.argv[1])])[:16]]
    large = np.vstack([np.hstack(tiles[row : row + 4]) for row in range(0, 16, 4)])
    print("| Photo | Labelled photos | Strokes on it | Median | Worst | Server's CPU |")
    print("|---" * 6 + "|")
    for image, photos, strokes in ((large[:1200, :1600], 1, 0), (large, 1, 0), (large, 50, 1000)):
        print(
            measure(cv2.imencode(".jpg", image)[1].tobytes(), image.shape[1::-1], photos, strokes), flush=True
        )
    print(f"A random forest on every pixel of 20 MP: {forest_seconds(large):.0f} CPU s.")


if __name__ == "__main__":
    main()
