"""A confusion matrix and the figures that follow from it."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from overfly.trainer.data.dataset import Example


@dataclass(frozen=True, slots=True)
class ImageScore:
    """How wrong the model was on one image, and its commonest mistake there."""

    example: Example
    error: float  # the share of its labelled ground that was wrong or unknown
    truth: str | None  # its commonest mistake: what the ground was (None when it has no mistake) ...
    answer: str | None  # ... and what the model called it (None for unknown)
    margin: float  # for an image labelled whole: how far the true class's membership fell behind the best


@dataclass(frozen=True, slots=True, eq=False)
class Scores:
    """A model's confusion matrix on a data set, with accuracy, recall and IoU as properties."""

    classes: tuple[str, ...]  # the model's, then those that only the labels have
    missing: tuple[str, ...]  # the latter
    confusion: np.ndarray  # labelled as × answered as; the last column is unknown
    unit: Literal["images", "pixels"]
    best_guess: bool
    images: tuple[ImageScore, ...] = ()
    unrecognised: float = 0.0  # the share of all tiles, labelled or not, that fit no class, guessed or not

    @property
    def support(self) -> np.ndarray:
        return self.confusion.sum(axis=1)

    @property
    def accuracy(self) -> float:
        return float(self.confusion.trace() / self.confusion.sum())

    @property
    def recall(self) -> np.ndarray:
        """Each class's recall. Like `iou`, it is NaN for a class with no labels, and left out of means."""
        return self._hits_over(self.support)

    @property
    def iou(self) -> np.ndarray:
        return self._hits_over(self.support + self.confusion.sum(axis=0)[:-1] - self.confusion.diagonal())

    @property
    def mean_recall(self) -> float:
        return float(np.nanmean(self.recall))

    @property
    def miou(self) -> float:
        return float(np.nanmean(self.iou))

    @property
    def unknown(self) -> float:
        """The share called unknown of the ground whose class the model has."""
        known = self.confusion[: len(self.classes) - len(self.missing)]
        return float(known[:, -1].sum() / max(known.sum(), 1))

    def worst(self, count: int) -> list[ImageScore]:
        wrong = (image for image in self.images if image.error)
        return sorted(wrong, key=lambda image: (-image.error, -image.margin))[:count]

    def as_dict(self) -> dict[str, Any]:
        return {
            "unit": self.unit,
            "images": len(self.images),
            "best_guess": self.best_guess,
            "accuracy": self.accuracy,
            "mean_recall": self.mean_recall,
            "miou": self.miou,
            "unknown": self.unknown,
            "unrecognised": self.unrecognised,
            "classes": list(self.classes),
            "missing": list(self.missing),
            "recall": self.by_name(self.recall),
            "iou": self.by_name(self.iou),
            "support": self.by_name(self.support),
            "confusion": self.confusion.tolist(),
            "worst": [
                {"image": i.example.name, "error": i.error, "truth": i.truth, "answer": i.answer}
                for i in self.worst(10)
            ],
        }

    def by_name(self, values: np.ndarray) -> dict[str, float]:
        """A figure for each class that the labels show."""
        return {name: v for name, v, n in zip(self.classes, values.tolist(), self.support, strict=True) if n}

    def _hits_over(self, totals: np.ndarray) -> np.ndarray:
        return np.where(self.support > 0, self.confusion.diagonal() / np.maximum(totals, 1), np.nan)
