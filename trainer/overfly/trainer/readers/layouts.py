"""Recognises how a data set is laid out, and says what to pass when that is in doubt."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from overfly.shared.errors import DataError
from overfly.shared.imaging.images import is_image, list_files
from overfly.trainer.data.names import fold, listed
from overfly.trainer.readers import archive, coco, folders, labelme, yolo
from overfly.trainer.readers.jobs import Job
from overfly.trainer.readers.label_files import child, read_json
from overfly.trainer.readers.masks import pairs
from overfly.trainer.readers.photos import IMAGE_FOLDERS, PhotoIndex
from overfly.trainer.readers.subsets import SPLITS, refuse_splits
from overfly.trainer.scoring.outputs import is_output

LEGEND = "labelmap.txt"
MASK_FOLDERS = ("segmentationclass", "masks")
LABEL_FOLDERS = (*MASK_FOLDERS, "labels", "annotations")
EXPECTED = (
    "expected a folder per class, images/ with masks/ and labelmap.txt, labelme files, a CVAT, COCO or "
    "YOLO segmentation export, or a GeoTIFF with GeoJSON polygons"
)


def plan_all(paths: Sequence[Path], training: bool) -> dict[str, list[Job]]:
    """The jobs of each data set. Loose files of one kind, as a shell's * gives them, make one set."""
    plans: dict[str, list[Job]] = {}
    loose: dict[str | None, list[Path]] = defaultdict(list)
    for path in {path.resolve(): path for path in paths}.values():
        if not path.exists():
            raise DataError(f"{path} does not exist; {EXPECTED}.")
        if path.is_dir():
            plans[str(path)] = _plan_folder(path, training)
        elif path.suffix.lower() == ".zip":
            plans[str(path)] = _plan_folder(archive.unpack(path), training)
        elif fold(path.name) == LEGEND:
            plans[str(path)] = _plan_folder(path.parent, training)
        elif yolo.is_config(path):
            plans[str(path)] = yolo.plan(path, None, training)
        elif kind := "GeoTIFF" if _is_tiff(path) else _json_kind(path):
            loose[kind].append(path)
        else:
            raise DataError(f"{path} is not a data set; {EXPECTED}. Pass the folder that holds them.")
    for path in loose["COCO"]:
        plans[str(path)] = _plan_coco(path)
    if files := loose["labelme"]:
        beside = [file for folder in {path.parent for path in files} for file in list_files(folder, False)]
        plans[listed(list(map(str, files)))] = labelme.plan(files, PhotoIndex(beside))
    if named := loose["GeoJSON"] + loose["GeoTIFF"]:
        beside = list_files(named[0].parent, recursive=False)
        plans[listed(list(map(str, named)))] = _plan_geo(
            loose["GeoJSON"] or [file for file in beside if _json_kind(file) == "GeoJSON"],
            loose["GeoTIFF"] or list(filter(_is_tiff, beside)),
            named[0],
        )
    return plans


def _plan_folder(folder: Path, training: bool) -> list[Job]:
    if (jobs := _plan_paired(folder, training)) is not None:
        return jobs
    files = list_files(folder)
    images = _without_results([file for file in files if is_image(file.name)])
    depth = len(folder.parts)
    subfolders = sorted({image.parts[depth] for image in images if len(image.parts) > depth + 1})
    kinds = defaultdict(list)
    for file in files:
        kinds[_json_kind(file)].append(file)
    tiffs = list(filter(_is_tiff, images))
    found = [kind for kind in ("labelme", "COCO", "GeoJSON") if kinds[kind] and (tiffs or kind != "GeoJSON")]
    if len(found) > 1 or len(kinds["COCO"]) > 1:
        refuse_splits(folder, kinds["COCO"])
        choices = [file for kind in found for file in kinds[kind][: 1 if kind == "labelme" else None]]
        raise DataError(
            f"{folder} holds more than one set of labels: {listed(list(map(str, choices)))}. "
            "Pass the label files that you mean."
        )
    if found == ["COCO"]:
        return _plan_coco(kinds["COCO"][0], PhotoIndex(images))
    if found:
        refuse_splits(folder, kinds[found[0]])
        if found == ["GeoJSON"]:
            return _plan_geo(kinds["GeoJSON"], tiffs, folder)
        nested = [file for file in files if fold(file.name) == LEGEND]
        if not nested:
            return labelme.plan(kinds["labelme"], PhotoIndex(images))
    if len(subfolders) == 1 and not found:
        # An archive's outer folder, unless it is the one class of a set for scoring.
        only = folder / subfolders[0]
        wraps = all(len(image.parts) > depth + 2 for image in images) or fold(only.name) in SPLITS
        if wraps or any(map(yolo.is_config, list_files(only, recursive=False))):
            return _plan_folder(only, training)
    refuse_splits(folder, images)
    _refuse_other_layouts(folder, files, images)
    if not subfolders:
        what = "images but no labels" if images else "no images"
        raise DataError(f"{folder} has {what}; {EXPECTED}. If it is one class, pass the folder above.")
    return folders.plan(folder, files)


