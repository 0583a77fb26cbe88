"""Recognises how a data set is laid out, and says what to pass when that is in doubt."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from overfly.shared.errors import DataError
from overfly.shared.imaging.images import is_image, list_files
from overfly.shared.seals import written_by_overfly
from overfly.shared.text import listed
from overfly.trainer.data.names import fold
from overfly.trainer.readers import coco, folders, labelme, yolo
from overfly.trainer.readers.jobs import Job, note
from overfly.trainer.readers.label_files import GDAL_SUFFIXES, child, is_own_map, is_tiff, label_kind
from overfly.trainer.readers.masks import pairs
from overfly.trainer.readers.masks.legend import LABELMAP, LEGENDS, ROBOFLOW
from overfly.trainer.readers.photos import IMAGE_FOLDERS, NamedPhotos, PhotoIndex
from overfly.trainer.readers.subsets import SPLITS, choose_subset, refuse_splits

MASK_FOLDERS = ("segmentationclass", "masks")
LABEL_FOLDERS = (*MASK_FOLDERS, "labels", "annotations")
CARD_FOLDER = re.compile(r"dcim|\d{3}(media|fplan|gopro|canon|msdcf|ricoh|olymp|_pana|_fuji)|dji_\d+.*")
EXPECTED = (
    "expected a folder per class, images/ with masks/ and labelmap.txt, labelme files, a CVAT, Roboflow, "
    "COCO or YOLO segmentation export, or a GeoTIFF with polygons in GeoJSON, a GeoPackage or a shapefile"
)


def plan_folder(folder: Path, photos: NamedPhotos, training: bool) -> list[Job]:
    """The jobs that read the data set in a folder. Images that it lacks are looked for in `photos`."""
    masks_here = child(folder, *LEGENDS) and any(map(pairs.is_named_as_mask, list_files(folder, False)))
    if not masks_here and (jobs := _plan_paired(folder, photos, training)) is not None:
        return jobs
    files = list_files(folder)
    if (jobs := _plan_side_by_side(folder, files, photos, training)) is not None:
        return jobs
    images = photos_among(files)
    depth = len(folder.parts)
    subfolders = sorted({image.parts[depth] for image in images if len(image.parts) > depth + 1})
    kinds = defaultdict(list)
    for file in files:
        kinds[label_kind(file)].append(file)
    tiffs = list(filter(is_tiff, images))
    if kinds["labelme"] or kinds["COCO"]:  # a flight's plan or boundary is no second set of labels
        kinds["layer"] = [file for file in kinds["layer"] if file.suffix.lower() not in GDAL_SUFFIXES]
    elif kinds["layer"] and not tiffs:
        tiffs = photos.orthophotos()
    found = [kind for kind in ("labelme", "COCO", "layer") if kinds[kind] and (tiffs or kind != "layer")]
    if len(found) > 1 or len(kinds["COCO"]) > 1:
        refuse_splits(folder, kinds["COCO"])
        choices = [file for kind in found for file in kinds[kind][: 1 if kind == "labelme" else None]]
        raise DataError(
            f"{folder} holds more than one set of labels: {listed(list(map(str, choices)))}. "
            "Pass the label files that you mean."
        )
    if found == ["COCO"]:
        return plan_coco(kinds["COCO"][0], PhotoIndex(images), photos)
    if found:
        refuse_splits(folder, kinds[found[0]])
        if found == ["layer"]:
            return plan_geo(files, tiffs, folder, named=False)
        nested = [file for file in files if fold(file.name) in LEGENDS]
        if not nested:
            return labelme.plan(kinds["labelme"], PhotoIndex(images), photos)
    if len(subfolders) == 1 and not found:
        # An archive's outer folder, unless it is the one class of a set for scoring.
        only = folder / subfolders[0]
        wraps = all(len(image.parts) > depth + 2 for image in images) or fold(only.name) in SPLITS
        if wraps or any(map(yolo.is_config, list_files(only, recursive=False))):
            return plan_folder(only, photos, training)
    refuse_splits(folder, images)
    _refuse_other_layouts(folder, files, images)
    if not subfolders:
        if kinds["layer"] or (tiffs and any(map(is_own_map, files))):
            return plan_geo(files, tiffs, folder, named=False)  # which says what is missing
        what = "images but no labels" if images else "no images"
        raise DataError(f"{folder} has {what}; {EXPECTED}. If it is one class, pass the folder above.")
    return folders.plan(folder, files)


def photos_among(files: Sequence[Path]) -> list[Path]:
    """The pictures, less Overfly's own maps, masks and overlays."""
    return [file for file in files if is_image(file.name) and not written_by_overfly(file)]


def has_twin(folder: Path) -> bool:
    """Whether a folder of images has its masks or YOLO labels in a folder beside it."""
    real = folder.resolve()
    return any(fold(f.name) in IMAGE_FOLDERS and child(f.parent, *LABEL_FOLDERS) for f in (real, real.parent))


