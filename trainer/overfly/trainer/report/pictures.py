"""Overlays and the worst mistakes: a model, on images that it never saw."""

from collections.abc import Sequence
from functools import partial
from pathlib import PurePath

import cv2
import numpy as np

from overfly.shared.imaging.overlay import draw_mask, model_colours
from overfly.shared.model.grid import UNKNOWN, TileGrid
from overfly.shared.pixels import Bytes
from overfly.shared.recognizer import Recognizer
from overfly.trainer.data.dataset import Example
from overfly.trainer.fit import Progress
from overfly.trainer.report.facts import short_name
from overfly.trainer.report.markup import figure, gallery, image, percent, section, text
from overfly.trainer.report.mistakes import CROP, Mistake, patches, varied
from overfly.trainer.scoring.scores import ImageScore
from overfly.trainer.training import Trial

# These bound the size of the file, and the time to write it.
_OVERLAYS, _OVERLAY_SIDE = 4, 800
_SEARCHED, _MISTAKES, _CHIPS = 8, 10, 15


class Pictures:
    """Makes the report's sections of overlays and mistakes from a trial, whose model is called `title`."""

    def __init__(self, trial: Trial, tags: Sequence[str], title: str, progress: Progress) -> None:
        self._trial, self._title, self._progress = trial, title, progress
        self._recognizer = Recognizer(trial.model)
        self._classes = trial.scores.classes
        colours = list(model_colours(trial.model, self._classes).values())
        self._tinted = partial(draw_mask, classes=self._classes, legend=False, colours=colours)
        self._tags: dict[int | None, str] = {None: "<em>unknown</em>", UNKNOWN: "<em>unknown</em>"}
        self._tags |= enumerate(tags)

    def sections(self) -> list[str]:
        """The HTML sections, for images that are labelled by area, as a whole, or both."""
        ranked = sorted(self._trial.scores.images, key=lambda each: (-each.error, -each.margin))
        masked = [each for each in ranked if each.example.read_mask]
        whole = [each for each in ranked if not each.example.read_mask]
        wrong = [each for each in whole if each.error]
        mistakes, overlays = [], []
        if found := self._patches([each.example for each in masked if each.error][:_SEARCHED]):
            mistakes += ["<p>The largest patches of each kind, outlined.</p>", gallery(found, "medium")]
        if wrong:
            worst = varied([(each.truth, each.answer) for each in wrong], _CHIPS)
            chips = (self._chip(wrong[k], tinted=False) for k in worst)
            mistakes += [
                "<p>Whole images, the most confidently wrong first.</p>",
                gallery(chips, "medium chips"),
            ]
        if masked:
            places = np.unique(np.linspace(0, len(masked) - 1, _OVERLAYS).round().astype(int))
            overlays += [
                f"<p>{'From the worst to the best. ' * (len(places) > 1)}"
                "Unlabelled and unknown ground is not tinted.</p>",
                f'<p class="legend">{" ".join(self._tags[k] for k in range(len(self._classes)))}</p>',
                *(self._pair(masked[k]) for k in places),
            ]
        if whole:
            unranked = [each for each in self._trial.scores.images if not each.example.read_mask]
            sample = varied([each.example.label for each in unranked], _CHIPS)
            chips = (self._chip(unranked[k], tinted=True) for k in sample)
            overlays += [
                "<p>The first whole images of each class, right or wrong.</p>",
                gallery(chips, "medium chips"),
            ]
        if mistakes:
            remark = "Some may be mistakes in the labels."
        else:
            remark = "No mistake covers a quarter of a tile." if ranked[0].error else "It made none."
        source = f"The {self._title.lower()}, on held-out images."
        return [
            section("Worst mistakes", f"{source} {remark}", *mistakes),
            section("Overlays" if masked else "Sample answers", source, *overlays),
        ]

    def _classify(self, example: Example) -> tuple[Bytes, TileGrid]:
        photo, scale = example.read_image(), self._recognizer.scale_for(example.ground_resolution)
        return photo, self._recognizer.classify(photo, scale=scale)

    def _patches(self, examples: Sequence[Example]) -> list[str]:
        found: list[tuple[Mistake, Example]] = []
        for done, example in enumerate(examples, 1):
            assert example.read_mask
            photo, grid = self._classify(example)
            cut = patches(photo, example.read_mask(), grid.mask(), self._trial.model.tile, _MISTAKES)
            found += [(patch, example) for patch in cut]
            self._progress("Finding the worst mistakes", done, len(examples))
        found.sort(key=lambda each: -each[0].pixels)
        figures = []
        for k in varied([(patch.truth, patch.answer) for patch, _ in found], _MISTAKES):
            patch, example = found[k]
            side = example.ground_resolution
            area = f"{_rounded(patch.pixels * side**2)} m²" if side else f"{_rounded(patch.pixels)} px"
            caption = self._verdict(patch.truth, patch.answer, area, short_name(example))
            figures.append(figure(_jpeg(patch.picture, "The mistaken patch"), caption))
        return figures

    def _pair(self, scored: ImageScore) -> str:
        example = scored.example
        assert example.read_mask
        photo, grid = self._classify(example)
        photo = _fitted(photo, _OVERLAY_SIDE)
        labels, answers = (self._tinted(photo, mask) for mask in (example.read_mask(), grid.mask()))
        right = f"{percent(1 - scored.error)} of the labelled ground right"
        figures = (
            figure(_jpeg(labels, "The labels"), f"Labels<small>{text(short_name(example))}</small>"),
            figure(_jpeg(answers, "The model’s answers"), f"{self._title}<small>{text(right)}</small>"),
        )
        return gallery(figures, "pair")

    def _chip(self, scored: ImageScore, tinted: bool) -> str:
        example = scored.example
        if tinted and not self._trial.model.is_scene and max(example.size) > self._trial.model.tile:
            photo, grid = self._classify(example)  # a single tile's tint would only repeat the caption
            photo = self._tinted(_fitted(photo, CROP), grid.mask())
        else:
            photo = _fitted(example.read_image(), CROP)
        answer = example.label
        if scored.error:
            answer = self._classes.index(scored.answer) if scored.answer else None
        return figure(
            _jpeg(photo, "The image"), self._verdict(example.label, answer, PurePath(example.name).name)
        )

    def _verdict(self, truth: int | None, answer: int | None, *details: str) -> str:
        said = '<span class="quiet">right</span>' if truth == answer else self._tags[answer]
        called = "" if truth == answer else '<span class="quiet">called</span> '
        small = "".join(f'<small title="{text(each)}">{text(each)}</small>' for each in details)
        return f"<div>{self._tags[truth]}</div><div>{called}{said}</div>{small}"


def _rounded(value: float) -> str:
    """To two figures."""
    return f"{float(f'{value:.2g}'):,.10g}"


def _fitted(photo: Bytes, side: int) -> Bytes:
    factor = side / max(photo.shape[:2])
    size = [max(1, round(length * factor)) for length in photo.shape[1::-1]]
    return cv2.resize(photo, size, interpolation=cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC)


def _jpeg(picture: Bytes, alt: str) -> str:
    return image(cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 75])[1].tobytes(), "jpeg", alt)
