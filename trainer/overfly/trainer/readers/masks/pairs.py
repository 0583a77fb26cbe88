"""Images with class masks: images/ and masks/, CVAT's Segmentation mask export, or Roboflow's."""

from functools import cache, partial
from pathlib import Path

from overfly.shared.errors import DataError
from overfly.shared.imaging.images import is_image, list_files
from overfly.shared.seals import kind_of
from overfly.shared.text import listed
from overfly.trainer.data.names import fold
from overfly.trainer.readers.jobs import Job, note, read_from
from overfly.trainer.readers.label_files import read_text
from overfly.trainer.readers.masks.legend import read_legend
from overfly.trainer.readers.masks.mask_file import is_in_colour, read_pair
from overfly.trainer.readers.photos import NamedPhotos, PhotoIndex
from overfly.trainer.readers.subsets import SPLITS, choose_subset, refuse_splits

_SUFFIX = "_mask"


def is_named_as_mask(file: Path) -> bool:
    """Whether a picture that lies among photos is the mask of one."""
    return is_image(file.name) and fold(file.stem).endswith(_SUFFIX)


def plan(
    legend_path: Path, mask_folder: Path, image_folder: Path, photos: NamedPhotos, training: bool, named: bool
) -> list[Job]:
    """The jobs that read each mask in `mask_folder` with the image of its name in `image_folder` or `photos`.

    The two folders may be one. Masks as `classify` wrote them count only if the user `named` their folder.
    """
    legend = read_legend(legend_path)
    files = [file for file in list_files(mask_folder) if is_image(file.name)]
    if mask_folder == image_folder:
        files = list(filter(is_named_as_mask, files)) or files
    refuse_splits(mask_folder, files)
    not_photos = {fold(mask_folder.name), "segmentationobject"} if mask_folder != image_folder else set()
    depth, masks = len(image_folder.parts), set(files)
    others = (file for file in list_files(image_folder) if fold(file.parts[depth]) not in not_photos)
    pictures = PhotoIndex(file for file in others if file not in masks)
    members, jobs = _subset(legend_path.parent, training)
    jobs.append(read_from(legend_path))
    if own := set() if named else set(filter(kind_of, files)):
        if own == masks:
            raise DataError(
                f"{mask_folder} holds only masks that `classify` wrote. To learn from them, name it."
            )
        files = [file for file in files if file not in own]
        jobs.append(note(f"Left out, since `classify` wrote them: {listed(sorted(map(str, own)))}."))

    def nearby(wanted: Path, mask: Path) -> Path | None:
        # Stating the whole path prefers the same subfolders, at the same depth.
        image = pictures.find(image_folder / wanted, mask)
        here = image and fold(str(image.parent.relative_to(image_folder)))
        return image if here == fold(str(wanted.parent)) or "." in (here, str(wanted.parent)) else None

    pairs: dict[Path, Path] = {}
    for mask in files:
        wanted = mask.relative_to(mask_folder).with_suffix("")
        if members is not None and fold(wanted.as_posix()) not in members:
            continue
        stems = [wanted, Path(str(wanted)[: -len(_SUFFIX)])] if is_named_as_mask(mask) else [wanted]
        found = (photos.find(stem, mask, partial(nearby, stem, mask)) for stem in stems)
        if (image := next(filter(None, found), None)) is None:
            raise DataError(
                f"{mask} has no image; expected one named {stems[-1].name} in images/ or JPEGImages/. "
                "Put it there, or name its folder after the labels. "
                'CVAT includes the images when "Save images" is on.'
            )
        if pairs.setdefault(image, mask) != mask:
            raise DataError(f"{pairs[image]} and {mask} both label {image}. Remove one of them.")
    in_colour = cache(lambda: any(map(is_in_colour, files)))
    jobs += [partial(read_pair, image, mask, legend, in_colour) for image, mask in pairs.items()]
    if members is None and (bare := [image.name for image in pictures.images if image not in pairs]):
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
