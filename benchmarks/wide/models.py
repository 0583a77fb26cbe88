"""The verbs that make and try a model."""

import itertools
import shutil
import tempfile
from pathlib import Path

import cv2
import numpy as np
from benchmarks.wide.survey import Survey

from overfly.shared.imaging.images import find_images
from overfly.shared.model import model_file
from overfly.trainer.readers import read_datasets


def start(survey: Survey) -> None:
    survey.report("--help", "--help")
    survey.report("info", "info", survey.model)
    survey.report(
        "classify one 64 px chip", "classify", survey.model, survey.chips[0], files=survey.chips[:1]
    )
    survey.report("colours", "colours", survey.model)
    survey.report("pair", "pair", survey.scratch / "keys")
    survey.report("pair --add", "pair", survey.scratch / "keys", "--add", "tablet")


def classify(survey: Survey) -> None:
    chips = survey.chips[::3][: 50 if survey.quick else 5000]
    batches = {f"{len(chips):,} chips of 64 px": chips}
    for name in survey.frames:
        photos = survey.photos(name)
        survey.report(f"classify one {name} photo", "classify", survey.model, photos[0], files=photos[:1])
        batches[f"{len(photos)} {name} photos"] = photos
    for (name, files), option in itertools.product(batches.items(), ("", "--masks", "--overlays")):
        output = [option, tempfile.mkdtemp(dir=survey.scratch)] if option else []
        survey.report(f"classify {name} {option}", "classify", survey.model, *files, *output, files=files)


def sizes(survey: Survey) -> None:
    dataset = read_datasets([survey.data / "brighton"])
    for name, size in survey.frames.items():
        folder = survey.folder(f"labelled {name}", "images", "masks")
        colours = np.full((256, 3), 255, np.uint8)
        colours[: len(dataset.classes)] = 20 * np.arange(1, len(dataset.classes) + 1)[:, None]
        legend = [f"{c}:{g},{g},{g}::" for c, g in zip(dataset.classes, colours[:, 0], strict=False)]
        (folder / "labelmap.txt").write_text("\n".join([*legend, "unlabeled:255,255,255::"]))
        for i, example in enumerate(dataset.examples):
            mask = cv2.resize(colours[example.read_mask()], size, interpolation=cv2.INTER_NEAREST)
            cv2.imwrite(str(folder / f"images/{i}.jpg"), cv2.resize(example.read_image(), size))
            cv2.imwrite(str(folder / f"masks/{i}.png"), mask)
        _learn(survey, f"{len(dataset.examples)} {name} photos with masks", folder, report=name == "VGA")


def classes(survey: Survey) -> None:
    """The same number of chips each time. Past EuroSAT's ten, a class is one of them in other colours."""
    kinds = [list(chips) for _, chips in itertools.groupby(survey.chips, lambda path: path.parent)]
    total = 60 if survey.quick else 1800
    for count in (2,) if survey.quick else (2, 30):
        folder = survey.folder(f"{count} classes", *map(str, range(count)))
        for label in range(count):
            for chip in kinds[label % len(kinds)][: total // count]:
                swapped = np.roll(cv2.imread(str(chip)), label // len(kinds), axis=2)
                cv2.imwrite(str(folder / str(label) / chip.name), swapped)
        survey.models[f"{count} classes"] = _learn(survey, f"{total:,} chips in {count} classes", folder)


def volume(survey: Survey) -> None:
    source = survey.data / "dubai"
    every = find_images([source / "images"])
    training = [path for path in every if not path.stem.endswith(("part2", "part8"))]
    for count in (8,) if survey.quick else (len(every), 10 * len(every)):
        folder = survey.folder(f"{count} images", "images", "masks")
        shutil.copyfile(source / "labelmap.txt", folder / "labelmap.txt")
        for i, image in zip(range(count), itertools.cycle(training)):
            shutil.copyfile(image, folder / f"images/{i}{image.suffix}")
            shutil.copyfile(source / f"masks/{image.stem}.png", folder / f"masks/{i}.png")
        _learn(survey, f"{count} Dubai images", folder, report=count == len(every))


def _learn(survey: Survey, title: str, folder: Path, report: bool = False) -> Path:
    model, files = folder.with_suffix(".ofm"), find_images([folder])
    survey.report(
        f"train, {title}",
        "train",
        folder,
        "-o",
        model,
        note=lambda _: f"{model_file.load(model).tile} px tiles",
    )
    survey.report(f"evaluate, {title}", "evaluate", model, folder, files=files)
    if report:
        page = folder.with_suffix(".html")
        survey.report(f"train --report, {title}", "train", folder, "-o", model, "--report", page)
    return model
