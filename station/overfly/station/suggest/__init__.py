"""The correction loop: the frames of a flight that are most worth labelling, ready for labelme."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from overfly.onboard.frame import Frame
from overfly.onboard.link.previews import shrink
from overfly.onboard.pipeline.geometry.view import MIN_HEIGHT, Camera
from overfly.onboard.pipeline.photo_scale import photo_scale
from overfly.onboard.sources import open_flight
from overfly.onboard.sources.photos import PhotoFolder
from overfly.shared.errors import OverflyError
from overfly.shared.geo.lens import Lens
from overfly.shared.imaging.images import list_files
from overfly.shared.imaging.photo_meta import PhotoMeta
from overfly.shared.model.grid import UNKNOWN
from overfly.shared.pixels import Bytes, Pixels, size_of
from overfly.shared.recognizer import Recognizer
from overfly.station.solved_photos import solved_resolutions
from overfly.station.suggest.choice import Candidate, Shortlist
from overfly.station.suggest.folder import LabelFolder, add_picture, labelled_among
from overfly.station.suggest.looks import SIDE, Impression, fault, impression
from overfly.station.suggest.stills import names_of, resolution_of, sampled, still
from overfly.trainer.fit import Progress, silent
from overfly.trainer.readers import read_datasets
from overfly.trainer.readers.photos import Photo

_MOST_ENLARGEMENT = 8  # `train` takes nothing coarser


@dataclass(frozen=True, slots=True)
class Suggestion:
    """One frame that was written out for labelling."""

    file: Path
    frame: str
    unknown: float  # the share of its tiles
    reason: str  # why it was picked


@dataclass(frozen=True, slots=True)
class Suggestions:
    """The result of `suggest`: the frames written, and what became of the rest."""

    written: list[Suggestion]  # the most useful first
    labels: Path  # the list for `labelme --labels`
    examined: int
    skipped: Counter[str]  # by reason
    unscaled: int  # frames that state no scale, though the model has one
    waiting: int  # pictures that were in the folder already, and have no labels
    shortfall: str | None  # set if part of the flight could not be read
    notes: list[str]  # of files that were left out at no loss


def suggest(
    recognizer: Recognizer,
    flight: Path,
    output: Path,
    count: int = 3,
    *,
    labelled: Sequence[Path] = (),
    scale: float | None = None,
    lens: Lens | None = None,
    progress: Progress = silent,
) -> Suggestions:
    """Adds up to `count` frames to `output`, unlike each other, those it has, and the `labelled` sets."""
    recognizer.model.require_tiles()
    if scale is not None and not 0 < scale <= _MOST_ENLARGEMENT:
        raise OverflyError(f"The scale is {scale}; expected more than 0 and at most {_MOST_ENLARGEMENT}.")
    if output.resolve() == flight.resolve():
        raise OverflyError(f"{output} is the flight itself. Give -o another folder for the frames to label.")
    folder = LabelFolder(output)
    skipped: Counter[str] = Counter()
    examined = unscaled = 0
    as_stated = not (scale or lens)

    def scale_of(meta: PhotoMeta) -> float:
        """A photo that is to be written anew is needed at full size."""
        return photo_scale(recognizer, Camera(), meta) if as_stated else 1.0

    with open_flight(flight, scale_of) as source, TemporaryDirectory() as spool:
        photos = flight if flight.is_dir() else flight.parent
        beside = labelled_among(list_files(photos, flight.is_dir())) if source.kind == "photos" else set()
        taken = _impressions(recognizer, sorted({*folder.pictures, *beside}), labelled, progress)
        shortlist = Shortlist(count, taken)
        solved = {}
        if as_stated and recognizer.model.ground_resolution and isinstance(source, PhotoFolder):
            paths = source.positioned()
            found = solved_resolutions([*paths.values()], progress)
            solved = {index: found.get(path) for index, path in paths.items()}
        for frame in sampled(source, lens, progress):
            examined += 1
            frame = replace(frame, lens=lens or frame.lens)
            picture, resolution = shrink(frame.pixels, SIDE), resolution_of(frame)
            if metres := solved.get(frame.index):
                resolution = metres * frame.reduction
            unscaled += bool(recognizer.model.ground_resolution and not (scale or resolution))
            zoom = scale or recognizer.scale_for(resolution)
            if reason := _misplaced(frame, zoom) or fault(picture):
                skipped[reason] += 1
                continue
            seen, unknown = _judge(recognizer, frame.pixels, picture, zoom)
            if any(map(seen.repeats, taken)):
                skipped["labelled or suggested before"] += 1
                continue
            name, file_name = names_of(frame, source, flight)
            if source.kind == "photos" and as_stated:
                file, file_name = photos / name, Path(name).name
            else:
                file = Path(spool, str(examined))
                file.write_bytes(still(frame, resolution, scale))
            place = None
            if frame.pose and resolution:
                place = frame.pose.longitude, frame.pose.latitude, resolution * max(size_of(frame.pixels))
            for dropped in shortlist.add(Candidate(name, file_name, file, unknown, seen, place)):
                if dropped.file.parent == Path(spool):
                    dropped.file.unlink()
        written = [
            Suggestion(add_picture(output, c.file.read_bytes(), c.file_name), c.name, c.unknown, reason)
            for c, reason in zip(shortlist.chosen(), shortlist.reasons(recognizer.model.classes), strict=True)
        ]
    if written:
        folder.list_classes(recognizer.model.classes)
    waiting = len(folder.pictures) - len(folder.labelled)
    return Suggestions(
        written, folder.list, examined, skipped, unscaled, waiting, source.shortfall(), source.notes
    )


def _misplaced(frame: Frame, scale: float) -> str | None:
    if frame.pose and frame.pose.height is not None and frame.pose.height < MIN_HEIGHT:
        return "on the ground"
    return "too high for the model" if scale > _MOST_ENLARGEMENT else None


def _judge(recognizer: Recognizer, pixels: Pixels, picture: Bytes, scale: float) -> tuple[Impression, float]:
    grid = recognizer.classify(pixels, scale=scale)
    return impression(picture, grid), float((grid.labels == UNKNOWN).mean())


def _impressions(
    recognizer: Recognizer, pictures: Sequence[Path], datasets: Sequence[Path], progress: Progress
) -> list[Impression]:
    images = [(photo.read, photo.ground_resolution) for photo in map(Photo.open, pictures)]
    if datasets:
        examples = read_datasets(datasets, progress, training=False).examples
        images += [(example.read_image, example.ground_resolution) for example in examples]
    taken = []
    for read, resolution in images:
        image, scale = read(), min(recognizer.scale_for(resolution), _MOST_ENLARGEMENT)
        taken.append(_judge(recognizer, image, shrink(image, SIDE), scale)[0])
        progress("Looking at what is labelled", len(taken), len(images))
    return taken
