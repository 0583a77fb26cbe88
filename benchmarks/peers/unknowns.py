"""Whether Overfly knows what it does not know."""

import numpy as np
from benchmarks.peers.contenders import Contender
from benchmarks.peers.sets import UNCHANGED, Split, without_class
from benchmarks.timing import FULL_HD

from overfly.onboard.pipeline.frame_zones import frame_zones
from overfly.shared.recognizer import Recognizer
from overfly.trainer.training import train


def zones_on_nothing(contender: Contender) -> dict[str, int]:
    shape, classes = (*FULL_HD[::-1], 3), contender.model.classes
    frames = {
        "black": np.zeros(shape, np.uint8),
        "white": np.full(shape, 255, np.uint8),
        "noise": np.random.default_rng(0).integers(0, 256, shape, np.uint8),
    }
    return {name: len(frame_zones(contender.classify(f), classes, classes)) for name, f in frames.items()}


def left_out(split: Split, label: int) -> float:
    """The AUROC with which the best membership tells known test images from a class never trained on."""
    recognizer, test = (
        Recognizer(train(without_class(split.trainings[0], label)).model),
        split.tests[UNCHANGED],
    )
    best = np.array([recognizer.classify(example.read_image()).pooled().max() for example in test.examples])
    strange = np.array([example.label == label for example in test.examples])
    return auroc(best[~strange], best[strange])


def auroc(high: np.ndarray, low: np.ndarray) -> float:
    """How often one of `high` is above one of `low`; a tie counts half."""
    return float(np.sign(high[:, None] - low).mean() + 1) / 2
