"""A folder of photos, in the order they were taken."""

import re
import statistics
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, TypeAlias

from overfly.onboard.frame import Frame
from overfly.onboard.sources.source import Source, SourceError
from overfly.shared.errors import OverflyError
from overfly.shared.imaging.images import find_images, read_image, reduction_for
from overfly.shared.imaging.photo_meta import PhotoMeta, read_photo_meta

ScaleOf: TypeAlias = Callable[[PhotoMeta], float]

_READ_AHEAD = 2
_UNDATED_INTERVAL = 0.5  # seconds between photos that state no time
_WHOLE_SECONDS_ERROR = 0.5  # seconds, of a camera that states no fractions


class _PhotoEntry(NamedTuple):
    path: Path
    meta: PhotoMeta
    time: float


class PhotoFolder(Source):
    """`Frame.time` is seconds after `start`, the first photo's time by the camera's own clock."""

    kind = "photos"

    def __init__(self, path: Path, scale_of: ScaleOf | None = None) -> None:
        super().__init__(str(path))
        self._scale_of = scale_of
        paths = sorted(find_images([path], recursive=False), key=_by_number)
        if not paths:
            raise SourceError(f"{path} holds no photos. Expected JPEG, PNG or TIFF files directly inside it.")
        self.total = len(paths)
        metas = {photo: read_photo_meta(photo) for photo in paths}
        times = _times(list(metas.values()))
        self.duration = max(times)
        self.start = min((meta.taken for meta in metas.values() if meta.taken is not None), default=None)
        stated = [meta.utc - time for meta, time in zip(metas.values(), times, strict=True) if meta.utc]
        self.start_utc = statistics.median(stated) if stated and self.start is not None else None
        precise = any(meta.taken % 1 for meta in metas.values() if meta.taken is not None)
        self._time_error = 0.0 if precise else _WHOLE_SECONDS_ERROR
        self._photos = sorted(map(_PhotoEntry, metas, metas.values(), times), key=lambda photo: photo.time)

    def _frames(self) -> Generator[Frame, None, None]:
        pool = ThreadPoolExecutor(_READ_AHEAD, "photos")
        ahead: deque[Future[Frame]] = deque()
        try:
            for index in range(len(self._photos)):
                for later in range(index + len(ahead), min(index + 1 + _READ_AHEAD, len(self._photos))):
                    ahead.append(pool.submit(self._decode, later))
                try:
                    frame = ahead.popleft().result()
                except OverflyError as error:
                    self.failed += 1
                    self._report(f"Skipped a photo: {error}")
                else:
                    yield frame
        finally:
            pool.shutdown(cancel_futures=True)
        if not self.read:
            raise SourceError(f"No photo in {self.name} could be read. Copy them again from the camera.")

    def _decode(self, index: int) -> Frame:
        path, meta, time = self._photos[index]
        reduce = 1
        if self._scale_of and path.suffix.lower() in (".jpg", ".jpeg"):
            reduce = reduction_for(self._scale_of(meta))
        resolution = meta.ground_resolution and meta.ground_resolution * reduce
        pixels = read_image(path, reduce=reduce)
        stated = meta.utc, meta.lens, meta.pose, resolution, meta.orientation
        return Frame(pixels, time, index, path.name, *stated, time_error=self._time_error)


def _times(metas: list[PhotoMeta]) -> list[float]:
    """Seconds from the first photo. One without a date follows its neighbour by name."""
    dated = [meta.taken for meta in metas if meta.taken is not None]
    if not dated:
        return [index * _UNDATED_INTERVAL for index in range(len(metas))]
    start, latest = min(dated), dated[0]
    times = []
    for meta in metas:
        latest = latest if meta.taken is None else meta.taken
        times.append(latest - start)
    return times


def _by_number(path: Path) -> list[str | int]:
    """Sorts 9.jpg before 10.jpg."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", path.name.casefold()))]
