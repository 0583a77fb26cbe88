"""What the labels and the held-out images say of each class."""

from dataclasses import dataclass
from pathlib import PurePath

import numpy as np

from overfly.trainer.data.dataset import Dataset, Example
from overfly.trainer.training import Trial


@dataclass(frozen=True, slots=True)
class ClassFacts:
    """How much of one class is labelled, and how it scored on the held-out images."""

    index: int
    name: str
    images: int  # that show it
    pixels: int
    held: int  # of those images; the figures below are None without any
    recall: float | None = None
    precision: float | None = None  # also None if the model never gives this answer
    iou: float | None = None
    rival: int | None = None  # its commonest wrong answer: a class, or None for unknown ...
    lost: float = 0.0  # ... and the share of it that gets that answer


def class_facts(dataset: Dataset, trial: Trial | None) -> list[ClassFacts]:
    """The facts of each class of a data set, which a trial scored in part or whole."""
    areas = np.array([example.areas for example in dataset.examples])
    scores = trial.scores if trial else None
    held = np.sum([image.example.areas > 0 for image in scores.images], axis=0) if scores else None
    facts = []
    for k, name in enumerate(dataset.classes):
        labelled = k, name, int((areas[:, k] > 0).sum()), int(areas[:, k].sum())
        if scores is None or held is None or not scores.support[k]:
            facts.append(ClassFacts(*labelled, 0))
            continue
        wrong = scores.confusion[k] / scores.support[k]
        wrong[k] = 0
        answered, rival = scores.confusion[:, k].sum(), int(wrong.argmax())
        facts.append(
            ClassFacts(
                *labelled,
                held=int(held[k]),
                recall=float(scores.recall[k]),
                precision=float(scores.confusion[k, k] / answered) if answered else None,
                iou=float(scores.iou[k]),
                rival=rival if rival < len(scores.classes) else None,
                lost=float(wrong[rival]),
            )
        )
    return facts


def short_name(example: Example) -> str:
    """An example's file name with its own folder only, since a report gets passed on."""
    return "/".join(PurePath(example.name).parts[-2:])