def _without_results(images: Sequence[Path]) -> list[Path]:
    """A folder of `classify`'s masks or overlays is neither a class nor photos."""
    last = {image.parent: image for image in images}
    results = {folder for folder, image in last.items() if is_output(image)}
    return [image for image in images if image.parent not in results or not is_output(image)]


def _plan_paired(folder: Path, training: bool) -> list[Job] | None:
    """Masks and YOLO keep images and labels in twin folders. One twin, or one subset, may have been named."""
    twins = IMAGE_FOLDERS + LABEL_FOLDERS
    root, subset = folder, None
    if not child(folder, *twins):
        above = folder.parent if folder.name not in ("", "..") else folder.resolve().parent
        if fold(folder.name) in twins:
            root = above
        elif fold(above.name) in twins:
            root, subset = above.parent, folder.name
    image_folder, label_folder = child(root, *IMAGE_FOLDERS), child(root, *LABEL_FOLDERS)
    if subset:
        image_folder, label_folder = (f and child(f, fold(subset)) for f in (image_folder, label_folder))
    places = [root, *filter(None, [label_folder])]
    if label_folder and fold(root.resolve().name) in SPLITS:
        places.append(root.parent if root.name not in ("", "..") else root / "..")
    for place in places:
        if label_folder and (legend := child(place, LEGEND)):
            return pairs.plan(legend, label_folder, image_folder or root, training)
        configs = list(filter(yolo.is_config, list_files(place, recursive=False)))
        if configs and (label_folder or _has_text_labels(place, configs)):
            yamls = [file for file in configs if fold(file.name) not in yolo.NAME_LISTS]
            if len(yamls) > 1:
                raise DataError(f"{place} has several YOLO files. Pass one: {listed(list(map(str, yamls)))}.")
            if not label_folder or _has_text_labels(label_folder, configs):
                within = image_folder if subset or place not in (root, label_folder) else None
                return yolo.plan((yamls or configs)[0], within, training)
    return None


def _has_text_labels(folder: Path, configs: Sequence[Path]) -> bool:
    """A classes.txt alone does not make YOLO: people keep one beside labelme files and class folders."""
    files = list_files(folder)
    stems = {fold(file.stem) for file in files if is_image(file.name)}
    texts = (file for file in files if file.suffix.lower() == ".txt" and file not in configs)
    return any(fold(file.stem) in stems or "labels" in map(fold, file.parent.parts[-2:]) for file in texts)


def _refuse_other_layouts(folder: Path, files: Sequence[Path], images: Sequence[Path]) -> None:
    """Folders such as images/ and train/ would otherwise be learned as classes."""
    depth = len(folder.parts)
    if inner := sorted({str(file.parent) for file in files if fold(file.name) == LEGEND} - {str(folder)}):
        raise DataError(f"{folder} holds data sets in folders of their own. Pass those: {listed(inner)}.")
    if child(folder, *MASK_FOLDERS) and child(folder, *IMAGE_FOLDERS, "segmentationobject"):
        raise DataError(
            f"{folder} has masks but no {LEGEND}. Add one with a line a class, as in road:110,193,228::"
        )
    for parent in sorted({image.parent for image in images}):
        names = [fold(name) for name in parent.parts[depth:]]
        if len(names) > 1 and names[0] in SPLITS:
            raise DataError(f"{folder} is split into parts. Pass {folder / parent.parts[depth]}.")
        if names and (names[0] in IMAGE_FOLDERS or set(names) & {*LABEL_FOLDERS, "segmentationobject"}):
            raise DataError(
                f"{parent} is not a class's folder, and no {LEGEND}, data.yaml, classes.txt or COCO file "
                f"in {folder} says what its labels mean; {EXPECTED}."
            )
    for file in files:
        if file.name.lower().endswith(".txt") and fold(file.parent.name) == "labels":
            raise DataError(f"{file} looks like a YOLO label. Pass the data.yaml that names its classes.")


def _plan_coco(path: Path, photos: PhotoIndex | None = None) -> list[Job]:
    folder = path.parent
    if not (photos and photos.images):
        photos = PhotoIndex(
            list_files(folder / ".." if fold(folder.resolve().name) == "annotations" else folder)
        )
    return coco.plan(path, photos)


def _plan_geo(layers: Sequence[Path], tiffs: Sequence[Path], named: Path) -> list[Job]:
    if not layers or not tiffs:
        raise DataError(f"{named} has no {'GeoTIFF' if layers else 'GeoJSON polygons'} beside it. Pass both.")
    from overfly.trainer.readers.gis import orthophoto

    return orthophoto.plan(layers, tiffs)


def _is_tiff(path: Path) -> bool:
    return path.suffix.lower() in (".tif", ".tiff")


def _json_kind(path: Path) -> str | None:
    if not path.name.lower().endswith((".json", ".geojson")):
        return None
    content = read_json(path)
    keys = set(map(fold, content)) if isinstance(content, dict) else set()
    kinds = {"shapes": "labelme", "imagepath": "labelme", "annotations": "COCO", "features": "GeoJSON"}
    return next((kind for key, kind in kinds.items() if key in keys), None)
