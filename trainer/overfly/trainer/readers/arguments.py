"""Sorts the paths that the user names into data sets, and the photos that their labels belong to."""

import atexit
import shutil
import tempfile
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from overfly.shared.errors import DataError
from overfly.shared.imaging.images import is_image, list_files
from overfly.shared.text import listed
from overfly.trainer.data.names import fold
from overfly.trainer.readers import labelme, layouts, yolo
from overfly.trainer.readers.jobs import Job
from overfly.trainer.readers.label_files import is_tiff, label_kind
from overfly.trainer.readers.masks.legend import LEGENDS
from overfly.trainer.readers.photos import IMAGE_FOLDERS, NamedPhotos, PhotoIndex


def plan_all(paths: Sequence[Path], training: bool) -> dict[str, list[Job]]:
    """The jobs of each data set. Loose files of one kind, as a shell's * gives them, make one set."""
    places = {path: _unpacked(path) for path in {path.resolve(): path for path in paths}.values()}
    unlabelled = _unlabelled(places)
    photos = NamedPhotos(
        {places[path]: images for path, images in unlabelled.items() if _is_plain(places[path], images)},
        [image for images in unlabelled.values() for image in images],
        [place for path, place in places.items() if path not in unlabelled],
    )
    plans: dict[str, list[Job]] = {str(path): [] for path, place in places.items() if place.is_dir()}
    plans |= _plan({p: place for p, place in places.items() if p not in unlabelled}, photos, training)
    for path, images in list(unlabelled.items()):
        # Labels that have copies of their photos beside them do not need the originals.
        copied = _is_plain(places[path], images) and not layouts.has_twin(path) and photos.asked_for(images)
        if copied or photos.used(images) or (places[path].is_file() and photos.loose_used):
            del unlabelled[path]
            plans.pop(str(path), None)
    return plans | _plan({path: places[path] for path in unlabelled}, NamedPhotos(), training)


def _unpacked(path: Path) -> Path:
    if not path.exists():
        raise DataError(f"{path} does not exist; {layouts.EXPECTED}.")
    return _unzip(path) if path.is_file() and path.suffix.lower() == ".zip" else path


def _unzip(path: Path) -> Path:
    """Unpack a zip file into a temporary folder of its name, and return that folder.

    It lasts until exit, since pixels are read only when they are needed.
    """
    scratch = Path(tempfile.mkdtemp(prefix="overfly-"))
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            if size > shutil.disk_usage(scratch).free / 2:
                raise DataError(
                    f"{path} unpacks to {size / 1e9:.1f} GB, over half the free space in {scratch.parent}. "
                    "Unpack it where there is room, and pass the folder."
                )
            (scratch / path.name).mkdir()
            archive.extractall(scratch / path.name)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise DataError(f"{path} cannot be unpacked: {error}. Download it again.") from error
    return scratch / path.name


def _unlabelled(places: dict[Path, Path]) -> dict[Path, list[Path]]:
    """The pictures of each path that has no label files: photos for others' labels, or class folders."""
    found = {}
    folders = [place.resolve() for place in places.values() if place.is_dir()]
    for path, place in places.items() if len(places) > 1 else ():
        real = place.resolve()
        if {fold(real.name), fold(real.parent.name)} & set(layouts.LABEL_FOLDERS):
            continue
        inner = [place / other.relative_to(real) for other in folders if real in other.parents]
        files = list_files(place) if place.is_dir() else [place]
        files = [file for file in files if not any(map(file.is_relative_to, inner))]
        images = layouts.photos_among(files) if place.is_dir() else files * is_image(place.name)
        if images and not any(_holds_labels(file, place, places) for file in files):
            found[path] = images
    return found if len(found) < len(places) else {}


def _holds_labels(file: Path, place: Path, named: dict[Path, Path]) -> bool:
    if place.is_dir() and file in named:
        return False
    return bool(fold(file.name) in LEGENDS or yolo.is_config(file) or label_kind(file, named=file == place))


def _is_plain(place: Path, images: Sequence[Path]) -> bool:
    """Whether these lie as on a camera's card, and so cannot be a folder for each class."""
    names = {
        fold(name) for image in images if image != place for name in image.parent.relative_to(place).parts
    }
    return all(name in IMAGE_FOLDERS or layouts.CARD_FOLDER.fullmatch(name) for name in names)


def _plan(places: dict[Path, Path], photos: NamedPhotos, training: bool) -> dict[str, list[Job]]:
    plans: dict[str, list[Job]] = {}
    loose: dict[str | None, list[Path]] = defaultdict(list)
    for path, place in places.items():
        if place.is_dir():
            plans[str(path)] = layouts.plan_folder(place, photos, training)
        elif fold(path.name) in LEGENDS:
            plans[str(path)] = layouts.plan_folder(path.parent, photos, training)
        elif yolo.is_config(path):
            plans[str(path)] = yolo.plan(path, None, photos, training)
        elif kind := "GeoTIFF" if is_tiff(path) else label_kind(path, named=True):
            loose[kind].append(path)
        elif path.suffix.lower() not in (".shx", ".dbf", ".prj", ".cpg") or len(places) == 1:
            raise DataError(f"{path} is not a data set; {layouts.EXPECTED}. Pass the folder that holds them.")
    for path in loose["COCO"]:
        plans[str(path)] = layouts.plan_coco(path, None, photos)
    if files := loose["labelme"]:
        beside = [file for folder in {path.parent for path in files} for file in list_files(folder, False)]
        plans[listed(list(map(str, files)))] = labelme.plan(files, PhotoIndex(beside), photos)
    if named := loose["layer"] + loose["GeoTIFF"]:
        beside = list_files(named[0].parent, recursive=False)
        tiffs = loose["GeoTIFF"] or photos.orthophotos() or filter(is_tiff, layouts.photos_among(beside))
        plans[listed(list(map(str, named)))] = layouts.plan_geo(
            loose["layer"] or beside, list(tiffs), named[0], named=bool(loose["layer"])
        )
    return plans
