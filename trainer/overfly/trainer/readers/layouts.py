"""Recognises how a data set is laid out."""

from pathlib import Path

from overfly.shared.errors import DataError
from overfly.shared.images import list_files
from overfly.trainer.readers import folders, labelme, masks
from overfly.trainer.readers.parts import Album, Job, fold, listed, read_json

SPLITS = {"train", "training", "val", "valid", "validation", "test", "testing"}


def plan(path: Path, training: bool) -> list[Job]:
    if not path.is_dir():
        raise DataError(f"{path} is not a folder; expected a folder of labelled images.")
    files = list_files(path)
    depth = len(path.parts)
    inside = {fold(name): path / name for name in {file.parts[depth] for file in files}}
    if splits := [str(inside[name]) for name in sorted(inside.keys() & SPLITS)]:
        raise DataError(f"{path} is split into parts. Pass one of them: {listed(splits)}.")
    if "masks" in inside:
        if "labelmap.txt" not in inside:
            raise DataError(f"{path} has masks but no labelmap.txt.")
        album = Album(list_files(inside["images"]))
        return masks.plan(inside["labelmap.txt"], inside["masks"], list_files(inside["masks"]), album)
    album = Album(files)
    if found := [file for file in files if file.suffix.lower() == ".json" and "shapes" in read_json(file)]:
        return labelme.plan(found, album)
    return folders.plan(path, album.images)