def _plan_side_by_side(
    folder: Path, files: Sequence[Path], photos: NamedPhotos, training: bool
) -> list[Job] | None:
    """Masks that lie with their legend: among their images, as Roboflow has them, or with none."""
    if legend := child(folder, *LEGENDS):
        alone = photos.images and not any(map(label_kind, files))
        if alone or fold(legend.name) == ROBOFLOW or any(map(pairs.is_named_as_mask, files)):
            return pairs.plan(legend, folder, folder, photos, training, named=True)
    parts = {file.parent.name: file.parent for file in files if fold(file.name) == ROBOFLOW}
    if parts and all(fold(name) in SPLITS and part.parent == folder for name, part in parts.items()):
        name, jobs = choose_subset(list(parts), training, folder)
        return jobs + plan_folder(parts[name], photos, training)
    return None


def _plan_paired(folder: Path, photos: NamedPhotos, training: bool) -> list[Job] | None:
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
        if label_folder and (legend := child(place, *LEGENDS)):
            named = folder.resolve() == label_folder.resolve()
            image_folder = image_folder or (label_folder if named and photos.images else root)
            return pairs.plan(legend, label_folder, image_folder, photos, training, named)
        configs = list(filter(yolo.is_config, list_files(place, recursive=False)))
        if configs and (label_folder or _has_text_labels(place, configs, photos)):
            yamls = [file for file in configs if fold(file.name) not in yolo.NAME_LISTS]
            if len(yamls) > 1:
                raise DataError(f"{place} has several YOLO files. Pass one: {listed(list(map(str, yamls)))}.")
            if not label_folder or _has_text_labels(label_folder, configs, photos):
                within = image_folder if subset or place not in (root, label_folder) else None
                return yolo.plan((yamls or configs)[0], within, photos, training)
    return None


def _has_text_labels(folder: Path, configs: Sequence[Path], photos: NamedPhotos) -> bool:
    """A classes.txt alone does not make YOLO: people keep one beside labelme files and class folders."""
    files = list_files(folder)
    stems = {fold(file.stem) for file in (*files, *photos.images) if is_image(file.name)}
    texts = (file for file in files if file.suffix.lower() == ".txt" and file not in configs)
    return any(fold(file.stem) in stems or "labels" in map(fold, file.parent.parts[-2:]) for file in texts)


def _refuse_other_layouts(folder: Path, files: Sequence[Path], images: Sequence[Path]) -> None:
    """Folders such as images/ and train/ would otherwise be learned as classes."""
    depth = len(folder.parts)
    if inner := sorted({str(file.parent) for file in files if fold(file.name) in LEGENDS} - {str(folder)}):
        raise DataError(f"{folder} holds data sets in folders of their own. Pass those: {listed(inner)}.")
    if child(folder, *MASK_FOLDERS) and child(folder, *IMAGE_FOLDERS, "segmentationobject"):
        raise DataError(
            f"{folder} has masks but no {LABELMAP}. Add one with a line a class, as in road:110,193,228::"
        )
    for parent in sorted({image.parent for image in images}):
        names = [fold(name) for name in parent.parts[depth:]]
        if names and CARD_FOLDER.fullmatch(names[0]):
            raise DataError(
                f"{folder} holds a camera's folders, such as {parent.parts[depth]}, but no labels for their "
                "photos. Name the folder of labels too; or give this one as --unlabelled."
            )
        if len(names) > 1 and names[0] in SPLITS:
            raise DataError(f"{folder} is split into parts. Pass {folder / parent.parts[depth]}.")
        if names and (names[0] in IMAGE_FOLDERS or set(names) & {*LABEL_FOLDERS, "segmentationobject"}):
            raise DataError(
                f"{parent} is not a class's folder, and no {LABELMAP}, data.yaml, classes.txt or COCO file "
                f"in {folder} says what its labels mean; {EXPECTED}."
            )
    for file in files:
        if file.name.lower().endswith(".txt") and fold(file.parent.name) == "labels":
            raise DataError(f"{file} looks like a YOLO label. Pass the data.yaml that names its classes.")


def plan_coco(path: Path, pictures: PhotoIndex | None, photos: NamedPhotos) -> list[Job]:
    """The jobs that read a COCO file. Without `pictures`, its images are looked for around it."""
    folder = path.parent
    if not (pictures and pictures.images):
        around = folder / ".." if fold(folder.resolve().name) == "annotations" else folder
        pictures = PhotoIndex(list_files(around))
    return coco.plan(path, pictures, photos)


def plan_geo(files: Sequence[Path], tiffs: Sequence[Path], where: Path, named: bool) -> list[Job]:
    """The jobs that read the layers among `files` over `tiffs`. Our own maps count only if `named`."""
    layers = [file for file in files if label_kind(file, named) == "layer"]
    own = [] if named else [str(file) for file in files if is_own_map(file)]
    left_out = f"Left out, as Overfly's own maps: {listed(own)}. To learn from one, name it." if own else ""
    if not layers or not tiffs:
        lacking = "GeoTIFF" if layers else "layer of polygons"
        raise DataError(f"{where} has no {lacking} beside it. Pass both. {left_out}".strip())
    from overfly.trainer.readers.gis import orthophoto

    return orthophoto.plan(layers, tiffs, named) + ([note(left_out)] if own else [])
