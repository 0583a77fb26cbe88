"""Images with class masks: images/ and masks/, or CVAT's Segmentation mask export."""

from functools import cache, partial
from pathlib import Path

from overfly.shared.errors import DataError
from overfly.shared.imaging.images import is_image, list_files
from overfly.trainer.data.names import fold, listed
from overfly.trainer.readers.jobs import Job, note
from overfly.trainer.readers.label_files import read_text
from overfly.trainer.readers.masks.legend import read_legend
from overfly.trainer.readers.masks.mask_file import is_in_colour, read_pair
from overfly.trainer.readers.photos import PhotoIndex
from overfly.trainer.readers.subsets import SPLITS, choose_subset, refuse_splits


def plan(legend_path: Path, mask_folder: Path, image_folder: Path, training: bool) -> list[Job]:
    """The jobs that read each mask in `mask_folder` with the image of its name in `image_folder`."""
    legend = read_legend(legend_path)
    files = [file for file in list_files(mask_folder) if is_image(file.name)]
    refuse_splits(mask_folder, files)
    not_photos = {fold(mask_folder.name), "segmentationobject"}
    depth = len(image_folder.parts)
    photos = PhotoIndex(
        file for file in list_files(image_folder) if fold(file.parts[depth]) not in not_photos
    )
    members, jobs = _subset(legend_path.parent, training)
    pairs: dict[Path, Path] = {}
    for mask in files:
        wanted = mask.relative_to(mask_folder).with_suffix("")
        if members is not None and fold(wanted.as_posix()) not in members:
            continue
        # Stating the whole path prefers the same subfolders, at the same depth.
        image = photos.find(image_folder / str(wanted), mask)
        image = image or photos.find(image_folder / str(wanted).removesuffix("_mask"), mask)
        here = image and fold(str(image.parent.relative_to(image_folder)))
        if image is None or (here != fold(str(wanted.parent)) and "." not in (here, str(wanted.parent))):
            raise DataError(
                f"{mask} has no image; expected one named {wanted.name} in images/ or JPEGImages/. "
                'Put it there; CVAT includes the images when "Save images" is on.'
            )
        if pairs.setdefault(image, mask) != mask:
            raise DataError(f"{pairs[image]} and {mask} both label {image}. Remove one of them.")
    in_colour = cache(lambda: any(map(is_in_colour, files)))
    jobs += [partial(read_pair, image, mask, legend, in_colour) for image, mask in pairs.items()]
    if members is None and (bare := [image.name for image in photos.images if image not in pairs]):
        jobs.append(note(f"Left out, since {mask_folder} has no mask for them: {listed(bare)}."))
    return jobs


def _subset(root: Path, training: bool) -> tuple[set[str] | None, list[Job]]:
    """A CVAT project's subsets share their folders; lists in ImageSets tell them apart."""
    folder = root / "ImageSets" / "Segmentation"
    lists = {file.stem: file for file in list_files(folder)} if folder.is_dir() else {}
    if len(lists) < 2 or not any(fold(name) in SPLITS for name in lists):
        return None, []
    name, jobs = choose_subset(list(lists), training, folder)
    return {fold(line) for line in read_text(lists[name]).splitlines()}, jobs
