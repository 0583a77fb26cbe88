"""The inputs that the parts share, and a row of the table."""

import itertools
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import cv2
from benchmarks.wide.cost import OVERFLY, cost_of

from overfly.shared.imaging.images import find_images

SIZES = {"VGA": (640, 480), "1080p": (1920, 1080), "20 MP": (5472, 3648)}
_DECODE = [sys.executable, "-c", "import cv2, sys\nfor name in sys.argv[1:]: cv2.imread(name).shape"]
_IMPORTED = (
    *(
        "overfly.trainer.report",
        "overfly.station.bench.measure",
        "overfly.station.demo",
        "overfly.station.suggest",
    ),
    *("overfly.station.page.server", "overfly.station.page.live", "overfly.station.export.geotiff"),
    *("overfly.onboard.daemon.preflight", "overfly.onboard.replay", "rich.progress", "av", "serial"),
    *(
        "overfly.station.label.page",
        "overfly.station.change",
        "overfly.station.orthomosaic.mapping",
        "pyogrio",
    ),
    *("matplotlib.figure", "matplotlib.backends.backend_agg", "matplotlib.backends.backend_svg"),
)


class Survey:
    def __init__(self, data: Path, model: Path | None, scratch: Path, quick: bool) -> None:
        self.data, self.scratch, self.quick = data, scratch, quick
        self.frames = dict(itertools.islice(SIZES.items(), 1 if quick else None))
        self.chips = find_images([data / "eurosat/train"])
        self.model = model or scratch / "brighton.ofm"
        if not model:
            cost_of([*OVERFLY, "train", data / "brighton", "-o", self.model])
        self.models: dict[str, Path] = {}  # by number of classes, for the daemon
        # Neither bytecode nor kernels are to be compiled on the clock.
        cost_of([sys.executable, "-c", f"import {', '.join(_IMPORTED)}"])
        cost_of([*OVERFLY, "classify", self.model, self.chips[0], "--masks", scratch / "warm"])
        cost_of([*OVERFLY, "bench", "--model", self.model, "--size", "320x240", "--seconds", 0.3])
        outputs = "--export", scratch / "warm.html", "--mosaic", scratch / "warm.tif"
        cost_of([*OVERFLY, "replay", data / "brighton", "--model", self.model, *outputs])

    def report(
        self,
        title: str,
        *arguments: object,
        files: Sequence[Path] = (),
        note=lambda output: "",
        meanwhile=None,
    ) -> None:
        """The peer is a Python process that only decodes the same `files` with OpenCV."""
        ours = cost_of([*OVERFLY, *arguments], meanwhile)
        ratio = f"{ours.cpu / cost_of([*_DECODE, *files]).cpu:.1f}×" if files else ""
        cells = (title, f"{ours.cpu:.2f}", f"{ours.wall:.2f}", f"{ours.peak:.0f}", ratio, note(ours.output))
        print(f"| {' | '.join(cells)} |", flush=True)

    @contextmanager
    def no_kernels(self) -> Iterator[None]:
        with patch.dict(os.environ, NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=self.scratch)):
            yield

    def photos(self, name: str) -> list[Path]:
        """Without their metadata, so that none is reduced to the model's scale."""
        folder = self.folder(f"photos {name}")
        for photo in find_images([self.data / "brighton"])[:6]:
            if not (folder / photo.name).exists():
                cv2.imwrite(str(folder / photo.name), cv2.resize(cv2.imread(str(photo)), SIZES[name]))
        return find_images([folder])

    def folder(self, name: str, *inner: str) -> Path:
        for part in ("", *inner):
            (self.scratch / name / part).mkdir(exist_ok=True)
        return self.scratch / name
