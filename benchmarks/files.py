"""CPU time of the verbs that read files, against only decoding the same files with OpenCV.

python benchmarks/files.py MODEL DATA, where DATA holds eurosat/, dubai/ and brighton/.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import cv2

from overfly.shared import Recognizer
from overfly.shared.images import find_images
from overfly.trainer.classifying import classify_files
from overfly.trainer.readers import read_datasets


def cpu_time(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def report(title: str, work: Callable[[], object], files: Sequence[Path]) -> None:
    ours = cpu_time(work)
    decoding = cpu_time(lambda: [cv2.imread(str(file)).shape for file in files])
    print(f"{title:<42} {ours:6.2f} s {ours / decoding:6.1f} × decoding")


def main(model: str, folder: str) -> None:
    data, recognizer = Path(folder), Recognizer.load(model)
    for name in ("eurosat/train", "dubai"):
        report(
            f"read the labels of {name}", partial(read_datasets, [data / name]), find_images([data / name])
        )

    def classify(files: Sequence[Path], **options: Path) -> None:
        for record in classify_files(recognizer, files, **options):
            assert "error" not in record, record

    with tempfile.TemporaryDirectory() as scratch:
        photos = find_images([data / "brighton"])
        large = [Path(scratch, photo.name) for photo in photos[:4]]
        for photo, path in zip(photos, large, strict=False):
            cv2.imwrite(str(path), cv2.resize(cv2.imread(str(photo)), (5472, 3648)))
        out = Path(scratch, "out")
        classify(photos[:1], masks=out)  # loads the kernels
        chips = find_images([data / "eurosat/train"])[:5000]
        for name, files in (("64 px", chips), ("1080p", photos), ("20 MP (enlarged)", large)):
            title = f"classify {len(files)} × {name}"
            report(title, partial(classify, files), files)
            report(f"{title}, masks", partial(classify, files, masks=out), files)
            report(f"{title}, overlays", partial(classify, files, overlays=out), files)


if __name__ == "__main__":
    main(*sys.argv[1:])
