"""The photos in a folder and its subfolders, in the order they were taken."""

import re
import statistics
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, TypeAlias

from overfly.onboard.frame import Frame
from overfly.onboard.sources.source import FrameTime, Source, SourceError
from overfly.shared.imaging.images import list_files, read_image, reduction_for
from overfly.shared.imaging.photo_meta import PhotoMeta
from overfly.shared.imaging.selection import PhotoSelection, files_named, select_photos

ScaleOf: TypeAlias = Callable[[PhotoMeta], float]

_READ_AHEAD = 2
_CAMERA_FOLDER = re.compile(r"\d{3}\w{5}")  # such as 100MEDIA
_UNDATED_INTERVAL = 0.5  # seconds between photos that state no time
_WHOLE_SECONDS_ERROR = 0.5  # seconds, of a camera that states no fractions


class _PhotoEntry(NamedTuple):
    path: Path
    meta: PhotoMeta
    time: float


class PhotoFolder(Source):
    """`Frame.time` is seconds after `start`, the first photo's time by the camera's own clock."""

    kind = "photos"

    def __init__(self, path: Path, scale_of: ScaleOf | None = None, files: list[Path] | None = None) -> None:
        """`files` are the only ones of the folder to take, if given."""
        super().__init__(str(path))
        self._scale_of = scale_of
        self._folder = path if path.is_dir() else path.parent
        files = sorted(files or list_files(path), key=_by_number) if path.is_dir() else [path]
        self._selection = selection = select_photos(files, named={path})
        metas, self.notes = dict(selection.photos), list(selection.notes)
        if others := _of_other_folders(path, selection):
            self.notes.append(
                f"Left out {files_named(others, 'picture')} in folders that are not the camera's."
            )
        for other in others:
            del metas[other]
        if not metas:
            reasons = filter(None, [*self.notes, selection.shortfall])
            raise SourceError(
                " ".join([f"{path} holds no photos; expected JPEG, PNG or TIFF files.", *reasons])
            )
        self.total = len(metas)
        times = _times(list(metas.values()))
        self.duration = max(times)
        self.start = min((meta.taken for meta in metas.values() if meta.taken is not None), default=None)
        stated = [meta.utc - time for meta, time in zip(metas.values(), times, strict=True) if meta.utc]
        self.start_utc = statistics.median(stated) if stated and self.start is not None else None
        precise = any(meta.taken % 1 for meta in metas.values() if meta.taken is not None)
        self._time_error = 0.0 if precise else _WHOLE_SECONDS_ERROR
        self._photos = sorted(map(_PhotoEntry, metas, metas.values(), times), key=lambda photo: photo.time)

    @property
    def files(self) -> dict[Path, PhotoMeta]:
        """The photos and their tags, in the order of the frames."""
        return {photo.path: photo.meta for photo in self._photos}

    def _frames(self) -> Generator[Frame, None, None]:
        pool = ThreadPoolExecutor(_READ_AHEAD, "photos")
        ahead: deque[Future[Frame]] = deque()
        try:
            wanted = sorted(self._wanted) if self._wanted is not None else range(len(self._photos))
            for done, index in enumerate(wanted):
                for later in wanted[done + len(ahead) : done + 1 + _READ_AHEAD]:
                    ahead.append(pool.submit(self._decode, later))
                try:
                    frame = ahead.popleft().result()
                except Exception as error:  # whatever is wrong with one photo, the rest are still wanted
                    self._skip(self._name(index), error)
                else:
                    yield frame
        finally:
            pool.shutdown(cancel_futures=True)
        if not self.read:
            raise SourceError(f"No photo in {self.name} could be used. {self.problem}")

    def stamps(self) -> list[FrameTime]:
        return [FrameTime(photo.time) for photo in self._photos]

    def positioned(self) -> dict[int, Path]:
        """By index, the photos that state a position."""
        return {index: photo.path for index, photo in enumerate(self._photos) if photo.meta.pose}

    def shortfall(self) -> str | None:
        return " ".join(filter(None, [super().shortfall(), self._selection.shortfall])) or None

    def _name(self, index: int) -> str:
        return self._photos[index].path.relative_to(self._folder).as_posix()

    def _decode(self, index: int) -> Frame:
        path, meta, time = self._photos[index]
        reduce = 1
        if self._scale_of and path.suffix.lower() in (".jpg", ".jpeg"):
            reduce = reduction_for(self._scale_of(meta))
        resolution = meta.ground_resolution and meta.ground_resolution * reduce
        pixels = read_image(path, reduce, self._selection.headers.get(path))
        stated = meta.utc, meta.lens, meta.pose, resolution, meta.orientation
        return Frame(
            pixels, time, index, self._name(index), *stated, reduction=reduce, time_error=self._time_error
        )


def _of_other_folders(flight: Path, selection: PhotoSelection) -> list[Path]:
    """Pictures in subfolders that are not the camera's: thumbnails, masks, or copies for labelling."""
    photos = selection.photos
    folders = {path.parent for path in photos} - {flight}
    tagged = {path.parent for path, meta in photos.items() if meta.taken or meta.pose}
    bare = {folder for folder in folders - tagged if tagged and not _CAMERA_FOLDER.fullmatch(folder.name)}
    labelling = {folder for folder in folders if (folder / "labels.txt").exists()}  # as `suggest` leaves it
    originals = {meta for path, meta in photos.items() if path.parent not in labelling}

    def is_copy(path: Path) -> bool:  # one that `suggest` wrote anew states no time
        return (
            path.parent in labelling
            and bool(originals)
            and (photos[path] in originals or not photos[path].taken)
        )

    # A file with no sound header may be a photo that was lost, and must be reported as one.
    return [path for path in selection.headers if path.parent in bare or is_copy(path)]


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
    """Sorts 9.jpg before 10.jpg, and 100MEDIA before 101MEDIA."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", str(path).casefold()))]
